"""The listener that also tells a recorder what one thread does."""

from typing import Any

from cudabuiltins.emulator.checks.listening import Checks
from cudabuiltins.emulator.core.bits import bit
from cudabuiltins.emulator.core.c import (
    array,
    bint,
    cast,
    cclass,
    cfunc,
    final,
    first_lane,
    i32,
    i64,
    pointer,
    ref,
    u32,
)
from cudabuiltins.emulator.core.state import Access, Mbarrier, Warp
from cudabuiltins.emulator.operations import Code, Op, Space


@final
@cclass
class Recording(Checks):
    _recorder: Any
    _block: i64
    _warp: i32
    _lane: i32
    #: How often each thread has closed a batch of copies.
    _batches = array(u32, 1024)

    def watch(self, recorder: Any, block: i64, thread: i32) -> None:
        self._recorder = recorder
        self._block = block
        self._warp = thread >> 5
        self._lane = thread & 31

    @cfunc
    def _concerns(self, warp: Warp, lanes: u32) -> bint:
        return self.number == self._block and warp.number == self._warp and lanes >> self._lane & 1

    @cfunc
    def _note(self, warp: Warp, op: ref[Op], lanes: u32, phase: i64) -> None:
        if self._concerns(warp, lanes):
            self._recorder.note(self, cast(pointer[Op], op) - self.grid.ops, phase)

    @cfunc
    def _note_access(self, access: Access, writes: bint) -> None:
        if self._concerns(access.warp, access.lanes) and access.region.space == Space.SHARED:
            stamp = self.stamp_of(access, writes)
            stamp.lanes = bit(self._lane)
            self._recorder.note_access(self, stamp, access.offsets[self._lane])

    @cfunc
    def _note_copy(self, access: Access, writes: bint) -> None:
        """Every thread's copies make up the stages."""
        if (
            self.number != self._block
            or access.region.space != Space.SHARED
            or not self._recorder.needs_stages
        ):
            return
        lane = first_lane(access.lanes)
        batch = (access.op.code, self._batches[32 * access.warp.number + lane], 0)
        if access.op.code == Code.BULK_LOAD:
            batch = (access.op.code, access.mbarrier.phase, access.mbarrier.offset)
        stamp = self.stamp_of(access, writes)
        stamp.lanes = bit(lane)
        self._recorder.note_copy(stamp, batch, [access.offsets[each] for each in range(32)], access.size)

    @cfunc
    def _close_batch(self, warp: Warp, lanes: u32) -> None:
        for lane in range(32 if self.number == self._block else 0):
            self._batches[32 * warp.number + lane] += lanes >> lane & 1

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
    def commit(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        Checks.commit(self, warp, op, lanes)
        self._close_batch(warp, lanes)
        self._note(warp, op, lanes, 0)

    @cfunc
    def wait(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        Checks.wait(self, warp, op, lanes)
        self._note(warp, op, lanes, 0)

    @cfunc
    def fence(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        Checks.fence(self, warp, op, lanes)
        if op.code == Code.PROXY_FENCE:
            self._note(warp, op, lanes, 0)

    @cfunc
    def synchronise(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        Checks.synchronise(self, warp, op, lanes)
        self._note(warp, op, lanes, 0)

    @cfunc
    def dismiss(self, number: i64, op: ref[Op], waiting: u32, is_whole: bint) -> None:
        Checks.dismiss(self, number, op, waiting, is_whole)
        if self.number == self._block and waiting >> self._warp & 1:
            self._recorder.note(self, cast(pointer[Op], op) - self.grid.ops, 0)

    @cfunc
    def arrive_on(self, access: Access, mbarrier: Mbarrier, count: i64) -> None:
        Checks.arrive_on(self, access, mbarrier, count)
        if access.op.code == Code.MBARRIER_ARRIVE_AFTER_COPIES:
            self._close_batch(access.warp, access.lanes)
        self._note(access.warp, access.op, access.lanes, 0)

    @cfunc
    def observe(self, access: Access, mbarrier: Mbarrier) -> None:
        Checks.observe(self, access, mbarrier)
        self._note(access.warp, access.op, access.lanes, mbarrier.phase)
