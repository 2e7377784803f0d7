"""Holds each access against the earlier ones to its bytes.

A copy's accesses go the same way as a thread's.
"""

from cudabuiltins.emulator.checks.clocks import (
    CHANNEL,
    CHANNEL_BITS,
    GLOBAL_FENCE,
    MULTIPLIED,
    SHARED_FENCE,
    TENSOR_LOADED,
    TENSOR_STORED,
    Clock,
    Entry,
)
from cudabuiltins.emulator.checks.knowledge import Knowledge, Stamp
from cudabuiltins.emulator.checks.lines import Lines
from cudabuiltins.emulator.checks.padding import looks_like_padding
from cudabuiltins.emulator.checks.phases import Phases
from cudabuiltins.emulator.checks.shadow import (
    CROWDED,
    HOLDS_MBARRIER,
    SETTLED,
    WRITTEN,
    Cell,
    Shadow,
    cell_in,
    grain_of,
)
from cudabuiltins.emulator.checks.suspects import Suspects
from cudabuiltins.emulator.checks.tallies import Tallies, tally_key
from cudabuiltins.emulator.core.bits import ALL_LANES, bit
from cudabuiltins.emulator.core.c import (
    address,
    array,
    bint,
    cast,
    cclass,
    cfunc,
    exceptval,
    final,
    first_lane,
    i64,
    inline,
    memset,
    pointer,
    ref,
    sizeof,
    u8,
    u32,
)
from cudabuiltins.emulator.core.state import Access, Grid, Mbarrier
from cudabuiltins.emulator.operations import (
    ANY_SUSPECT,
    FIRST_CONTROL,
    IS_COPY,
    IS_STRONG,
    PART_SHIFT,
    REWRITES,
    SUPERSEDED,
    WRITES,
    Code,
    Combine,
    Flag,
    Misuse,
    Op,
    Space,
)

#: The kinds of tally, beside those of `Misuse`.
UNWRITTEN, UNORDERED, UNFENCED = 64, 65, 66
#: What tells apart the faults of one pair of operations.
WITHIN_WARP, BY_WRITE, AFTER_WRITE = 4, 8, 16


