"""The `check` command."""

from collections.abc import Callable

import click

from cudabuiltins.cli.shared import (
    FORMATS,
    Status,
    complain,
    print_for_programs,
    reading_options,
    rule_options,
    status_of,
)
from cudabuiltins.commands.check import Check, Scope
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Report
from cudabuiltins.report.progress import progress_bar
from cudabuiltins.report.words import counted, printable


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(readable=False))
@reading_options
@rule_options
@click.option("--require-complete", is_flag=True, help="Exit with 3 if anything at all is unanalysed.")
@click.option(
    "--force-exclude", is_flag=True, help="Pass over what the settings exclude, even if it is named."
)
@click.option("--fix", is_flag=True, help="Apply the cures that are safe, and check again.")
@click.option("--diff", is_flag=True, help="Print those cures as a patch, and change nothing.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("--jobs", type=click.IntRange(min=1), help="Worker processes. The default is one a core.")
@click.option("--format", "style", type=click.Choice(FORMATS), default="rich")
def check(
    paths: tuple[str, ...],
    options: Options,
    build_dir: str | None,
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    require_complete: bool,
    force_exclude: bool,
    fix: bool,
    diff: bool,
    no_cache: bool,
    jobs: int | None,
    style: str,
) -> Status:
    """Judge each asynchronous operation in files and folders.

    --arch, -I, -D, --select and --ignore may repeat. With no target from any source, nothing is gated on the
    architecture, and the summary gives the lowest target that the code needs.
    """
    session = Check(list(paths), options, Scope(select, ignore, jobs, build_dir, not no_cache, force_exclude))
    show = _printer(style, session.unsaved)  # Its modules load while the first worker does.
    report = _checked(session)
    if diff or fix:
        report = _cure(session, report, only_show=diff)
    for problem in report.unreadable:
        complain(f"{problem.file}: {problem.message}")
    if not diff:
        show(report)
    status = status_of(report)
    is_incomplete = any(gap.blocking or require_complete for gap in report.unanalysed)
    return Status.INCOMPLETE if status is Status.CLEAN and is_incomplete else status


def _checked(session: Check) -> Report:
    with progress_bar("Checking") as progress:
        return session.run(progress)


def _printer(style: str, unsaved: dict[str, bytes]) -> Callable[[Report], None]:
    if style != "rich":
        return lambda report: print_for_programs(report, style)
    from rich.console import Console

    from cudabuiltins.report.frames import lines_on_disk
    from cudabuiltins.report.terminal import show_report

    return lambda report: show_report(Console(), report, lines_on_disk(unsaved))


def _cure(session: Check, report: Report, only_show: bool) -> Report:
    from cudabuiltins.project import fixes

    changes, spared = fixes.plan(report, session.objection_to_editing)
    for path, reason in spared.items():
        click.echo(f"Left {printable(path)} alone: {reason}.", err=True)
    if only_show:
        click.echo(b"".join(change.diff for change in changes), nl=False)
        return report
    report, count = fixes.apply(changes, report, lambda: _checked(session))
    click.echo(f"Applied {counted(count, 'cure')}.", err=True)
    return report
