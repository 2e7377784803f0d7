"""The instructions within a block that some threads do not get past: traps, assertions and calls of them."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cudabuiltins.model.expr import ZERO, Expr
from cudabuiltins.model.ranges import Guards
from cudabuiltins.readers.common.paths import with_guard
from cudabuiltins.readers.common.unknowns import Unknowns


class Hurdle(NamedTuple):
    offset: int
    #: Gives the condition under which a thread gets past it.
    passing: Callable[[], Expr]


def dead_end(offset: int) -> Hurdle:
    return Hurdle(offset, lambda: ZERO)


class Hurdles:
    def __init__(self, hurdles: Iterable[Hurdle], unknowns: Unknowns) -> None:
        self._hurdles = sorted(hurdles, key=lambda hurdle: hurdle.offset)
        self._offsets = [hurdle.offset for hurdle in self._hurdles]
        self._unknowns = unknowns
        #: The guards after each hurdle that has been passed, by its index.
        self._after: dict[int, Guards] = {}

    def guards(self, entering: Guards, start: int, offset: int) -> Guards:
        """The guards at an offset, in a block that a thread enters at `start` under some guards."""
        first, end = bisect_left(self._offsets, start), bisect_left(self._offsets, offset)
        known = end
        while known > first and known - 1 not in self._after:
            known -= 1
        guards = self._after[known - 1] if known > first else entering
        for index in range(known, end):
            guards = self._after[index] = with_guard(guards, self._hurdles[index].passing(), self._unknowns)
        return guards
