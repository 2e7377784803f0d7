"""Lays out a kernel's operations in order, each under its guards and loops, with library calls opened up."""

from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.codegen.conditions import described
from cudabuiltins.codegen.library import outcomes_of, site_of_step
from cudabuiltins.isa.outcomes import Alternative
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.expr import ZERO, Expr, Rewriter, truth
from cudabuiltins.model.results import StepKind
from cudabuiltins.model.site import Enclosure, Site


class Level(NamedTuple):
    """A guard, a loop or a library's call that holds operations."""

    key: object
    kind: StepKind
    text: str
    #: For a guard whose condition is a value of the program's, that value and a name for it.
    #: For a loop, the condition on which it is entered.
    condition: Expr | None = None
    name: str = "taken"
    #: Whether a loop makes its test before it gets here.
    is_after_test: bool = False


class Entry(NamedTuple):
    """One operation of a preview, or a remark in the place of one."""

    view: Site  # as the kernel sees it
    levels: tuple[Level, ...]
    #: What is lowered: the view itself, or a step of its library call.
    site: Site | None
    remark: str = ""


def levels_of(view: Site) -> tuple[Level, ...] | None:
    """What an operation stands under, outermost first. None if no thread gets into one of those."""
    levels = [
        _level(enclosure, condition, tuple(map(id, view.frames[depth:])))
        for depth, enclosure, condition in _enclosures(view)
    ]
    if predicate := view.predicate:
        condition = truth(predicate.expr)
        levels.append(Level(id(view), StepKind.IF, f"if {predicate.text}", condition, predicate.text[1:]))
    if any(level.condition == ZERO for level in levels):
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
        text, is_after_test = enclosure.text or "loop", enclosure.is_after_test
        entered = _in_first_iteration(condition) if is_after_test else None
        return Level((calls, enclosure.key), StepKind.LOOP, text, entered, is_after_test=is_after_test)
    return Level((calls, enclosure.key), StepKind.IF, enclosure.text or described(condition), condition)


def _in_first_iteration(guard: Expr) -> Expr | None:
    if guard.op != "loop":
        return None
    counter, goes_on = guard.args
    return Rewriter({counter: ZERO})(goes_on)


def entries_of(view: Site, levels: tuple[Level, ...], target: Target) -> list[Entry]:
    """The one entry of an operation, or those of each outcome of a library's call."""
    alternatives = outcomes_of(view, target)
    if alternatives is None:
        return [Entry(view, levels, view)]
    levels += (Level(id(view), StepKind.CALL, view.written),)
    return [
        entry
        for alternative in alternatives
        for entry in _alternative_entries(view, levels, alternative, target)
    ]


def _alternative_entries(
    view: Site, levels: tuple[Level, ...], alternative: Alternative, target: Target
) -> Iterator[Entry]:
    if alternative.condition:
        levels += (Level(alternative, StepKind.IF, f"if {alternative.condition}"),)
    for step in alternative.steps:
        own = [Level(step.guard, StepKind.IF, f"if {step.guard}")] if step.guard else []
        own += [Level(step.loop, StepKind.LOOP, step.loop, is_after_test=True)] if step.loop else []
        yield Entry(view, (*levels, *own), site_of_step(view, step, target))
    if alternative.remark:
        yield Entry(view, levels, None, alternative.remark)


def shared_depth(first: tuple[Level, ...], second: tuple[Level, ...]) -> int:
    """How many levels two entries have in common."""
    pairs = zip(first, second, strict=False)
    return next((depth for depth, (a, b) in enumerate(pairs) if a.key != b.key), min(len(first), len(second)))
