"""Which words of a global buffer were accessed in which way: one bit a word for each.

Ordinary accesses to global memory are judged only against copies. Most buffers never have both on one word,
and so need no shadow. When one does, the launch starts again with a shadow for that buffer.
"""

from cudabuiltins.emulator.checks.shadow import Shadow
from cudabuiltins.emulator.core.arena import Arena
from cudabuiltins.emulator.core.bits import ALL_BITS, bit, low_bits
from cudabuiltins.emulator.core.c import (
    array,
    bint,
    cast,
    cclass,
    cfunc,
    count_ones,
    declare,
    exceptval,
    final,
    i32,
    i64,
    pointer,
    sizeof,
    u8,
    u32,
    u64,
)
from cudabuiltins.emulator.core.state import Access
from cudabuiltins.emulator.stops import Restart

#: For each way in turn, four bits that tell which it can race with.
RIVALS = 0b1111_1010_1100_1000


@final
@cclass
class Footprint:
    shadow: Shadow | None
    #: For each way, one stretch of words that needs no bits. A kernel that streams through a buffer has no
    #: others.
    _starts = array(i64, 4)
    _ends = array(i64, 4)
    _words: i64
    _bits: pointer[u64]
    #: A bit for each way that has occurred.
    ways = declare(u32, visibility="readonly")
    #: All accessed bytes lie between these.
    low = declare(i64, visibility="readonly")
    high = declare(i64, visibility="readonly")
    _minds_rivals: bint
    _arena: Arena

    def __init__(self, size: i64, has_shadow: bint, finds_races: bint) -> None:
        self.low, self._minds_rivals = size, finds_races and not has_shadow
        self._arena, self._words = Arena(), (size >> 8) + 1
        self._bits = cast(pointer[u64], self._arena.take(4 * self._words * sizeof(u64)))
        self.shadow = Shadow(size) if has_shadow else None

    @cfunc
    def note(self, access: Access, way: i32) -> None:
        rivals = RIVALS >> 4 * way & self.ways if self._minds_rivals else 0
        self.low, self.high = min(self.low, access.low), max(self.high, access.high)
        self.ways |= bit(way)
        is_met: bint = False
        if access.high - access.low <= access.size * count_ones(access.lanes):
            is_met = self._mark(way, rivals, access.low, access.high)
        else:
            start: i64 = access.offsets[0]
            end = start + access.size
            for lane in range(1, 32):  # Adjacent lanes are marked together.
                if access.offsets[lane] != end:
                    is_met |= self._mark(way, rivals, start, end)
                    start = access.offsets[lane]
                end = access.offsets[lane] + access.size
            is_met |= self._mark(way, rivals, start, end)
        if is_met:
            raise Restart(access.region)

    @cfunc
    @exceptval(check=False)
    def _mark(self, way: i32, rivals: u32, start: i64, end: i64) -> bint:
        """Add the words of some bytes, and tell whether a rival has any of them."""
        start, end = start >> 2, end + 3 >> 2
        is_met: bint = False
        for rival in range(4 if rivals else 0):
            if rivals >> rival & 1:
                is_met |= self._has_any(rival, start, end)
        if self._starts[way] == self._ends[way]:
            self._starts[way], self._ends[way] = start, end
        elif self._starts[way] <= start <= self._ends[way]:
            self._ends[way] = max(self._ends[way], end)
        else:
            self._set_bits(way, start, end)
        return is_met

    @cfunc
    @exceptval(check=False)
    def _has_any(self, way: i32, start: i64, end: i64) -> bint:
        met: u64 = start < self._ends[way] and end > self._starts[way]
        for at in range(start >> 6, end + 63 >> 6):
            met |= self._bits[way * self._words + at] & bits_between(start - 64 * at, end - 64 * at)
        return met != 0

    @cfunc
    @exceptval(check=False)
    def _set_bits(self, way: i32, start: i64, end: i64) -> bint:
        for at in range(start >> 6, end + 63 >> 6):
            self._bits[way * self._words + at] |= bits_between(start - 64 * at, end - 64 * at)
        return start < end

    def bitmap(self, way: i32) -> bytes:
        self._set_bits(way, self._starts[way], self._ends[way])
        return cast(pointer[u8], self._bits + way * self._words)[: 8 * self._words]


@cfunc
@exceptval(check=False)
def bits_between(start: i64, end: i64) -> u64:
    return ALL_BITS << max(start, 0) & low_bits(min(end, 64))
