"""Records one thread's copies, groups, waits and barriers around a fault, with the state of each stage.

A **stage** is what the block's threads copy in one group, or in one phase of an mbarrier. A later group that
goes to the same bytes is the same stage.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.causes.places import nearest
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.native.loading import Checks, Inquiry
from cudabuiltins.emulator.operations import IS_COPY, WRITES, Code, Op
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.model.results import Event

#: How many events are kept on each side of a fault, or with none from the start.
MOST_EVENTS = 2500
_GRANULE = 16
_WORDS: dict[int, str] = {
    Code.PROXY_FENCE: "proxy fence",
    Code.WARP_BARRIER: "warp barrier",
    Code.BLOCK_BARRIER: "barrier",
    Code.MBARRIER_ARRIVE: "arrive on mbarrier",
    Code.MBARRIER_ARRIVE_AFTER_COPIES: "arrive on mbarrier",
}


@dataclass(eq=False)
class _Stage:
    #: The first byte that it has in each variable.
    starts: dict[str, int] = field(default_factory=dict)
    #: The watched thread's last copy to it, or if that makes none any thread's.
    copy: Any = None
    is_own: bool = False

    @property
    def name(self) -> str:
        return ", ".join(f"{variable}+{start}" for variable, start in self.starts.items())


class _Moment(NamedTuple):
    instruction: int
    what: str
    stage: _Stage | None
    states: dict[_Stage, str]
    is_fault: bool


class Recorder:
    needs_stages = True

    def __init__(self, linked: Linked, fault: Fault | None) -> None:
        self._linked, self._fault, self.thread = linked, fault, fault.thread if fault else 0
        self.reset()

    def reset(self) -> None:
        self._moments: deque[_Moment] = deque(maxlen=2 * MOST_EVENTS)
        #: How many more to record, once that is known.
        self._left = None if self._fault else MOST_EVENTS
        self._stages: list[_Stage] = []
        self._by_batch: dict[object, _Stage] = {}
        self._by_granule: dict[int, _Stage] = {}

    def note_copy(self, stamp: dict[str, int], batch: object, offsets: list[int], size: int) -> None:
        known = self._by_granule.get(offsets[0] // _GRANULE) or self._by_batch.get(batch)
        stage = self._by_batch[batch] = known or self._new_stage()
        extent = nearest(self._linked.extents, offsets[0])
        start = min(offsets) - extent.start
        stage.starts[extent.name] = min(start, stage.starts.get(extent.name, start))
        stage.copy = stage.copy if stage.is_own else stamp
        for offset in set(offsets):
            self._by_granule.update(
                dict.fromkeys(range(offset // _GRANULE, -(-(offset + size) // _GRANULE)), stage)
            )

    def _new_stage(self) -> _Stage:
        self._stages.append(_Stage())
        return self._stages[-1]

    def note(self, checks: Checks, op_number: int, phases: int) -> None:
        op = self._linked.program.ops[op_number]
        instruction = self._linked.program.code[op.instruction].instruction
        if op.code == Code.MBARRIER_WAIT:
            self._add(checks, op, f"wait on mbarrier (phases complete: {phases})")
        elif op.code in _WORDS:
            self._add(checks, op, _WORDS[op.code])
        elif op.code == Code.WAIT or "wait" not in instruction.opcode:  # `wait_all` commits first.
            name = instruction.opcode.removeprefix("cp.async.")
            self._add(checks, op, f"{name} {op.size}" if instruction.operands else name)

    def note_access(self, checks: Checks, stamp: dict[str, int], offset: int) -> None:
        extent, stage = nearest(self._linked.extents, offset), self._by_granule.get(offset // _GRANULE)
        verb = "write" if stamp["flags"] & WRITES else "read"
        if stage and stamp["flags"] & IS_COPY:
            stage.copy, stage.is_own = stamp, True
            verb = "copy to" if verb == "write" else "copy from"
        what = verb if stage else f"{verb} {extent.name}+{offset - extent.start}"
        self._add(checks, self._linked.program.ops[stamp["op"]], what, stage)

    def _add(self, checks: Checks, op: Op, what: str, stage: _Stage | None = None) -> None:
        if self._left == 0:
            raise Unsupported("the timeline is complete")
        inquiry, fault = Inquiry(checks), self._fault
        is_fault = bool(
            fault
            and self._left is None
            and op.instruction == fault.instruction
            and self._has_met(inquiry, fault)
        )
        self._left = MOST_EVENTS if is_fault else self._left and self._left - 1
        is_same = what == "read" and not is_fault and bool(self._moments) and self._moments[-1].what == what
        states = (
            self._moments[-1].states
            if is_same
            else {each: self._state(inquiry, each.copy) for each in self._stages}
        )
        self._moments.append(_Moment(op.instruction, what, stage, states, is_fault))

    def _has_met(self, inquiry: Inquiry, fault: Fault) -> bool:
        origins = self._linked.kernel.origins
        chain = origins[fault.instruction].chain
        return any(origins[each.instruction].chain == chain for each in inquiry.faults_of(self.thread))

    def _state(self, inquiry: Inquiry, copy: Any) -> str:
        if inquiry.knows(self.thread, copy):
            return "shared" if inquiry.count_knowing(copy) == self._linked.threads else "complete"
        return "in flight" if inquiry.mbarrier_of(copy) or inquiry.group_of(copy) else "uncommitted"

    def events(self, sites: Sites) -> tuple[Event, ...]:
        moments, fault = list(self._moments), self._fault
        if fault and self._left is None:  # The fault stopped the thread before its instruction was recorded.
            moments.append(
                _Moment(fault.instruction, "stops here", None, moments[-1].states if moments else {}, True)
            )
        numbers = {stage: number for number, stage in enumerate(self._stages)}
        names = {stage: stage.name for stage in self._stages}
        return tuple(
            Event(
                self.thread,
                sites.line_of(each.instruction).line,
                f"{each.what} stage {numbers[each.stage]}" if each.stage else each.what,
                tuple((names[stage], state) for stage, state in each.states.items()),
                fault.diagnosis.rule if fault and each.is_fault else None,
            )
            for each in moments
        )
