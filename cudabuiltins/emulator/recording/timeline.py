"""Records the copies, products, waits and barriers around a fault, for one warp of each role."""

from collections import deque
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cudabuiltins.emulator.attempt import Probes
from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.causes.places import shared_place
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.execution import Execution
from cudabuiltins.emulator.native.loading import Checks, Inquiry, Mbarrier
from cudabuiltins.emulator.operations import PART_SHIFT, Code, Op
from cudabuiltins.emulator.recording.roles import one_of_each_role
from cudabuiltins.emulator.recording.stages import StageMap
from cudabuiltins.emulator.recording.words import Words, has_met, verb_of
from cudabuiltins.emulator.stops import Enough
from cudabuiltins.model.results import Event

#: How many events are kept on each side of a fault, or with none from the start.
MOST_EVENTS = 2500
_MOST_ROLES = 4


def timeline_of(execution: Execution, fault: Fault | None) -> tuple[Event, ...]:
    """Run a cluster again, first to tell its warps' roles and then to follow them."""
    linked = execution.linked
    cluster, warp = (fault.cluster, fault.thread >> 5) if fault else (0, 0)
    with execution.results_kept():
        recorder = _Recorder(linked, fault, sorted(one_of_each_role(execution, cluster, warp)[:_MOST_ROLES]))
        probes = Probes(cluster, recorder)
        execution.rerun(linked, probes, range(linked.clusters), execution.effort.max_instructions)
    return recorder.events(Sites(linked.kernel))


@dataclass(eq=False)
class _Stage:
    #: The first byte that it has in each variable.
    starts: dict[str, int] = field(default_factory=dict)
    mbarrier: str = ""
    #: A watched thread's last copy to it, or if they make none any thread's.
    copy: Any = None
    is_own: bool = False

    @property
    def name(self) -> str:
        places = ", ".join(f"{variable}+{start}" for variable, start in self.starts.items())
        return f"{places}, on {self.mbarrier}" if self.mbarrier else places


class _Moment(NamedTuple):
    thread: int
    instruction: int
    what: str
    stage: int | None
    #: That of each stage that there was.
    states: list[str]
    is_fault: bool


class _Recorder:
    needs_stages = True

    def __init__(self, linked: Linked, fault: Fault | None, warps: list[int]) -> None:
        self._linked, self._fault, self._rank = linked, fault, warps[0] >> 5
        self._words = Words(linked, self._rank)
        self.warps: Container[int] = warps
        self.thread = fault.thread if fault else None
        self.reset()

    def reset(self) -> None:
        self._moments: deque[_Moment] = deque(maxlen=2 * MOST_EVENTS)
        #: How many more to record, once that is known.
        self._left = None if self._fault else MOST_EVENTS
        self._map = StageMap()
        self._stages: dict[int, _Stage] = {}

    def note_copy(
        self, stamp: dict[str, int], batch: object, offsets: set[int], size: int, mbarrier: Mbarrier | None
    ) -> None:
        if min(offsets) >> PART_SHIFT != self._rank:
            return
        stage = self._stages.setdefault(self._map.add(batch, offsets, size), _Stage())
        variable, start, _ = shared_place(self._linked, min(offsets))
        stage.starts[variable] = min(start, stage.starts.get(variable, start))
        stage.copy = stage.copy if stage.is_own and not mbarrier else stamp
        stage.mbarrier = self._words.place(mbarrier.offset) if mbarrier else stage.mbarrier

    def note(self, checks: Checks, thread: int, op_number: int, mbarrier: Mbarrier | None) -> None:
        op = self._linked.program.ops[op_number]
        if what := self._words.step(op, mbarrier):
            self._add(checks, thread, op, what)

    def note_access(self, checks: Checks, thread: int, stamp: dict[str, int], offset: int) -> None:
        op, stage = self._linked.program.ops[stamp["op"]], self._map.at(offset)
        verb = verb_of(op, stamp)
        if stage is None:
            self._add(checks, thread, op, f"{verb} {self._words.place(offset)}")
            return
        if verb.startswith("copy") and op.code != Code.TENSOR_COPY:
            self._stages[stage].copy, self._stages[stage].is_own = stamp, True
        self._add(checks, thread, op, f"{verb} stage {stage}", stage)

    def _add(self, checks: Checks, thread: int, op: Op, what: str, stage: int | None = None) -> None:
        if self._left == 0:
            raise Enough
        inquiry = Inquiry(checks)
        is_fault = self._left is None and self._is_fault(inquiry, thread, op)
        if is_fault:
            self._left = MOST_EVENTS
        elif self._left:
            self._left -= 1
        last = self._moments[-1] if self._moments else None
        if last and (last.thread, last.what) == (thread, what) and what.startswith(("read", "MMA on")):
            states = last.states
        else:
            states = [self._state(inquiry, thread, each.copy) for each in self._stages.values()]
        self._moments.append(_Moment(thread, op.instruction, what, stage, states, is_fault))

    def _is_fault(self, inquiry: Inquiry, thread: int, op: Op) -> bool:
        fault = self._fault
        if not fault or (thread, op.instruction) != (fault.thread, fault.instruction):
            return False
        return has_met(self._linked, inquiry, fault)

    def _state(self, inquiry: Inquiry, thread: int, copy: Any) -> str:
        if inquiry.knows(thread, copy):
            return "shared" if inquiry.count_knowing(copy, self._rank) == self._linked.threads else "complete"
        return "in flight" if inquiry.mbarrier_of(copy) or inquiry.group_of(copy) else "uncommitted"

    def events(self, sites: Sites) -> tuple[Event, ...]:
        moments, fault = list(self._moments), self._fault
        if fault and self._left is None:  # The fault stopped the thread, or its instruction is no event.
            states = moments[-1].states if moments else []
            moments.append(_Moment(fault.thread, fault.instruction, "the fault", None, states, True))
        names, kernels_file = [stage.name for stage in self._stages.values()], sites.origins[0].span.file
        return tuple(
            Event(
                each.thread & 1023,
                (line := sites.line_of(each.instruction)).line,
                each.what,
                tuple(zip(names, each.states, strict=False)),
                fault.diagnosis.rule if fault and each.is_fault else None,
                each.stage,
                None if line.file == kernels_file else line.file,
            )
            for each in moments
        )
