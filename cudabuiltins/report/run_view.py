"""The rich view of `run`: the launch, the findings, one thread's timeline and the verdict."""

from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cudabuiltins.model.launch_text import launch_text
from cudabuiltins.model.results import Event, Launches, ProgramRun, Run
from cudabuiltins.report.frames import labelled
from cudabuiltins.report.terminal import details, print_rows
from cudabuiltins.report.words import printable, verdict_lines

_STATES = {
    "uncommitted": ("u", "magenta"),
    "in flight": ("~", "yellow"),
    "complete": ("c", "cyan"),
    "shared": ("#", "green"),
}
_LEGEND = "u uncommitted, ~ in flight, c complete for this thread, # complete for all threads"
_COLOURS = {"clean": "bold green", "faulty": "bold red", "incomplete": "bold yellow"}
_AROUND, _LAUNCH_ROWS = 12, 15


def show_run(console: Console, run: Run | ProgramRun) -> None:
    print_rows(console, details(run, console.width))
    if run.timeline:
        _show_timeline(console, run.timeline)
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


class _Row(NamedTuple):
    event: Event
    repeats: int


def _rows(events: tuple[Event, ...]) -> list[_Row]:
    """The rows of a timeline, in which a run of reads or writes on one line is one."""
    rows: list[_Row] = []
    for event in events:
        if rows and not event.fault and _is_alike(rows[-1].event, event):
            rows[-1] = _Row(rows[-1].event, rows[-1].repeats + 1)
        else:
            rows.append(_Row(event, 1))
    return rows


def _is_alike(first: Event, second: Event) -> bool:
    """Accesses to one stage are alike wherever they stand."""
    if "stage" in first.what:
        return first.what == second.what and first.stages == second.stages
    return (
        first.what.split()[0] == second.what.split()[0]
        and first.line == second.line
        and first.stages == second.stages
    )


def _window(rows: list[_Row]) -> slice:
    """The rows to show: those with the fault in their middle, or else the first ones."""
    fault = next((at for at, row in enumerate(rows) if row.event.fault), None)
    return slice(0, 2 * _AROUND) if fault is None else slice(max(fault - _AROUND, 0), fault + _AROUND + 1)


def _show_timeline(console: Console, events: tuple[Event, ...]) -> None:
    rows = _rows(events)
    window = _window(rows)
    shown = rows[window]
    most_stages = max((console.width - 50) // 2, 4)
    stages = [name for name, _ in shown[-1].event.stages][:most_stages]
    title = f"Thread {events[0].thread}"
    if len(shown) < len(rows):
        title += f" (rows {window.start + 1} on, of {len(rows)})"
    console.print(Text(title, "bold"), _table(shown, stages))
    named = "; ".join(f"{at} is {name}" for at, name in enumerate(stages))
    legend = f"Stages: {named or 'none'}. States: {_LEGEND}."
    print_rows(console, [*labelled(Text(), legend, console.width, "dim"), Text()])


def _table(rows: list[_Row], stages: list[str]) -> Table:
    numbers = " ".join(str(at % 10) for at in range(len(stages)))
    table = Table("Line", "Event", numbers, "", box=box.SIMPLE_HEAD)
    for event, repeats in rows:
        states = dict(event.stages)
        marks = [Text(*_STATES.get(states.get(name, ""), (".", "dim"))) for name in stages]
        what = Text(printable(event.what), "bold red" if event.fault else "")
        if repeats > 1:
            what.append(f" (x{repeats})")
        fault = Text(f"<- {event.fault}" if event.fault else "", "bold red")
        table.add_row(str(event.line), what, Text(" ").join(marks), fault)
    return table
