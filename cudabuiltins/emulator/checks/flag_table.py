"""The places in memory that something has been released through."""

from cudabuiltins.emulator.checks.clocks import Link
from cudabuiltins.emulator.core.bits import ALL_BITS
from cudabuiltins.emulator.core.c import bint, cclass, cfunc, exceptval, final, u64
from cudabuiltins.emulator.core.state import Access


@final
@cclass
class Signal:
    """One release sequence: a strong store, and the atomics that follow it."""

    far: Link | None


@final
@cclass
class FlagTable:
    #: By generic address.
    signals: dict[int, Signal]
    _lowest: u64
    _highest: u64

    def __init__(self) -> None:
        self.signals = {}
        self.reset()

    @cfunc
    def reset(self) -> None:
        self.signals.clear()
        self._lowest, self._highest = ALL_BITS, 0

    @cfunc
    @exceptval(check=False)
    def is_near(self, access: Access) -> bint:
        base = access.region.base
        return base + access.low <= self._highest and base + access.high > self._lowest

    @cfunc
    def signal_at(self, place: u64) -> Signal:
        if place not in self.signals:
            self.signals[place] = Signal()
            self._lowest = min(self._lowest, place)
            self._highest = max(self._highest, place)
        return self.signals[place]
