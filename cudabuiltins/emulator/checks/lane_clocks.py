"""A clock for each lane of a warp. Most often all have the same."""

from __future__ import annotations

from cudabuiltins.emulator.checks.clocks import NOTHING, Clock, joined
from cudabuiltins.emulator.core.bits import ALL_LANES
from cudabuiltins.emulator.core.c import array, cast, cclass, cfunc, final, i32, i64, u32


@final
@cclass
class LaneClocks:
    #: The groups of lanes, and the clock of each.
    _groups = array(u32, 32)
    _clocks: list[Clock]
    _count: i32

    def __init__(self) -> None:
        self._clocks = [NOTHING] * 32
        self.assign(ALL_LANES, NOTHING)

    @cfunc
    def of(self, lane: i64) -> Clock:
        at = 0
        while not self._groups[at] >> lane & 1:
            at += 1
        return cast(Clock, self._clocks[at])

    @cfunc
    def common(self, lanes: u32) -> Clock:
        """The clock of these lanes if it is the same for all, and otherwise an empty one."""
        for at in range(self._count):
            if not lanes & ~self._groups[at]:
                return cast(Clock, self._clocks[at])
        return NOTHING

    @cfunc
    def union(self, lanes: u32) -> Clock:
        clock = NOTHING
        for at in range(self._count):
            if self._groups[at] & lanes:
                clock = joined(clock, cast(Clock, self._clocks[at]))
        return clock

    @cfunc
    def assign(self, lanes: u32, clock: Clock) -> None:
        kept = 0
        for at in range(self._count):
            if self._clocks[at] is clock:
                lanes |= self._groups[at]
            elif self._groups[at] & ~lanes:
                self._groups[kept] = self._groups[at] & ~lanes
                self._clocks[kept] = self._clocks[at]
                kept += 1
        self._groups[kept], self._clocks[kept] = lanes, clock
        self._count = kept + 1

    @cfunc
    def learn(self, lanes: u32, clock: Clock) -> None:
        while lanes and clock is not NOTHING:
            at = 0
            while not self._groups[at] & lanes:
                at += 1
            some = self._groups[at] & lanes
            lanes &= ~some
            self.assign(some, joined(cast(Clock, self._clocks[at]), clock))

    @cfunc
    def learn_each(self, lanes: u32, other: LaneClocks) -> None:
        """Have each lane learn what it has in other clocks."""
        for at in range(other._count):
            self.learn(lanes & other._groups[at], cast(Clock, other._clocks[at]))
