"""What is known at one point of a function: its variables' values, and the conditions that lead there."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from cudabuiltins.model.expr import (
    ONE,
    ZERO,
    Expr,
    binary,
    conjunction,
    negate,
    opaque,
    select,
    truth,
    unknown,
)
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.site import Enclosure, Enclosures

_MAX_GUARDS = 32


def _is_number_from_outside(atom: Expr) -> bool:
    return atom.op == "special" or (atom.op in ("input", "param", "capture") and not atom.data.pointer)


class _Exit(NamedTuple):
    values: dict[int, Expr]
    guards: Guards
    live: bool
    reached: bool
    enclosures: Enclosures


class Flow:
    def __init__(self) -> None:
        self.values: dict[int, Expr] = {}
        self.guards: Guards = ()
        self.enclosures: Enclosures = ()
        self.live = True  # Clang generates code here.
        self.reached = True  # Execution may get here, which is known more often than Clang knows it.
        #: Each condition under which the thread has trapped or exited so far.
        self.stops: list[Expr] = []

    @property
    def conditions(self) -> Guards:
        return self.guards if self.reached else (ZERO,)

    def assume(self, condition: Expr) -> None:
        if condition.op == "const":
            self.reached &= bool(condition.data)
        elif len(self.guards) < _MAX_GUARDS:
            self.guards = (*self.guards, truth(condition))
        else:
            self.guards = (truth(unknown()), *self.guards[_MAX_GUARDS // 2 :], truth(condition))

    def go_on_only_if(self, condition: Expr) -> None:
        """Note that a thread traps or exits here unless the condition holds."""
        if condition == ONE:
            return
        if self.reached:
            self.stops.append(conjunction((*self.guards, negate(condition))))
        self.assume(condition)

    def may_have_left(self, key: object, statement: str) -> None:
        """Note for a preview that a thread may have jumped out of a statement."""
        self.enclosures += (
            Enclosure((key, "left"), text=f"unless it left early in `{statement}`", condition=unknown()),
        )

    def stop(self) -> None:
        self.live = self.reached = False

    def forget(self, variables: Iterable[int], inputs: Sequence[Expr] = ()) -> None:
        """Make variables unknown. `inputs` holds the values that they may have been computed from.

        A pointer counts as none of those, as it is nearly always read for the memory behind it.
        """
        atoms = (atom for value in inputs for atom in value.atoms)
        sources = set(filter(_is_number_from_outside, atoms))
        sources.update(value for value in inputs if value.op == "const")
        for variable in variables:
            if variable in self.values:
                self.values[variable] = opaque(*sources)

    def branch(
        self,
        test: Enclosure,
        folded: bool,
        changed: set[int],
        then: Callable[[], object],
        otherwise: Callable[[], object],
    ) -> None:
        """Follow both arms and join them. `folded` says that Clang drops the arm that is not taken."""
        before = {variable: self.values[variable] for variable in changed if variable in self.values}
        guards, live, reached, around = self.guards, self.live, self.reached, self.enclosures
        condition = test.condition
        ways = (
            Enclosure((test.key, True), text=f"if ({test.text})", condition=truth(condition)),
            Enclosure((test.key, False), text=f"if (!({test.text}))", condition=negate(condition)),
        )
        exits = []
        fell_through = True
        for arm, way in zip((then, otherwise), ways, strict=True):
            taken, self.enclosures = way.condition, (*around, way)
            self.values.update(before)
            self.guards, self.reached = guards, reached
            self.live = live and not (folded and taken == ZERO)
            self.assume(taken)
            entry = self.guards
            arm()
            fell_through &= self.guards == entry
            values = {variable: self.values[variable] for variable in before}
            exits.append(_Exit(values, self.guards, self.live, self.reached, self.enclosures))
        self._join(condition, exits[0], exits[1], guards, fell_through)
        survivors = [each.enclosures for each in exits if each.reached]
        self.enclosures = survivors[0] if len(survivors) == 1 else around
        if len(survivors) == 2 and any(len(each) > len(around) + 1 for each in survivors):
            self.may_have_left(test.key, ways[0].text)

    def _join(self, condition: Expr, first: _Exit, second: _Exit, guards: Guards, fell_through: bool) -> None:
        """`guards` held before the branch. `fell_through` says that neither arm added one of its own."""
        self.live = first.live or second.live
        self.reached = first.reached or second.reached
        if not (first.reached and second.reached):
            survivor = first if first.reached else second
            self.values.update(survivor.values)
            self.guards = survivor.guards
            return
        for variable, value in first.values.items():
            self.values[variable] = select(condition, value, second.values[variable], merged=True)
        self.guards = guards
        if not fell_through:
            ways = [
                conjunction(guard for guard in arm.guards if guard not in guards) for arm in (first, second)
            ]
            self.assume(binary("either", *ways))
