"""The `check` command."""

import click

from cudabuiltins.cli.shared import Status, complain, reading_options, status_of
from cudabuiltins.model.options import Options
from cudabuiltins.project.session import check_paths
from cudabuiltins.report.plain import as_json, concise
from cudabuiltins.report.progress import progress_bar


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(readable=False))
@reading_options
@click.option("--select", multiple=True, metavar="RULE", help="Report only these rules.")
@click.option("--ignore", multiple=True, metavar="RULE", help="Do not report these rules.")
@click.option("--require-complete", is_flag=True, help="Exit with 3 if an operation could not be judged.")
@click.option("--no-cache", is_flag=True, expose_value=False, help="Read every file afresh, as it always is.")
@click.option("--jobs", type=click.IntRange(min=1), help="Worker processes. The default is one a core.")
@click.option("--format", "style", type=click.Choice(["rich", "concise", "json"]), default="rich")
def check(
    paths: tuple[str, ...],
    options: Options,
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    require_complete: bool,
    jobs: int | None,
    style: str,
) -> Status:
    """Judge each asynchronous operation in files and folders.

    --arch, -I, -D, --select and --ignore may repeat. With no --arch, nothing is gated on the architecture,
    and the summary gives the lowest target that the code needs.
    """
    with progress_bar("Checking") as progress:
        report = check_paths(list(paths), options, select, ignore, jobs, progress)
    for problem in report.unreadable:
        complain(f"{problem.file}: {problem.message}")
    if style == "json":
        print(as_json(report))
    elif style == "concise":
        print(*(f"{line}\n" for line in concise(report)), sep="", end="")
    else:
        from rich.console import Console

        from cudabuiltins.report.terminal import show_report

        show_report(Console(), report)
    return status_of(report, require_complete)
