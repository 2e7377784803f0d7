"""Names the cause of two accesses that nothing orders."""

from typing import Any, NamedTuple

from cudabuiltins.emulator.causes.faults import Race
from cudabuiltins.emulator.causes.places import TENSOR_MEMORY, Place
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Inquiry
from cudabuiltins.emulator.operations import IS_COPY, WRITES, Code, Flag, Op
from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime import (
    cluster_race,
    mbarrier_misuse,
    missing_proxy_fence,
    overlapping_copies,
    read_before_commit,
    read_before_wait,
    read_without_barrier,
    refill_under_mma,
    refill_while_read,
    shared_race,
    source_changed,
    tensor_memory_race,
    uninitialised_barrier,
    wait_too_lax,
    write_in_flight,
    wrong_parity,
)


class Access(NamedTuple):
    """One thread's part of a stamp."""

    stamp: Any
    op: Op
    thread: int
    cluster: int

    @classmethod
    def of(cls, stamp: dict[str, int], ops: list[Op]) -> "Access":
        lanes = stamp["lanes"] & -stamp["lanes"]
        thread = 32 * stamp["warp"] + lanes.bit_length() - 1
        return cls(stamp | {"lanes": lanes}, ops[stamp["op"]], thread, stamp["cluster"])

    @property
    def writes(self) -> bool:
        return bool(self.stamp["flags"] & WRITES)

    @property
    def is_copy(self) -> bool:
        return bool(self.stamp["flags"] & IS_COPY)

    @property
    def is_product(self) -> bool:
        """Whether the tensor cores make it."""
        return self.op.code in (Code.GROUP_MULTIPLY, Code.TENSOR_MULTIPLY, Code.TENSOR_COPY)

    @property
    def is_of_mbarrier(self) -> bool:
        return self.op.code >= Code.BULK_LOAD and not self.is_copy


