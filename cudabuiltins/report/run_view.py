"""The rich view of `run`: the launch, the findings, one thread's timeline and the verdict."""

from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cudabuiltins.model.results import Event, Run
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
_ROWS, _AFTER_FAULT = 40, 4


def show_run(console: Console, run: Run) -> None:
    print_rows(console, details(run, console.width))
    if run.timeline:
        _show_timeline(console, run.timeline)
    *facts, verdict = verdict_lines(run)
    for line in facts:
        print_rows(console, labelled(Text(), line, console.width))
    print_rows(console, labelled(Text(), verdict, console.width, _COLOURS[run.verdict]))


def _folded(events: tuple[Event, ...]) -> Iterator[tuple[Event, int]]:
    """A run of reads or writes on one line is one row."""
    first, count = events[0], 0
    for event in events:
        same = (event.line, event.what.split()[0], event.stages) == (
            first.line,
            first.what.split()[0],
            first.stages,
        )
        if count and (not same or event.fault):
            yield first, count
            first, count = event, 0
        count += 1
    yield first, count


def _show_timeline(console: Console, events: tuple[Event, ...]) -> None:
    rows = list(_folded(events))
    end = next((at + 1 + _AFTER_FAULT for at, (event, _) in enumerate(rows) if event.fault), _ROWS)
    shown = rows[max(end - _ROWS, 0) : end]
    stages = [name for name, _ in shown[-1][0].stages][: max((console.width - 50) // 2, 4)]
    title = f"Thread {events[0].thread}" + f" (rows {max(end - _ROWS, 0) + 1} on, of {len(rows)})" * (
        len(shown) < len(rows)
    )
    table = Table(
        "Line", "Event", " ".join(f"{at % 10}" for at in range(len(stages))), "", box=box.SIMPLE_HEAD
    )
    for event, count in shown:
        states = dict(event.stages)
        marks = Text(" ").join(Text(*_STATES.get(states.get(name, ""), (".", "dim"))) for name in stages)
        what = Text(printable(event.what) + f" (x{count})" * (count > 1), "bold red" if event.fault else "")
        table.add_row(
            str(event.line), what, marks, Text(f"<- {event.fault}" if event.fault else "", "bold red")
        )
    console.print(Text(title, "bold"), table)
    named = ", ".join(f"{at} is {name}" for at, name in enumerate(stages))
    print_rows(
        console,
        [*labelled(Text(), f"Stages: {named or 'none'}. States: {_LEGEND}.", console.width, "dim"), Text()],
    )
