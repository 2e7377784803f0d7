"""What is known at one point of a function: its variables' values, and the conditions that lead there."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from cudabuiltins.model.expr import ZERO, Expr, binary, conjunction, negate, select, truth, unknown
from cudabuiltins.model.ranges import Guards

_MAX_GUARDS = 32


class _Exit(NamedTuple):
    values: dict[int, Expr]
    guards: Guards
    live: bool
    reached: bool


class Flow:
    def __init__(self) -> None:
        self.values: dict[int, Expr] = {}
        self.guards: Guards = ()
        self.live = True  # Clang generates code here.
        self.reached = True  # Execution may get here, which is known more often than Clang knows it.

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

    def stop(self) -> None:
        self.live = self.reached = False

    def forget(self, variables: Iterable[int]) -> None:
        for variable in variables:
            if variable in self.values:
                self.values[variable] = unknown()

    def branch(
        self,
        condition: Expr,
        folded: bool,
        changed: set[int],
        then: Callable[[], object],
        otherwise: Callable[[], object],
    ) -> None:
        """Follow both arms and join them. `folded` says that Clang drops the arm that is not taken."""
        before = {variable: self.values[variable] for variable in changed if variable in self.values}
        guards, live, reached = self.guards, self.live, self.reached
        exits = []
        fell_through = True
        for arm, taken in ((then, truth(condition)), (otherwise, negate(condition))):
            self.values.update(before)
            self.guards, self.reached = guards, reached
            self.live = live and not (folded and taken == ZERO)
            self.assume(taken)
            entry = self.guards
            arm()
            fell_through &= self.guards == entry
            exits.append(_Exit({v: self.values[v] for v in before}, self.guards, self.live, self.reached))
        first, second = exits
        self.live = first.live or second.live
        self.reached = first.reached or second.reached
        if first.reached and second.reached:
            self.values.update(
                {v: select(condition, first.values[v], second.values[v], True) for v in before}
            )
            self.guards = guards
            if not fell_through:
                ways = [conjunction(g for g in each.guards if g not in guards) for each in exits]
                self.assume(binary("either", *ways))
        else:
            survivor = first if first.reached else second
            self.values.update(survivor.values)
            self.guards = survivor.guards
