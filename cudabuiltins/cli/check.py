"""The `check` command."""

import click

from cudabuiltins.cli.shared import FORMATS, Status, complain, print_for_programs, reading_options, status_of
from cudabuiltins.commands.session import Scope, check_paths
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Report
from cudabuiltins.report.progress import progress_bar
from cudabuiltins.report.words import counted


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(readable=False))
@reading_options
@click.option(
    "-p", "build_dir", metavar="BUILD_DIR", type=click.Path(), help="Read its compile_commands.json."
)
@click.option("--select", multiple=True, metavar="RULE", help="Report only these rules.")
@click.option("--ignore", multiple=True, metavar="RULE", help="Do not report these rules.")
@click.option("--require-complete", is_flag=True, help="Exit with 3 if an operation could not be judged.")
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

    def checked() -> Report:
        with progress_bar("Checking") as progress:
            return check_paths(
                list(paths), options, Scope(select, ignore, jobs, build_dir, not no_cache), progress
            )

    if style == "rich" and not diff:  # These load while the first worker does.
        from rich.console import Console

        from cudabuiltins.report.terminal import show_report
    report = checked()
    if diff or fix:
        from cudabuiltins.project import fixes

        if diff:
            click.echo(b"".join(change.diff for change in fixes.changes(report, paths)), nl=False)
        else:
            report, count = fixes.fix(report, paths, checked)
            click.echo(f"Applied {counted(count, 'cure')}.", err=True)
    for problem in report.unreadable:
        complain(f"{problem.file}: {problem.message}")
    if style == "rich" and not diff:
        show_report(Console(), report)
    elif not diff:
        print_for_programs(report, style)
    return status_of(report, require_complete)
