"""The instructions within a block that some threads do not get past: traps, assertions and calls of them."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cudabuiltins.model.expr import ZERO, Expr
from cudabuiltins.model.ranges import Guards
from cudabuiltins.readers.common.paths import with_guard
from cudabuiltins.readers.common.unknowns import Unknowns


class Stop(NamedTuple):
    offset: int
    #: Gives the condition under which a thread gets past it.
    continues_if: Callable[[], Expr]


def dead_end(offset: int) -> Stop:
    return Stop(offset, lambda: ZERO)


class Stops:
    def __init__(self, stops: Iterable[Stop], unknowns: Unknowns) -> None:
        self._stops = sorted(stops, key=lambda stop: stop.offset)
        self._offsets = [stop.offset for stop in self._stops]
        self._unknowns = unknowns
        #: The guards after each stop that has been passed, by its index.
        self._after: dict[int, Guards] = {}

    def guards(self, entering: Guards, start: int, offset: int) -> Guards:
        """The guards at an offset, in a block that a thread enters at `start` under some guards."""
        first, end = bisect_left(self._offsets, start), bisect_left(self._offsets, offset)
        known = end
        while known > first and known - 1 not in self._after:
            known -= 1
        guards = self._after[known - 1] if known > first else entering
        for index in range(known, end):
            guards = self._after[index] = with_guard(
                guards, self._stops[index].continues_if(), self._unknowns
            )
        return guards