@final
@cclass
class Races:
    lines: Lines
    #: The mbarriers that shared memory holds, by their offsets.
    mbarriers: dict[int, Mbarrier]
    #: How many barriers the whole block has passed.
    barriers: i64
    _suspects: Suspects | None
    _grid: Grid
    _tallies: Tallies
    #: The access at hand, its stamp, what its warp knows and where it goes.
    _access: Access
    _stamp: Stamp
    _knowledge: Knowledge
    _shadow: Shadow
    #: Whether it goes through the async proxy.
    _is_async: bint
    _is_shared: bint
    #: That of the cell which is being written.
    _cell_size: i64
    #: The chunk of a tile that is being read.
    _chunk: i64
    #: The clock of all its lanes if they have one, and the lanes that this was found to cover for some
    #: actors.
    _common: Clock
    _covered = array(Entry, 8)

    def __init__(self, grid: Grid, tallies: Tallies, suspects: Suspects | None) -> None:
        self._suspects = suspects
        self._grid, self._tallies = grid, tallies
        self.lines, self.mbarriers = Lines(grid.shared_extent()), {}

    @cfunc
    def reset(self) -> None:
        self.lines.reset()
        self.mbarriers.clear()
        self.barriers = 0

    @cfunc
    def _begin(self, access: Access, stamp: Stamp, knowledge: Knowledge, shadow: Shadow) -> None:
        self._access = access
        self._stamp = stamp
        self._knowledge = knowledge
        self._shadow = shadow
        self._is_async = stamp.flags & IS_COPY and access.op.flags & (Flag.BULK | Flag.PRODUCTS)
        self._is_shared = access.region.space == Space.SHARED
        self._common = knowledge.known.common(access.lanes)
        memset(self._covered, 0, 8 * sizeof(Entry))

    @cfunc
    @inline
    @exceptval(check=False)
    def _is_covered(self, old: ref[Stamp]) -> bint:
        """A quick way to know that every lane is ordered after an access.

        Neighbouring cells share its answer.
        """
        fence = self._fence_after(old) if self._is_async else 0
        entry: ref[Entry] = address(self._covered[(old.actor ^ old.actor >> CHANNEL_BITS) & 7])
        if entry.actor != old.actor + fence or entry.time != old.time:
            entry.actor, entry.time = old.actor + fence, old.time
            entry.lanes = ~self._common.unordered(old.actor, ALL_LANES, old.time, fence)
            if self._is_pipelined(old):
                entry.lanes = ALL_LANES
        return old.cluster == self._stamp.cluster and not old.lanes & ~entry.lanes

    @cfunc
    @exceptval(check=False)
    def _is_pipelined(self, old: ref[Stamp]) -> bint:
        """The tensor cores work in the order of issue, and a warp's store follows its own loads."""
        channel, own = old.actor & CHANNEL, self._stamp.actor & CHANNEL
        if channel == TENSOR_LOADED:
            return own == TENSOR_STORED and old.warp == self._stamp.warp
        if channel != MULTIPLIED or own != MULTIPLIED or self._access.op.code == Code.GROUP_MULTIPLY:
            return False
        return old.warp == self._stamp.warp or self._common.has_seen(old.warp, old.time)

    @cfunc
    def read(self, access: Access, stamp: Stamp, knowledge: Knowledge, shadow: Shadow, is_kept: bint) -> None:
        """Judge a read, and with `is_kept` remember it in its cells."""
        self._begin(access, stamp, knowledge, shadow)
        for lane in range(32):
            if access.lanes >> lane & 1:
                stamp.lanes = bit(lane)
                self._read_bytes(address(stamp), lane, access.offsets[lane], is_kept)

    @cfunc
    def read_tile(self, access: Access, stamp: Stamp, knowledge: Knowledge, is_kept: bint) -> None:
        self._begin(access, stamp, knowledge, self.lines.shadow)
        for at in range(access.chunk_count):
            self._chunk = at
            self._read_bytes(address(stamp), first_lane(access.lanes), access.chunks[at], is_kept)

    @cfunc
    @inline
    def _read_bytes(self, stamp: ref[Stamp], lane: i64, offset: i64, is_kept: bint) -> None:
        end, grain = offset + self._access.size, grain_of(self._access.size)
        while offset < end:
            page = self._shadow.page_at(offset, grain)
            cell = cell_in(page, offset)
            is_settled = cell.state & (SETTLED | CROWDED) == SETTLED and not self._is_async
            if not (
                is_settled or (cell.state & ~SETTLED == WRITTEN and self._is_covered(address(cell.write)))
            ):
                self._read_cell(cell, lane, offset, 1 << page.shift)
            if is_kept:
                self._shadow.remember(cell, cast(pointer[Stamp], stamp)[0])
            if is_kept and self._is_shared:
                self.lines.enlist(offset, False)
            offset += 1 << page.shift

    @cfunc
    def _read_cell(self, cell: ref[Cell], lane: i64, offset: i64, size: i64) -> None:
        if self._is_shared and not cell.state & WRITTEN:
            self._doubt(self._unwritten(lane, offset), lane, offset, size)
        if cell.write.lanes and not (cell.state & CROWDED and self._knows_rewrite(cell, lane)):
            self._doubt(self._hold_against(address(cell.write), lane, offset), lane, offset, size)
        node = cell.others if cell.state & CROWDED else 0
        while node:
            old = self._shadow.nodes[node].stamp
            if old.flags & (WRITES | REWRITES) == WRITES:
                self._doubt(self._hold_against(address(old), lane, offset), lane, offset, size)
            node = self._shadow.nodes[node].next

    @cfunc
    def _knows_rewrite(self, cell: ref[Cell], lane: i64) -> bint:
        """Where several threads stored the same value, a read needs to follow only one of them."""
        node = cell.others
        while node and not self._is_async:
            old: ref[Stamp] = address(self._shadow.nodes[node].stamp)
            if old.flags & REWRITES and self._unordered(old, lane) != old.lanes:
                return True
            node = self._shadow.nodes[node].next
        return False

    @cfunc
    def write(self, access: Access, stamp: Stamp, knowledge: Knowledge, shadow: Shadow) -> None:
        self._begin(access, stamp, knowledge, shadow)
        if self._is_shared:
            self.lines.prepare_for(access)
        lanes = stamp.lanes
        for lane in range(32):
            if lanes >> lane & 1:
                stamp.lanes = bit(lane)
                self._write_bytes(stamp, lane, access.offsets[lane])

    @cfunc
    def write_tile(self, access: Access, stamp: Stamp, knowledge: Knowledge) -> None:
        self._begin(access, stamp, knowledge, self.lines.shadow)
        for at in range(access.chunk_count):
            self._write_bytes(stamp, first_lane(access.lanes), access.chunks[at])

    @cfunc
    @inline
    def _write_bytes(self, stamp: Stamp, lane: i64, offset: i64) -> None:
        end, grain = offset + self._access.size, grain_of(self._access.size)
        while offset < end:
            page = self._shadow.page_at(offset, grain)
            cell = cell_in(page, offset)
            is_free: bint = cell.state == 0 or (cell.state == WRITTEN | SETTLED and not self._is_async)
            if self._is_async and cell.state == WRITTEN:
                is_free = self._is_covered(address(cell.write))
            if is_free and not (cell.others or stamp.flags & IS_STRONG):
                cell.write, cell.state = stamp, WRITTEN
            else:
                self._cell_size = 1 << page.shift
                self._write_cell(cell, stamp, lane, offset)
            if self._is_shared:
                self.lines.enlist(offset, True)
            offset += 1 << page.shift

    @cfunc
    def _write_cell(self, cell: ref[Cell], stamp: Stamp, lane: i64, offset: i64) -> None:
        last: ref[Stamp] = address(cell.write)
        is_silent = not self._access.changed >> lane & 1
        if cell.state & HOLDS_MBARRIER and self._replaces_mbarrier(lane, offset):
            self._forget_others(cell)
        elif last.lanes and not (stamp.flags | last.flags) & IS_COPY and not self._is_shared:
            if self._unordered(last, lane):  # No fault, but a later copy must follow both.
                self._shadow.remember(cell, cell.write)
        elif last.lanes and is_silent and not last.flags & IS_COPY and not stamp.flags & IS_STRONG:
            if self._unordered(last, lane):
                self._hold_against_superseded(cell, lane, offset)
                stamp.flags |= REWRITES
                self._shadow.remember(cell, stamp)
                return
        elif last.lanes and not self._is_covered(last):
            self._hold_write_against(last, lane, offset)
        self._hold_against_others(cell, lane, offset, is_silent)
        if stamp.flags & IS_STRONG:
            self._shadow.remember(cell, stamp)
            cell.state &= ~HOLDS_MBARRIER
            return
        superseded = self._superseded(cell) if is_silent else cell.write
        if self._is_shared or stamp.flags & IS_COPY:
            self._forget_others(cell)
        if (
            self._is_shared
            and superseded.lanes
            and not (cell.state & SETTLED or (stamp.flags | superseded.flags) & IS_COPY)
        ):
            superseded.flags = SUPERSEDED
            self._shadow.remember(cell, superseded)
        cell.write = stamp
        cell.state = WRITTEN | (cell.state & CROWDED if cell.others else 0)

    @cfunc
    def _superseded(self, cell: ref[Cell]) -> Stamp:
        """The last store of another value, or a stamp with no lanes."""
        node = cell.others
        while node and not self._shadow.nodes[node].stamp.flags & SUPERSEDED:
            node = self._shadow.nodes[node].next
        return self._shadow.nodes[node].stamp

    @cfunc
    def _hold_against_superseded(self, cell: ref[Cell], lane: i64, offset: i64) -> None:
        old = self._superseded(cell)
        old.flags = WRITES
        if old.lanes:
            self._hold_write_against(address(old), lane, offset)

    @cfunc
    def _hold_against_others(self, cell: ref[Cell], lane: i64, offset: i64, is_silent: bint) -> None:
        node = cell.others
        while node:
            old = self._shadow.nodes[node].stamp
            is_same_store = is_silent and old.flags & (WRITES | IS_COPY) == WRITES
            if not (is_same_store or old.flags & SUPERSEDED or self._is_covered(address(old))):
                self._hold_write_against(address(old), lane, offset)
            node = self._shadow.nodes[node].next

    @cfunc
    def _forget_others(self, cell: ref[Cell]) -> None:
        while cell.others:
            self._shadow.unlink(address(cell.others))

    @cfunc
    def _replaces_mbarrier(self, lane: i64, offset: i64) -> bint:
        """Report a write to an mbarrier that is not its invalidation."""
        mbarrier: Mbarrier | None = self.mbarriers.pop(offset & ~7, None)
        access = self._access
        if access.op.code == Code.MBARRIER_INVALIDATE:
            return False
        if mbarrier is not None:
            cast(Phases, mbarrier.watch).replaced_by = access.op
            self._tallies.misuse(
                Misuse.MBARRIER_REPLACED, access.warp.index, access.op, bit(lane), (mbarrier,)
            )
        return True

    @cfunc
    def _unordered(self, old: ref[Stamp], lane: i64) -> u32:
        is_own_warp = old.warp == self._knowledge.warp and old.cluster == self._knowledge.cluster
        if is_own_warp and self._access.op.flags & Flag.WARP_WIDE and not old.flags & IS_COPY:
            return 0  # Every lane has arrived at this instruction.
        return 0 if self._is_pipelined(old) else self._knowledge.unordered(old, lane, 0)

    @cfunc
    def _hold_write_against(self, old: ref[Stamp], lane: i64, offset: i64) -> None:
        """A race with a write leaves the cell in doubt, and one with a read the value that was read."""
        label, access = self._hold_against(old, lane, offset), self._access
        if not self._grid.labels.needs_following(label):
            return
        code = access.op.code
        is_followed = code == Code.STORE or code == Code.COPY or Code.BULK_LOAD <= code <= Code.BULK_STORE
        if not (self._is_shared and is_followed):
            self._grid.labels.harm(label)
        elif old.flags & WRITES:
            access.region.allow_doubts()
            memset(access.region.doubts + offset, label, self._cell_size)
        elif self._suspects is not None and not self._suspects.is_following:
            self._note_suspects(old, self._unordered(old, lane), offset, label)

    @cfunc
    def _note_suspects(self, read: ref[Stamp], lanes: u32, offset: i64, label: u8) -> None:
        assert self._suspects is not None
        for lane in range(32):
            for word in range(self._cell_size + 3 >> 2 if lanes >> lane & 1 else 0):
                slot = self._suspects.slot(
                    read.cluster, self.barriers, 32 * read.warp + lane, offset + 4 * word
                )
                slot[0] = label if slot[0] == 0 or slot[0] == label else ANY_SUSPECT

    @cfunc
    def doubt_suspects(self, access: Access, cluster: i64) -> None:
        assert self._suspects is not None
        self._access, first = access, 32 * access.warp.index
        if not self._suspects.is_following:
            return
        for lane in range(32):
            for word in range(access.size + 3 >> 2 if access.lanes >> lane & 1 else 0):
                offset: i64 = access.offsets[lane] + 4 * word
                label = self._suspects.slot(cluster, self.barriers, first + lane, offset)[0]
                self._doubt(label, lane, offset, min(access.size, 4))

    @cfunc
    def _hold_against(self, old: ref[Stamp], lane: i64, offset: i64) -> u8:
        """Report it if the access at hand is not ordered after an earlier one.

        It returns the fault's label.
        """
        both, either = old.flags & self._stamp.flags, old.flags | self._stamp.flags
        if both & IS_STRONG or not (self._is_shared or either & IS_COPY):
            return 0
        fence = self._fence_after(old) if self._is_async else 0
        unfenced = self._knowledge.unordered(old, lane, fence) if fence else 0
        lanes = self._unordered(old, lane) if unfenced or not fence else 0
        if lanes:
            return self._report(UNORDERED, old, lanes, lane, offset)
        return self._report(UNFENCED, old, unfenced, lane, offset) if unfenced else 0

    @cfunc
    @inline
    @exceptval(check=False)
    def _fence_after(self, old: ref[Stamp]) -> u32:
        """The proxy fence that an access needs before one through the async proxy, or 0.

        Libraries refill what was only read with none. That is safe once the values are used.
        """
        op: ref[Op] = address(self._grid.ops[old.op])
        if op.code >= FIRST_CONTROL or op.flags & Flag.PRODUCTS:  # `tcgen05.alloc` writes as a product would.
            return 0
        if not (old.flags & WRITES or (self._is_shared and op.flags & Flag.UNUSED_AT_ARRIVAL)):
            return 0
        return SHARED_FENCE if self._is_shared else GLOBAL_FENCE

    @cfunc
    def _report(self, kind: u32, old: ref[Stamp], lanes: u32, lane: i64, offset: i64) -> u8:
        access, warp = self._access, self._knowledge.warp
        is_own_warp = old.warp == warp and old.cluster == self._knowledge.cluster
        kind |= (
            WITHIN_WARP * is_own_warp
            | BY_WRITE * (self._stamp.flags & WRITES)
            | AFTER_WRITE * (old.flags & WRITES)
        )
        key = tally_key(kind, self._stamp.op, old.op)
        tally = self._tallies.known(key)
        if tally is None:
            earlier = Stamp(old.actor, lanes, old.time, old.op, old.cluster, old.warp, old.flags)
            later = self._stamp
            later.lanes, later.warp = bit(lane), warp
            fault = self._tallies.judge.conflict(
                later, earlier, access.region, offset, kind & UNFENCED == UNFENCED
            )
            tally = self._tallies.enter(key, fault)
        tally.count(warp, bit(lane))
        return tally.label

    @cfunc
    def _unwritten(self, lane: i64, offset: i64) -> u8:
        instruction, warp = self._access.op.instruction, self._knowledge.warp
        key = tally_key(UNWRITTEN, instruction, 0)
        tally = self._tallies.known(key)
        if tally is None:
            tally = self._tallies.enter(
                key, self._tallies.judge.unwritten(instruction, 32 * warp + lane, offset)
            )
        tally.count(warp, bit(lane))
        if self._grid.labels.may_be_padding(tally.label):
            is_padding = looks_like_padding(
                self._shadow,
                self._access,
                lane,
                offset,
                (offset >> PART_SHIFT << PART_SHIFT) + self._grid.shared_size,
            )
            self._grid.labels.note_nature(tally.label, is_padding)
        return tally.label

    @cfunc
    def _doubt(self, label: u8, lane: i64, offset: i64, size: i64) -> None:
        """Label the bytes that a load got. What a copy or a reduction reads goes straight to memory."""
        access = self._access
        if not self._grid.labels.needs_following(label):
            return
        if access.chunk_count:
            if not access.is_doubted:
                access.is_doubted = True
                memset(access.chunk_labels, 0, access.chunk_count)
            access.chunk_labels[self._chunk] = label
            return
        is_exchange = access.op.code == Code.ATOMIC and access.op.mode == Combine.EXCHANGE
        if access.op.code != Code.LOAD and not is_exchange:
            self._grid.labels.harm(label)
            return
        if not access.is_doubted:
            access.is_doubted = True
            memset(access.doubts, 0, 32 * 32)
        memset(address(access.doubts[32 * lane + offset - access.offsets[lane]]), label, size)
