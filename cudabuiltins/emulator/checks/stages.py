"""Follows what becomes of the data that one block copies to shared memory, 16 bytes at a time.

With a wrong stage index, some data is replaced before anything has read it, and some is read a second time.
No access then needs to race.
"""

from typing import Any

from cudabuiltins.emulator.core.arena import Arena
from cudabuiltins.emulator.core.c import (
    address,
    array,
    bint,
    cast,
    cclass,
    cfunc,
    declare,
    final,
    i64,
    pointer,
    ref,
    sizeof,
    struct,
    u8,
    u32,
    u64,
)
from cudabuiltins.emulator.core.state import Access, Grid
from cudabuiltins.emulator.operations import Code, Op

GRANULE_SHIFT = 4
#: What a granule holds. Blank data is what a copy has only filled with zeros.
OTHER_DATA, UNREAD_DATA, READ_DATA, BLANK_DATA = 0, 1, 2, 3


@struct
class Granule:
    state: u8
    was_ever_read: u8
    #: The warp that first read its data, and how many waits that had passed.
    reader: u8
    reader_waits: u32
    #: The operation that last copied to it, plus one. Then that which first replaced unread data, and whose.
    filler: u32
    spoiler: u32
    spoilt: u32


@struct
class Fate:
    """How often the data of one copy operation was read when fresh, again after a wait, and when blank."""

    fresh: i64
    stale: i64
    blank: i64
    #: The last operation that read it again.
    stale_reader: i64


@final
@cclass
class Stages:
    _ops: pointer[Op]
    _granules: pointer[Granule]
    _count: i64
    _fates: pointer[Fate]
    waits = array(u32, 32)
    #: Each pair of copy operations of which the first has filled bytes after the second.
    successions = declare(set, visibility="readonly")
    _last_succession: u64
    _arena: Arena

    def __init__(self, grid: Grid, op_count: i64) -> None:
        self._arena, self._ops, self._count = Arena(), grid.ops, (grid.shared_size >> GRANULE_SHIFT) + 1
        self._granules = cast(pointer[Granule], self._arena.take(self._count * sizeof(Granule)))
        self._fates = cast(pointer[Fate], self._arena.take(op_count * sizeof(Fate)))
        self.successions = set()

    @cfunc
    def write(self, access: Access, is_copy: bint) -> None:
        """Of the smaller accesses to a granule, that at its start stands for all."""
        number: u32 = cast(pointer[Op], access.op) - self._ops
        for lane in range(32):
            offset: i64 = access.offsets[lane]
            if not access.lanes >> lane & 1 or offset & 15:
                continue
            has_data = access.op.code != Code.COPY or cast(u32, access.warp.row(access.op.c)[lane]) != 0
            for at in range(offset >> GRANULE_SHIFT, offset + access.size + 15 >> GRANULE_SHIFT):
                if is_copy:
                    self._fill(address(self._granules[at]), number, has_data)
                else:
                    self._granules[at].state = OTHER_DATA

    @cfunc
    def _fill(self, granule: ref[Granule], number: u32, has_data: bint) -> None:
        succession = cast(u64, number) << 32 | granule.filler
        if granule.filler and succession != self._last_succession:
            self._last_succession = succession
            self.successions.add((number, granule.filler - 1))
        if granule.state == UNREAD_DATA and not granule.spoiler:
            granule.spoiler, granule.spoilt = number + 1, granule.filler
        granule.state = UNREAD_DATA if has_data else BLANK_DATA
        granule.filler = number + 1

    @cfunc
    def read(self, access: Access) -> None:
        warp = access.warp.number
        for lane in range(32):
            offset: i64 = access.offsets[lane]
            for at in range(offset >> GRANULE_SHIFT, offset + access.size + 15 >> GRANULE_SHIFT):
                granule: ref[Granule] = address(self._granules[at])
                granule.was_ever_read = True
                if granule.state == READ_DATA:
                    if granule.reader == warp and granule.reader_waits != self.waits[warp]:
                        self._read_again(granule, access)
                elif granule.state == UNREAD_DATA:
                    granule.state, granule.reader, granule.reader_waits = READ_DATA, warp, self.waits[warp]
                    self._fates[granule.filler - 1].fresh += 1
                elif granule.state == BLANK_DATA:
                    granule.state = OTHER_DATA
                    self._fates[granule.filler - 1].blank += 1

    @cfunc
    def _read_again(self, granule: ref[Granule], access: Access) -> None:
        fate: ref[Fate] = address(self._fates[granule.filler - 1])
        granule.reader_waits = self.waits[granule.reader]
        fate.stale += 1
        fate.stale_reader = cast(pointer[Op], access.op) - self._ops

    def fate_of(self, op: i64) -> Any:
        return self._fates[op]

    def losses(self) -> dict[tuple[int, int, bool], int]:
        """Offsets, by the copy of unread data, that which replaced it or -1, and whether reads go there."""
        found: dict[tuple[int, int, bool], int] = {}
        last: u64 = 0
        for at in range(self._count):
            granule: ref[Granule] = address(self._granules[at])
            filler = granule.spoilt or (granule.filler if granule.state == UNREAD_DATA else 0)
            kind = cast(u64, filler) << 32 | granule.spoiler << 1 | granule.was_ever_read
            if filler and kind != last:
                last = kind
                key = (filler - 1, cast(i64, granule.spoiler) - 1, granule.was_ever_read != 0)
                found.setdefault(key, at << GRANULE_SHIFT)
        return found
