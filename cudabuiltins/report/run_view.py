"""The rich view of `run`: the launch, the findings, the timeline and the verdict."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cudabuiltins.model.launch_text import launch_text
from cudabuiltins.model.results import Launches, ProgramRun, Run
from cudabuiltins.report.frames import labelled
from cudabuiltins.report.terminal import details, print_rows
from cudabuiltins.report.timeline_view import show_timeline
from cudabuiltins.report.words import printable, verdict_lines

_COLOURS = {"clean": "bold green", "faulty": "bold red", "incomplete": "bold yellow"}
_LAUNCH_ROWS = 15


def show_run(console: Console, run: Run | ProgramRun) -> None:
    print_rows(console, details(run, console.width))
    if run.timeline:
        show_timeline(console, run.timeline)
    if isinstance(run, ProgramRun) and run.launches:
        _show_launches(console, run.launches)
    *facts, verdict = verdict_lines(run)
    for line in facts:
        print_rows(console, labelled(Text(), line, console.width))
    print_rows(console, labelled(Text(), verdict, console.width, _COLOURS[run.verdict]))


def _show_launches(console: Console, launches: tuple[Launches, ...]) -> None:
    """Of many, those that are not clean are shown first."""
    shown = launches
    if len(launches) > _LAUNCH_ROWS:
        shown = tuple(sorted(launches, key=lambda each: each.verdict in ("clean", "unchecked")))[
            :_LAUNCH_ROWS
        ]
    columns = (
        Column("Launch", overflow="fold"),
        Column("Times", justify="right"),
        Column("Verdict", no_wrap=True),
    )
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for each in shown:
        launch = printable(launch_text(each.kernel, each.grid, each.block, each.smem))
        table.add_row(Text(launch), f"{each.count:,}", Text(each.verdict, _COLOURS.get(each.verdict, "dim")))
    if len(shown) < len(launches):
        table.add_row(Text(f"and {len(launches) - len(shown)} more, which JSON lists", "dim"))
    console.print(table)
