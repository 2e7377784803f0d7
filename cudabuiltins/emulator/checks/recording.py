"""The listener that also tells a recorder what some threads do."""

from typing import Any

from cudabuiltins.emulator.checks.knowledge import Knowledge, Stamp
from cudabuiltins.emulator.checks.listening import Checks
from cudabuiltins.emulator.core.bits import (
    ALL_LANES,
    bit,
)
from cudabuiltins.emulator.core.c import (
    address,
    array,
    bint,
    cast,
    cclass,
    cfunc,
    declare,
    final,
    first_lane,
    i32,
    i64,
    pointer,
    ref,
    u32,
)
from cudabuiltins.emulator.core.state import Access, Mbarrier, Warp
from cudabuiltins.emulator.operations import (
    MOST_BLOCKS,
    Code,
    Flag,
    Op,
    Space,
)

#: What stands for a warp's watched lane if it has none, and if any will do.
NO_LANE, ANY_LANE = -1, 32


@final
@cclass
class Recording(Checks):
    _recorder: Any
    _cluster: i64
    _lanes = array(i32, 32 * MOST_BLOCKS)
    #: How often each thread has closed a batch of copies.
    _batches = array(u32, 1024 * MOST_BLOCKS)
    #: The lanes and the access that the recorder is being told of.
    noted_lanes = declare(u32, visibility="readonly")
    _noted: Access
    #: The lanes of each warp that have exited.
    _exited = array(u32, 32 * MOST_BLOCKS)

    def watch(self, recorder: Any, cluster: i64) -> None:
        self._recorder, self._cluster = recorder, cluster
        for index in range(32 * MOST_BLOCKS):
            self._lanes[index] = ANY_LANE if index in recorder.warps else NO_LANE
        if recorder.thread is not None:
            self._lanes[recorder.thread >> 5] = recorder.thread & 31

    def noted_pieces(self) -> tuple[int, tuple[int, ...]]:
        """Their size, and their offsets: a tile's, or else one for each lane that takes part."""
        access = self._noted
        if access.chunk_count:
            return 16, tuple([access.chunks[at] for at in range(access.chunk_count)])
        return access.size, tuple([access.offsets[lane] for lane in range(32) if access.lanes >> lane & 1])

    def is_known_to_all(self, access: Stamp, rank: i64) -> bool:
        """Whether each thread of a block that has not exited is ordered after an access."""
        knowledge: Knowledge
        for knowledge in self.warps[32 * rank : 32 * rank + 32]:
            alive: u32 = 0 if knowledge is None else knowledge.present & ~self._exited[knowledge.warp]
            for lane in range(32):
                if alive >> lane & 1 and knowledge.unordered(address(access), lane, 0):
                    return False
        return True

    @cfunc
    def _watched_lane(self, index: i64, lanes: u32) -> i64:
        lane = self._lanes[index] if self.number == self._cluster and lanes else NO_LANE
        if lane == ANY_LANE:
            return first_lane(lanes)
        return lane if lane != NO_LANE and lanes >> lane & 1 else NO_LANE

    @cfunc
    def _note(self, index: i64, op: ref[Op], lanes: u32, mbarrier: Mbarrier | None) -> None:
        lane = self._watched_lane(index, lanes)
        if lane != NO_LANE:
            self.noted_lanes = lanes
            self._recorder.note(self, 32 * index + lane, cast(pointer[Op], op) - self.grid.ops, mbarrier)

    @cfunc
    def _note_access(self, access: Access, writes: bint) -> None:
        lane = self._watched_lane(access.warp.index, access.lanes)
        if lane != NO_LANE and access.region.space == Space.SHARED:
            stamp = self.stamp_of(access, writes)
            stamp.lanes = bit(lane)
            offset = access.chunks[0] if access.chunk_count else access.offsets[lane]
            self.noted_lanes, self._noted = access.lanes, access
            self._recorder.note_access(self, 32 * access.warp.index + lane, stamp, offset)

    @cfunc
    def _note_copy(self, access: Access, writes: bint) -> None:
        """Every thread's copies make up the stages."""
        if (
            self.number != self._cluster
            or access.region.space != Space.SHARED
            or not self._recorder.needs_stages
        ):
            return
        lane, is_signalled = first_lane(access.lanes), access.op.code == Code.BULK_LOAD
        batch = (access.op.code, self._batches[32 * access.warp.index + lane], access.warp.block.rank)
        if is_signalled:
            batch = (access.op.code, access.mbarrier.phase, access.mbarrier.offset)
        stamp = self.stamp_of(access, writes)
        stamp.lanes = bit(lane)
        offsets = {access.offsets[each] for each in range(32)}
        self._recorder.note_copy(
            stamp, batch, offsets, access.size, access.mbarrier if is_signalled else None
        )

    @cfunc
    def _close_batch(self, warp: Warp, lanes: u32) -> None:
        if self.number == self._cluster:
            for lane in range(32):
                self._batches[32 * warp.index + lane] += lanes >> lane & 1

    @cfunc
    def read(self, access: Access) -> None:
        Checks.read(self, access)
        if access.op.code == Code.BULK_STORE:
            self._note_copy(access, False)
        self._note_access(access, False)

    @cfunc
    def write(self, access: Access) -> None:
        Checks.write(self, access)
        if access.op.code == Code.COPY or access.op.code == Code.BULK_LOAD:
            self._note_copy(access, True)
        if access.op.code != Code.MBARRIER_INIT and access.op.code != Code.MBARRIER_INVALIDATE:
            self._note_access(access, True)

    @cfunc
    def update(self, access: Access, written: u32) -> None:
        Checks.update(self, access, written)
        self._note_access(access, True)

    @cfunc
    def read_tile(self, access: Access, is_kept_elsewhere: bint) -> None:
        Checks.read_tile(self, access, is_kept_elsewhere)
        if not is_kept_elsewhere:
            self._note_access(access, False)

    @cfunc
    def write_tile(self, access: Access) -> None:
        Checks.write_tile(self, access)
        self._note_access(access, True)

    @cfunc
    def commit(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        Checks.commit(self, warp, op, lanes)
        if not op.flags & Flag.PRODUCTS:
            self._close_batch(warp, lanes)
        self._note(warp.index, op, lanes, None)

    @cfunc
    def wait(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        Checks.wait(self, warp, op, lanes)
        self._note(warp.index, op, lanes, None)

    @cfunc
    def fence(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        Checks.fence(self, warp, op, lanes)
        if op.code == Code.PROXY_FENCE or op.code == Code.TENSOR_WAIT:
            self._note(warp.index, op, lanes, None)

    @cfunc
    def synchronise(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        Checks.synchronise(self, warp, op, lanes)
        self._note(warp.index, op, lanes, None)

    @cfunc
    def dismiss(self, rank: i64, number: i64, op: ref[Op], waiting: u32, is_whole: bint) -> None:
        Checks.dismiss(self, rank, number, op, waiting, is_whole)
        for at in range(32):
            if waiting >> at & 1:
                self._note(32 * rank + at, op, ALL_LANES, None)

    @cfunc
    def wait_in_cluster(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        Checks.wait_in_cluster(self, warp, op, lanes)
        self._note(warp.index, op, lanes, None)

    @cfunc
    def arrive_on(self, access: Access, mbarrier: Mbarrier, count: i64) -> None:
        Checks.arrive_on(self, access, mbarrier, count)
        if access.op.code == Code.MBARRIER_ARRIVE_AFTER_COPIES:
            self._close_batch(access.warp, access.lanes)
        self._note(access.warp.index, access.op, access.lanes, mbarrier)

    @cfunc
    def observe(self, access: Access, mbarrier: Mbarrier) -> None:
        Checks.observe(self, access, mbarrier)
        self._note(access.warp.index, access.op, access.lanes, mbarrier)

    @cfunc
    def exit(self, warp: Warp, lanes: u32) -> None:
        Checks.exit(self, warp, lanes)
        if self.number == self._cluster:
            self._exited[warp.index] |= lanes
