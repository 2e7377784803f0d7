"""Draws a timeline: a column for each warp that it follows, and the state of each stage."""

import os
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cudabuiltins.model.results import Event
from cudabuiltins.report.frames import labelled
from cudabuiltins.report.terminal import print_rows
from cudabuiltins.report.words import printable

_STATES = {
    "uncommitted": ("u", "magenta"),
    "in flight": ("~", "yellow"),
    "complete": ("c", "cyan"),
    "shared": ("#", "green"),
}
_LEGEND = "u uncommitted, ~ in flight, c complete for the row's thread, # complete for all threads"
_AROUND = 12


class _Row(NamedTuple):
    event: Event
    repeats: int


def show_timeline(console: Console, events: tuple[Event, ...]) -> None:
    rows = _rows(events)
    warps = sorted({event.thread >> 5 for event in events})
    window = _window(rows, _AROUND * min(len(warps), 2))
    shown = rows[window]
    stages = [name for name, _ in shown[-1].event.stages][: max((console.width - 50) // 2, 4)]
    title = (
        "Timeline" if len(shown) == len(rows) else f"Timeline (rows {window.start + 1} on, of {len(rows)})"
    )
    console.print(Text(title, "bold"), _table(shown, warps, stages))
    named = "; ".join(f"{at} is {name}" for at, name in enumerate(stages))
    legend = f"Each step starts with its line. Stages: {named or 'none'}. States: {_LEGEND}."
    print_rows(console, [*labelled(Text(), legend, console.width, "dim"), Text()])


def _rows(events: tuple[Event, ...]) -> list[_Row]:
    """A warp's run of like steps is one row, whatever other warps do in between."""
    rows: list[_Row] = []
    lasts: dict[int, int] = {}
    for event in events:
        last = lasts.get(event.thread >> 5)
        if last is not None and not event.fault and _is_alike(rows[last].event, event):
            rows[last] = _Row(rows[last].event, rows[last].repeats + 1)
        else:
            lasts[event.thread >> 5] = len(rows)
            rows.append(_Row(event, 1))
    return rows


def _is_alike(first: Event, second: Event) -> bool:
    """Accesses to one stage are alike wherever they stand, and those of one line wherever they go."""
    if first.stage is not None or second.stage is not None:
        return first.what == second.what
    verb = first.what.split()[0]
    is_same_access = verb in ("read", "write", "MMA") and second.what.startswith(verb)
    return first.line == second.line and (is_same_access or first.what == second.what)


def _window(rows: list[_Row], around: int) -> slice:
    """The rows to show: those with the fault in their middle, or else the first ones."""
    fault = next((at for at, row in enumerate(rows) if row.event.fault), None)
    return slice(0, 2 * around) if fault is None else slice(max(fault - around, 0), fault + around + 1)


def _table(rows: list[_Row], warps: list[int], stages: list[str]) -> Table:
    numbers = Column(" ".join(str(at % 10) for at in range(len(stages))), no_wrap=True)
    table = Table(*(Column(f"Warp {warp}", overflow="fold") for warp in warps), numbers, box=box.SIMPLE_HEAD)
    for row in rows:
        states = dict(row.event.stages)
        marks = [Text(*_STATES.get(states.get(name, ""), (".", "dim"))) for name in stages]
        table.add_row(
            *(_step(row) if warp == row.event.thread >> 5 else "" for warp in warps), Text(" ").join(marks)
        )
    return table


def _step(row: _Row) -> Text:
    event = row.event
    line = f"{os.path.basename(event.file)}:{event.line}" if event.file else str(event.line)
    step = Text.assemble(
        (printable(line), "dim"), " ", (printable(event.what), "bold red" if event.fault else "")
    )
    if row.repeats > 1:
        step.append(f" (x{row.repeats})")
    if event.fault:
        step.append(f" <- {event.fault}", "bold red")
    return step
