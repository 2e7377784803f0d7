"""What a block's checks call when they find something."""

from typing import Any
from weakref import ref

from cudabuiltins.emulator.causes.conflicts import Access, Conflict
from cudabuiltins.emulator.causes.deadlocks import story_of
from cudabuiltins.emulator.causes.faults import Counts, Fault, Faults
from cudabuiltins.emulator.causes.misuses import Misuses
from cudabuiltins.emulator.causes.places import byte_of, described, nearest
from cudabuiltins.emulator.causes.redundant_stores import is_redundant
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Block, Checks, Inquiry, Mbarrier, Region
from cudabuiltins.emulator.operations import Space
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime.in_flight_at_exit import in_flight_at_exit
from cudabuiltins.rules.runtime.unwritten_read import unwritten_read


class Judge:
    def __init__(self, linked: Linked, faults: Faults, block: Block) -> None:
        self._linked, self._faults, self._ops = linked, faults, linked.program.ops
        self._reference = ref(block)  # Its checks hold this judge.

    @property
    def _block(self) -> Block:
        block = self._reference()
        assert block
        return block

    @property
    def _checks(self) -> Checks:
        assert isinstance(self._block.listener, Checks)
        return self._block.listener

    def _add(self, diagnosis: Diagnosis, instruction: int, thread: int, **facts: Any) -> Fault:
        moment = self._block.issued_earlier + self._block.issued
        return self._faults.add(Fault(diagnosis, instruction, thread, self._checks.number, moment, **facts))

    def conflict(
        self, new: dict[str, int], old: dict[str, int], region: Region, offset: int, is_ordered: bool
    ) -> Fault:
        """Two accesses are not ordered, or are so only within their own proxies."""
        later, earlier = Access.of(new, self._ops), Access.of(old, self._ops)
        conflict = Conflict(
            later, earlier, described(self._linked, region, offset), Inquiry(self._checks), self._ops
        )
        diagnosis = conflict.unfenced(region.space == Space.SHARED) if is_ordered else conflict.unordered()
        is_within_warp = earlier.thread >> 5 == later.thread >> 5
        if new["op"] == old["op"] and is_redundant(self._linked.program, new["op"], is_within_warp):
            return Fault(diagnosis, later.op.instruction, later.thread, 0)  # It is counted, and never shown.
        race = None if is_ordered else conflict.race()
        facts = {
            "variable": nearest(self._linked.extents_in(region), offset).name,
            "last_wait": conflict.last_wait(),
        }
        return self._add(diagnosis, later.op.instruction, later.thread, race=race, **facts)

    def unwritten(self, instruction: int, thread: int, offset: int) -> Fault:
        extent = nearest(self._linked.extents, offset)
        return self._add(unwritten_read(byte_of(extent, offset)), instruction, thread, variable=extent.name)

    def in_flight(self, stamp: dict[str, int]) -> Fault:
        copy = Access.of(stamp, self._ops)
        return self._add(in_flight_at_exit(reads_shared=not copy.writes), copy.op.instruction, copy.thread)

    def misuse(self, kind: int, instruction: int, thread: int, facts: tuple[Any, ...]) -> Fault:
        diagnosis = Misuses(self._linked, self._block, instruction, thread).diagnosis(kind, facts)
        mbarrier = next((each for each in facts if isinstance(each, Mbarrier)), None)
        return self._add(diagnosis, instruction, thread, counts=self._counts_of(mbarrier))

    def deadlock(self, unstarted: int) -> None:
        story = story_of(self._linked, self._block, Inquiry(self._checks), unstarted)
        fault = self._add(
            story.diagnosis, story.instruction, story.threads[0], counts=self._counts_of(story.mbarrier, True)
        )
        fault.count += len(story.threads)

    def _counts_of(self, mbarrier: Mbarrier | None, is_deadlock: bool = False) -> Counts | None:
        if mbarrier is None:
            return None
        names = {
            each: nearest(self._linked.extents, each.offset).name for each in self._block.mbarriers.values()
        }
        watched = {name for each, name in names.items() if each.waited_at != each.made_at or each is mbarrier}
        others = set(names.values()) - watched
        unwatched = others.pop() if len(others) == 1 else None
        return Counts(mbarrier.made_at, mbarrier.expected, mbarrier.pending, is_deadlock, unwatched)
