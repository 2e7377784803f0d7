"""Splits an expression into the ways through its choices."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.model.expr import ONE, ZERO, Expr, Rewriter, negate
from cudabuiltins.model.feasibility import may_restrict
from cudabuiltins.model.ranges import Guards, conjuncts, facts_of

_MAX_SPLITS = 16


class Case(NamedTuple):
    """One way through the `select`s of an expression."""

    expr: Expr
    guards: Guards  # the site's own, simplified for this case
    choices: Guards  # the conditions that pick it
    #: Whether a choice was a variable's value after an `if`, where one arm may be a mere placeholder.
    merged: bool

    @property
    def conditions(self) -> Guards:
        return self.guards + self.choices


@lru_cache(maxsize=8192)
def cases(expr: Expr, guards: Guards) -> tuple[Case, ...]:
    """Split an expression on its `select`s, dropping the cases that the guards rule out."""
    return tuple(_split(expr, guards))


def _split(expr: Expr, guards: Guards) -> Iterator[Case]:
    pending = [Case(expr, guards, (), False)]
    splits = 0
    while pending:
        case = pending.pop()
        if not facts_of(case.conditions).possible:
            continue
        choice = _next_choice(case) if case.expr.chooses and splits < _MAX_SPLITS else None
        if choice is None:
            yield case
            continue
        splits += 1
        condition = choice.args[0]
        pending += (_assuming(case, taken, choice.data) for taken in (negate(condition), condition))


def _next_choice(case: Case) -> Expr | None:
    choices = (part for part in case.expr.walk() if part.op == "select")
    return next((choice for choice in choices if _either_arm_occurs(choice, case)), None)


def _either_arm_occurs(choice: Expr, case: Case) -> bool:
    """Whether a fault in one arm of a choice counts, as far as ranges and witnesses allow that arm.

    Under a condition that is not understood, it counts only where it is written out in a `?:`, as it would
    in an `if`, and where nothing else that is not understood could rule that arm out.
    """
    condition, then, otherwise = choice.args
    if condition.is_understood:
        return not any(_may_decide(guard, condition) for guard in case.guards)
    if choice.data or may_restrict(condition, then) or may_restrict(condition, otherwise):
        return False
    same = {condition, negate(condition)}
    others = (guard for guard in conjuncts(case.conditions) if guard.op != "loop" and guard not in same)
    return all(guard.is_understood for guard in others)


def _may_decide(guard: Expr, condition: Expr) -> bool:
    """Whether a guard that is not understood rests on something that a condition does."""
    hidden = (source for atom in guard.atoms if atom.op == "opaque" for source in atom.args)
    return any(not source.atoms.isdisjoint(condition.atoms) for source in hidden)


def _assuming(case: Case, taken: Expr, merged: bool) -> Case:
    known = {taken: ONE, negate(taken): ZERO}
    for part in conjuncts([taken]):
        known |= {part: ONE, negate(part): ZERO}
        if part.op == "eq" and part.args[0].op == "counter" and part.args[1].op == "const":
            known[part.args[0]] = part.args[1]
    assume = Rewriter(known)
    guards = tuple(map(assume, case.guards))
    return Case(assume(case.expr), guards, (*case.choices, taken), case.merged or merged)
