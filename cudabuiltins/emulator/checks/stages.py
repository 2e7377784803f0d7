"""Follows what becomes of the data that one cluster copies to shared memory, 16 bytes at a time.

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
    inline,
    pointer,
    ref,
    sizeof,
    struct,
    u8,
    u16,
    u32,
    u64,
)
from cudabuiltins.emulator.core.state import Access, Grid
from cudabuiltins.emulator.operations import MOST_BLOCKS, Code, Op

GRANULE_SHIFT, BATCHES = 4, 64
#: What a granule holds. Blank data is what a copy has only filled with zeros.
OTHER_DATA, UNREAD_DATA, READ_DATA, BLANK_DATA = 0, 1, 2, 3


@struct
class Granule:
    state: u8
    was_ever_read: u8
    #: The warp that first read its data, and how many waits that had passed.
    reader: u16
    reader_waits: u32
    #: The operation that last copied to it, plus one. Then that which first replaced unread data, and whose.
    filler: u32
    spoiler: u32
    spoilt: u32
    #: The batch of copies that filled it, and whether all of one was replaced before any of it was read.
    batch: u32
    is_passed_over: u8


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
    waits = array(u32, 32 * MOST_BLOCKS)
    #: Each pair of copy operations of which the first has filled bytes after the second.
    successions = declare(set, visibility="readonly")
    _last_succession: u64
    #: A batch is what the warps copy after one number of waits. These are the last that were read, plus one.
    _read_batches = array(u32, BATCHES)
    _arena: Arena

    def __init__(self, grid: Grid, op_count: i64) -> None:
        self._arena, self._ops, self._count = Arena(), grid.ops, (grid.shared_extent() >> GRANULE_SHIFT) + 1
        self._granules = cast(pointer[Granule], self._arena.take(self._count * sizeof(Granule)))
        self._fates = cast(pointer[Fate], self._arena.take(op_count * sizeof(Fate)))
        self.successions = set()

    @cfunc
    def note_wait(self, warp: i64) -> None:
        self.waits[warp] += 1

    @cfunc
    def write(self, access: Access, is_copy: bint) -> None:
        """Of the smaller accesses to a granule, that at its start stands for all."""
        number: u32 = cast(pointer[Op], access.op) - self._ops
        batch = self.waits[access.warp.index]
        for lane in range(32):
            offset: i64 = access.offsets[lane]
            if not access.lanes >> lane & 1 or offset & 15:
                continue
            has_data = access.op.code != Code.COPY or cast(u32, access.warp.row(access.op.c)[lane]) != 0
            for at in range(offset >> GRANULE_SHIFT, offset + access.size + 15 >> GRANULE_SHIFT):
                if is_copy:
                    self._fill(address(self._granules[at]), number, batch, has_data)
                else:
                    self._granules[at].state = OTHER_DATA

    @cfunc
    def _fill(self, granule: ref[Granule], number: u32, batch: u32, has_data: bint) -> None:
        succession = cast(u64, number) << 32 | granule.filler
        if granule.filler and succession != self._last_succession:
            self._last_succession = succession
            self.successions.add((number, granule.filler - 1))
        if granule.state == UNREAD_DATA and not granule.spoiler:
            granule.spoiler, granule.spoilt = number + 1, granule.filler
        is_batch_read = self._read_batches[granule.batch % BATCHES] > granule.batch
        if granule.state == UNREAD_DATA and granule.batch != batch and not is_batch_read:
            granule.is_passed_over = True
        granule.batch = batch
        granule.state = UNREAD_DATA if has_data else BLANK_DATA
        granule.filler = number + 1

    @cfunc
    def read(self, access: Access) -> None:
        for at in range(access.chunk_count):
            self._read_granule(access, access.chunks[at] >> GRANULE_SHIFT)
        for lane in range(32):
            offset: i64 = access.offsets[lane]
            if access.lanes >> lane & 1 and not access.chunk_count:
                for at in range(offset >> GRANULE_SHIFT, offset + access.size + 15 >> GRANULE_SHIFT):
                    self._read_granule(access, at)

    @cfunc
    @inline
    def _read_granule(self, access: Access, at: i64) -> None:
        granule: ref[Granule] = address(self._granules[at])
        warp = access.warp.index
        granule.was_ever_read = True
        if granule.state == READ_DATA:
            if granule.reader == warp and granule.reader_waits != self.waits[warp]:
                self._read_again(granule, access)
        elif granule.state == UNREAD_DATA:
            granule.state, granule.reader, granule.reader_waits = READ_DATA, warp, self.waits[warp]
            self._fates[granule.filler - 1].fresh += 1
            self._read_batches[granule.batch % BATCHES] = granule.batch + 1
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

    def losses(self) -> dict[tuple[int, int, bool, bool], int]:
        """Offsets, by the fields of a `waste._Loss`."""
        found: dict[tuple[int, int, bool, bool], int] = {}
        last: u64 = 0
        for at in range(self._count):
            granule: ref[Granule] = address(self._granules[at])
            filler = granule.spoilt or (granule.filler if granule.state == UNREAD_DATA else 0)
            kind = (
                cast(u64, filler) << 32
                | granule.spoiler << 2
                | granule.is_passed_over << 1
                | granule.was_ever_read
            )
            if filler and kind != last:
                last = kind
                key = (
                    filler - 1,
                    cast(i64, granule.spoiler) - 1,
                    granule.was_ever_read != 0,
                    granule.is_passed_over != 0,
                )
                found.setdefault(key, at << GRANULE_SHIFT)
        return found
