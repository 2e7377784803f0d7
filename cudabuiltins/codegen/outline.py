"""Lays out a kernel's operations in order, each under its guards and loops, with library calls opened up."""

from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.codegen.conditions import described
from cudabuiltins.codegen.library import outcomes_of, site_of_step
from cudabuiltins.isa.outcomes import Alternative
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.expr import ZERO, Expr, truth
from cudabuiltins.model.results import StepKind
from cudabuiltins.model.site import Enclosure, Site


class Level(NamedTuple):
    """A guard, a loop or a library's call that holds operations."""

    key: object
    kind: StepKind
    text: str
    #: For a guard whose condition is a value of the program's, that value and a name for it.
    condition: Expr | None = None
    name: str = "taken"


class Entry(NamedTuple):
    """One operation of a preview, or a remark in the place of one."""

    view: Site  # as the kernel sees it
    levels: tuple[Level, ...]
    #: What is lowered: the view itself, or a step of its library call.
    site: Site | None
    remark: str = ""


def levels_of(view: Site) -> tuple[Level, ...] | None:
    """What an operation stands under, outermost first. None if a guard is never met."""
    levels = [
        _level(enclosure, condition, tuple(map(id, view.frames[depth:])))
        for depth, enclosure, condition in _enclosures(view)
    ]
    if predicate := view.predicate:
        condition = truth(predicate.expr)
        levels.append(Level(id(view), StepKind.IF, f"if {predicate.text}", condition, predicate.text[1:]))
    guards = {level.condition for level in levels if level.kind is StepKind.IF}
    if ZERO in guards:
        return None
    return tuple(each for each in levels if not (each.kind is StepKind.IF and _is_settled(each.condition)))


def _is_settled(condition: Expr | None) -> bool:
    return condition is not None and condition.op == "const"


def _enclosures(view: Site) -> Iterator[tuple[int, Enclosure, Expr]]:
    """Each enclosure, with how many calls lie within it, and its condition with the callers' values."""
    views = [view]
    while views[-1].inner:
        views.append(views[-1].inner)
    for depth, level in {len(each.frames): each for each in views}.items():
        for enclosure in level.frames[-1].enclosures if level.frames else level.enclosures:
            condition = enclosure.condition
            if depth < len(view.frames) and condition in level.guards:  # A caller's guards come before these.
                condition = view.guards[level.guards.index(condition) - len(level.guards)]
            yield depth, enclosure, condition


def _level(enclosure: Enclosure, condition: Expr, calls: tuple[int, ...]) -> Level:
    if enclosure.is_loop:
        return Level((calls, enclosure.key), StepKind.LOOP, enclosure.text or "loop")
    return Level((calls, enclosure.key), StepKind.IF, enclosure.text or described(condition), condition)


def entries_of(view: Site, levels: tuple[Level, ...], target: Target) -> list[Entry]:
    """The one entry of an operation, or those of each outcome of a library's call."""
    outcomes = outcomes_of(view, target)
    if outcomes is None:
        return [Entry(view, levels, view)]
    levels += (Level(id(view), StepKind.CALL, view.written),)
    return [entry for outcome in outcomes for entry in _outcome_entries(view, levels, outcome, target)]


def _outcome_entries(
    view: Site, levels: tuple[Level, ...], outcome: Alternative, target: Target
) -> Iterator[Entry]:
    if outcome.condition:
        levels += (Level(outcome, StepKind.IF, f"if {outcome.condition}"),)
    for step in outcome.steps:
        own = [Level(step.guard, StepKind.IF, f"if {step.guard}")] if step.guard else []
        own += [Level(step.loop, StepKind.LOOP, step.loop)] if step.loop else []
        yield Entry(view, (*levels, *own), site_of_step(view, step, target))
    if outcome.remark:
        yield Entry(view, levels, None, outcome.remark)


def shared_depth(first: tuple[Level, ...], second: tuple[Level, ...]) -> int:
    """How many levels two entries have in common."""
    pairs = zip(first, second, strict=False)
    return next((depth for depth, (a, b) in enumerate(pairs) if a.key != b.key), min(len(first), len(second)))
