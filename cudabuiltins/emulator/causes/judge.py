"""What a cluster's checks call when they find something."""

from typing import Any
from weakref import ref

from cudabuiltins.emulator.causes.conflicts import Access, Conflict
from cudabuiltins.emulator.causes.deadlocks import story_of
from cudabuiltins.emulator.causes.faults import Counts, Fault, Faults
from cudabuiltins.emulator.causes.hopper_misuses import HopperMisuses
from cudabuiltins.emulator.causes.places import TENSOR_MEMORY, place_in, shared_place
from cudabuiltins.emulator.causes.redundant_stores import is_redundant
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Checks, Cluster, Inquiry, Mbarrier, Region
from cudabuiltins.emulator.operations import Code, Space
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime import unwritten_read
from cudabuiltins.rules.runtime.in_flight_at_exit import in_flight_at_exit


class Judge:
    def __init__(self, linked: Linked, faults: Faults, cluster: Cluster) -> None:
        self._linked, self._faults, self._ops = linked, faults, linked.program.ops
        self._reference = ref(cluster)  # Its checks hold this judge.

    @property
    def _cluster(self) -> Cluster:
        cluster = self._reference()
        assert cluster
        return cluster

    @property
    def _checks(self) -> Checks:
        assert isinstance(self._cluster.listener, Checks)
        return self._cluster.listener

    def _add(self, diagnosis: Diagnosis, instruction: int, thread: int, **facts: Any) -> Fault:
        moment = self._cluster.issued_earlier + self._cluster.issued
        return self._faults.add(Fault(diagnosis, instruction, thread, self._checks.number, moment, **facts))

    def conflict(
        self, new: dict[str, int], old: dict[str, int], region: Region, offset: int, is_ordered: bool
    ) -> Fault:
        """Two accesses are not ordered, or are so only within their own proxies."""
        later, earlier = Access.of(new, self._ops), Access.of(old, self._ops)
        place = place_in(self._linked, region, offset)
        conflict = Conflict(later, earlier, place, Inquiry(self._checks), self._linked)
        diagnosis = conflict.unfenced(region.space == Space.SHARED) if is_ordered else conflict.unordered()
        is_within_warp = earlier.thread >> 5 == later.thread >> 5
        if new["op"] == old["op"] and is_redundant(self._linked.program, new["op"], is_within_warp):
            return Fault(diagnosis, later.op.instruction, later.thread, 0)  # It is counted, and never shown.
        race = None if is_ordered else conflict.race()
        facts = {"variable": place.variable, "last_wait": conflict.last_wait()}
        return self._add(diagnosis, later.op.instruction, later.thread, race=race, **facts)

    def unwritten(self, instruction: int, thread: int, offset: int) -> Fault:
        place = shared_place(self._linked, offset)
        said = (
            unwritten_read.in_tensor_memory
            if place.variable == TENSOR_MEMORY
            else unwritten_read.unwritten_read
        )
        return self._add(said(place.words), instruction, thread, variable=place.variable)

    def in_flight(self, stamp: dict[str, int]) -> Fault:
        copy = Access.of(stamp, self._ops)
        said = in_flight_at_exit(
            is_harmful=copy.op.code == Code.BULK_STORE and not self._is_left_by_cutlass(stamp)
        )
        if Code.GROUP_MULTIPLY <= copy.op.code <= Code.TENSOR_MULTIPLY:  # It is counted, and never shown.
            return Fault(said, copy.op.instruction, copy.thread, 0)
        return self._add(said, copy.op.instruction, copy.thread)

    def _is_left_by_cutlass(self, store: Any) -> bool:
        """Its epilogue for Blackwell commits its last stores, and exits."""
        if not self._linked.kernel.is_built_on_cute:
            return False
        is_committed = Inquiry(self._checks).group_of(store) > 0
        return is_committed and any(op.code == Code.TENSOR_MULTIPLY for op in self._ops)

    def misuse(self, kind: int, instruction: int, thread: int, facts: tuple[Any, ...]) -> Fault:
        diagnosis = HopperMisuses(self._linked, self._cluster, instruction, thread).diagnosis(kind, facts)
        mbarrier = next((each for each in facts if isinstance(each, Mbarrier)), None)
        return self._add(diagnosis, instruction, thread, counts=self._counts_of(mbarrier))

    def deadlock(self, unstarted: int) -> None:
        story = story_of(self._linked, self._cluster, Inquiry(self._checks), unstarted)
        fault = self._add(
            story.diagnosis, story.instruction, story.threads[0], counts=self._counts_of(story.mbarrier, True)
        )
        fault.count += len(story.threads)

    def _counts_of(self, mbarrier: Mbarrier | None, is_deadlock: bool = False) -> Counts | None:
        if mbarrier is None:
            return None
        names = {
            each: shared_place(self._linked, each.offset).variable
            for each in self._cluster.mbarriers.values()
        }
        watched = {name for each, name in names.items() if each.waited_at != each.made_at or each is mbarrier}
        others = set(names.values()) - watched
        unwatched = others.pop() if len(others) == 1 else None
        return Counts(mbarrier.made_at, mbarrier.expected, mbarrier.pending, is_deadlock, unwatched)