class Conflict:
    def __init__(
        self, later: Access, earlier: Access, place: Place, inquiry: Inquiry, linked: Linked
    ) -> None:
        self._later = later
        self._earlier = earlier
        self._place, self._is_of_tensor_memory = place.words, place.variable == TENSOR_MEMORY
        self._inquiry = inquiry
        self._ops = linked.program.ops
        self._at = earlier.op.instruction
        self._is_remote = earlier.cluster != later.cluster
        self._is_of_peer = not self._is_remote and earlier.thread >> 10 != later.thread >> 10
        self._other = f"thread {earlier.thread & 1023}"
        if self._is_remote or self._is_of_peer:
            self._other = linked.launch.thread_name(earlier.cluster, earlier.thread)
        self._is_within_warp = not self._is_remote and earlier.thread >> 5 == later.thread >> 5

    def race(self) -> Race:
        earlier, later = self._earlier, self._later
        sides = (earlier.writes, later.writes, earlier.is_copy, later.is_copy)
        race = Race(self._at, earlier.thread, self._place, *sides, self._is_within_warp, self._is_of_peer)
        if Code.GROUP_MULTIPLY <= earlier.op.code <= Code.TENSOR_MULTIPLY:
            return race._replace(is_after_issue=not self._is_remote and self._knows_issue())
        if not earlier.is_copy:
            return race._replace(early_release=self._early_release())
        if self._is_remote or self._inquiry.mbarrier_of(earlier.stamp):
            return race
        group, wait = self._inquiry.group_of(earlier.stamp), self._inquiry.last_wait(earlier.stamp)
        return race._replace(
            needs_group=True,
            is_uncommitted=not group,
            newer_groups=self._inquiry.commits_of(earlier.stamp) - group if group else 0,
            wait=wait and self._ops[wait[0]].instruction,
            needed=wait[1] - group if wait and 0 < group <= wait[1] else None,
        )

    def _knows_issue(self) -> bool:
        """Whether the later access is ordered after the earlier's issue, and lacks only its completion."""
        stamp, warps = self._earlier.stamp, [self._earlier.thread >> 5]
        if self._earlier.op.code == Code.GROUP_MULTIPLY:
            stamp, warps = self._inquiry.as_issued(stamp), [warps[0] + at for at in range(4)]
        thread = self._later.thread
        is_own = thread >> 5 in warps
        return is_own or self._inquiry.has_seen(thread, warps[0], stamp["time"] + (len(warps) > 1))

    def _early_release(self) -> int | None:
        signal = None if self._is_remote else self._inquiry.signal_before(self._earlier.stamp)
        if signal is None or self._ops[signal[1]].code == Code.MBARRIER_WAIT:
            return None
        is_known = self._inquiry.has_seen(self._later.thread, self._earlier.thread >> 5, signal[0])
        return self._ops[signal[1]].instruction if is_known else None

    def last_wait(self) -> int | None:
        """That of the later access's warp, unless it has arrived on an mbarrier since."""
        signal = self._inquiry.signal_before(self._later.stamp | {"time": 2**32 - 1})
        op = self._ops[signal[1]] if signal else None
        return op.instruction if op and op.code == Code.MBARRIER_WAIT else None

    def unfenced(self, is_shared: bool) -> Diagnosis:
        earlier, later = self._earlier, self._later
        if not earlier.writes:
            return missing_proxy_fence.after_read(self._place, self._other, self._at)
        if later.is_product:
            is_of_wgmma = later.op.code == Code.GROUP_MULTIPLY
            return missing_proxy_fence.before_product(
                self._place, self._other, self._at, earlier.is_copy, is_of_wgmma
            )
        found = missing_proxy_fence.missing_proxy_fence(self._place, self._other, self._at, later.writes)
        # Libraries leave the fence out in the other cases, and no failure is known.
        is_certain = is_shared and not later.writes and not earlier.is_copy
        return found if is_certain else found._replace(severity=Severity.WARNING)

    def unordered(self) -> Diagnosis:
        earlier, later, place = self._earlier, self._later, self._place
        if self._is_of_tensor_memory:
            return self._in_tensor_memory()
        if earlier.is_product:
            kind = "wgmma" if earlier.op.code == Code.GROUP_MULTIPLY else "tcgen05"
            return refill_under_mma.refill_under_mma(place, self._at, kind, self._knows_issue())
        if self._is_of_peer and (between_blocks := self._between_blocks()):
            return between_blocks
        if later.is_product and not earlier.is_copy:
            return shared_race.before_product(place, self._other, self._at)
        return self._with_copies() if earlier.is_copy or later.is_copy else self._between_threads()

    def _in_tensor_memory(self) -> Diagnosis:
        earlier, later = self._earlier, self._later
        maker = {Code.TENSOR_LOAD: "ld", Code.TENSOR_STORE: "st"}.get(Code(earlier.op.code), "mma")
        if later.op.code == Code.DEALLOCATE:
            return tensor_memory_race.freed_in_use(self._place, self._at, maker)
        return tensor_memory_race.tensor_memory_race(
            self._place, self._at, maker, later.writes, self._knows_issue()
        )

    def _between_blocks(self) -> Diagnosis | None:
        earlier, later = self._earlier, self._later
        if earlier.op.code == Code.MBARRIER_INIT or (later.is_copy and later.writes):
            return None
        if earlier.writes and self._inquiry.knows_narrowly(later.thread, earlier.stamp):
            return cluster_race.narrow_scope(self._place, self._other, self._at)
        if earlier.is_copy and (
            earlier.op.code != Code.COPY or not self._inquiry.count_knowing(earlier.stamp)
        ):
            return None
        return cluster_race.cluster_race(self._place, self._other, self._at, earlier.writes, later.writes)

    def _with_copies(self) -> Diagnosis:
        earlier, later, place = self._earlier, self._later, self._place
        if earlier.is_copy and earlier.writes:
            if not later.writes:
                return self._early_read()
            if later.is_copy:
                return overlapping_copies.overlapping_copies(place, self._other, self._at)
            return write_in_flight.write_in_flight(place, self._at)
        if earlier.is_copy:
            return source_changed.source_changed(place, self._at)
        if later.writes:
            return refill_while_read.refill_while_read(place, self._other, self._at, earlier.writes)
        return source_changed.after_store(place, self._other, self._at, bool(later.op.flags & Flag.BULK))

    def _between_threads(self) -> Diagnosis:
        earlier, later = self._earlier, self._later
        if later.is_of_mbarrier and not later.writes and earlier.op.code == Code.MBARRIER_INIT:
            return uninitialised_barrier.unpublished(self._other, self._at)
        if earlier.is_of_mbarrier and not earlier.writes:
            found = mbarrier_misuse.ended_in_use(self._place, self._other, self._at)
        else:
            found = shared_race.shared_race(self._place, self._other, self._at, earlier.writes, later.writes)
        return shared_race.within_warp(found) if self._is_within_warp else found

    def _early_read(self) -> Diagnosis:
        """Why a copy is not complete for the thread that reads it."""
        if self._is_remote:
            return self._early_read_in_other_block()
        copy, place, inquiry = self._earlier, self._place, self._inquiry
        mbarrier, wait = inquiry.mbarrier_of(copy.stamp), inquiry.last_wait(copy.stamp)
        if mbarrier and (stale := inquiry.stale_wait(mbarrier, self._later.thread)) is not None:
            return wrong_parity.wrong_parity(place, self._at, stale)
        if inquiry.count_knowing(copy.stamp):
            waited = self._ops[wait[0]].instruction if wait else self._at
            return read_without_barrier.read_without_barrier(
                place, self._other, self._at, mbarrier.waited_at if mbarrier else waited
            )
        if mbarrier:
            return read_before_wait.before_phase(place, self._at)
        name = "cp.async" if copy.op.code == Code.COPY else "cp.async.bulk"
        if wait is None:
            return read_before_wait.read_before_wait(place, self._at, name)
        waiting, commits, group = self._ops[wait[0]], wait[1], inquiry.group_of(copy.stamp)
        if not 0 < group <= commits:
            return read_before_commit.read_before_commit(place, self._at, waiting.instruction, name)
        if commits - group >= waiting.size >= 0:
            return wait_too_lax.for_sources_only(place, self._at, waiting.instruction)
        return wait_too_lax.wait_too_lax(place, self._at, waiting.instruction, waiting.size, commits - group)

    def _early_read_in_other_block(self) -> Diagnosis:
        copy, reader = self._earlier, self._later.thread
        if self._inquiry.knows_reading(reader, copy.stamp):
            return wait_too_lax.for_sources_only(self._place, self._at, None)
        if self._inquiry.knows_issue(reader, copy.stamp):
            return read_before_wait.read_before_wait(self._place, self._at, "cp.async.bulk")
        return read_without_barrier.in_other_block(self._place, self._other, self._at)
