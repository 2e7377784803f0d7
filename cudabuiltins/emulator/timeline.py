"""Records the copies, products, waits and barriers around a fault, for one warp of each role.

A **stage** is what a block's threads copy in one group, or in one phase of an mbarrier. A later copy that
goes to the same bytes is to the same stage.
"""

from collections import deque
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cudabuiltins.emulator.attempt import Probes
from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.causes.places import TENSOR_MEMORY, shared_place
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.execution import Execution
from cudabuiltins.emulator.native.loading import Checks, Grid, Inquiry, Mbarrier
from cudabuiltins.emulator.operations import IS_COPY, PART_SHIFT, WRITES, Code, Flag, Op
from cudabuiltins.emulator.stops import Enough
from cudabuiltins.model.results import Event

#: How many events are kept on each side of a fault, or with none from the start.
MOST_EVENTS = 2500
_MOST_ROLES, _GRANULE = 4, 16
_WORDS: dict[int, str] = {
    Code.PROXY_FENCE: "proxy fence",
    Code.WARP_BARRIER: "warp barrier",
    Code.BLOCK_BARRIER: "barrier",
    Code.CLUSTER_WAIT: "cluster barrier",
    Code.TENSOR_WAIT: "wait for tensor memory",
}
_PRODUCTS = (Code.GROUP_MULTIPLY, Code.TENSOR_MULTIPLY)


def timeline_of(execution: Execution, fault: Fault | None) -> tuple[Event, ...]:
    """Run a cluster again, first to tell its warps' roles and then to follow them."""
    linked, cluster, limit = (
        execution.linked,
        fault.cluster if fault else 0,
        execution.effort.max_instructions,
    )
    with execution.results_kept():
        grid = execution.rerun(
            linked, Probes(), range(cluster, linked.end_of_run(cluster + 1)), limit
        ).attempt.grid
        recorder = _Recorder(
            linked, fault, _one_of_each_role(linked, grid, fault.thread >> 5 if fault else 0)
        )
        execution.rerun(linked, Probes(cluster, recorder), range(linked.clusters), limit)
    return recorder.events(Sites(linked.kernel))


def _one_of_each_role(linked: Linked, grid: Grid, first: int) -> list[int]:
    """Warps have one role if they come to the same asynchronous operations.

    They are of the block of `first`.
    """
    ops, warps = linked.program.ops, range(first & ~31, (first & ~31) + -(-linked.threads // 32))
    visitors = [grid.visitors_at(op) for op in linked.kernel.counted if ops[op].code not in _WORDS]
    roles: dict[tuple[int, ...], int] = {}
    for warp in (first, *warps):
        role = tuple(each >> (warp & 31) & 1 for each in visitors)
        if any(role) or warp == first:
            roles.setdefault(role, warp)
    return sorted(list(roles.values())[:_MOST_ROLES])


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
    stage: _Stage | None
    states: dict[_Stage, str]
    is_fault: bool


class _Recorder:
    needs_stages = True

    def __init__(self, linked: Linked, fault: Fault | None, warps: list[int]) -> None:
        self._linked, self._fault, self._rank = linked, fault, warps[0] >> 5
        self.warps: Container[int] = warps
        self.thread = fault.thread if fault else None
        self.reset()

    def reset(self) -> None:
        self._moments: deque[_Moment] = deque(maxlen=2 * MOST_EVENTS)
        #: How many more to record, once that is known.
        self._left = None if self._fault else MOST_EVENTS
        self._stages: list[_Stage] = []
        self._by_batch: dict[object, _Stage] = {}
        self._by_granule: dict[int, _Stage] = {}

    def _named(self, offset: int) -> str:
        place, rank = shared_place(self._linked, offset), offset >> PART_SHIFT
        name = TENSOR_MEMORY if place.variable == TENSOR_MEMORY else f"{place.variable}+{place.distance}"
        return name if rank == self._rank else f"{name} of rank {rank}"

    def note_copy(
        self, stamp: dict[str, int], batch: object, offsets: set[int], size: int, mbarrier: Mbarrier | None
    ) -> None:
        first = min(offsets)
        if first >> PART_SHIFT != self._rank:
            return
        known = self._by_granule.get(first // _GRANULE) or self._by_batch.get(batch)
        stage = self._by_batch[batch] = known or self._new_stage()
        variable, start, _ = shared_place(self._linked, first)
        stage.starts[variable] = min(start, stage.starts.get(variable, start))
        stage.copy = stage.copy if stage.is_own and not mbarrier else stamp
        stage.mbarrier = self._named(mbarrier.offset) if mbarrier else stage.mbarrier
        for offset in offsets:
            self._by_granule.update(
                dict.fromkeys(range(offset // _GRANULE, -(-(offset + size) // _GRANULE)), stage)
            )

    def _new_stage(self) -> _Stage:
        self._stages.append(_Stage())
        return self._stages[-1]

    def note(self, checks: Checks, thread: int, op_number: int, mbarrier: Mbarrier | None) -> None:
        op = self._linked.program.ops[op_number]
        opcode = self._linked.program.code[op.instruction].instruction.opcode
        name = opcode.removeprefix("cp.async.").removesuffix(".sync.aligned")
        if mbarrier:
            self._add(checks, thread, op, self._signal(op, mbarrier))
        elif op.code in _WORDS:
            self._add(checks, thread, op, _WORDS[op.code])
        elif name == "wait_all" and op.code == Code.WAIT:  # It commits first.
            self._add(checks, thread, op, name)
        elif name != "wait_all":
            self._add(checks, thread, op, f"{name} {op.size}" if op.code == Code.WAIT else name)

    def _signal(self, op: Op, mbarrier: Mbarrier) -> str:
        name = self._named(mbarrier.offset)
        if op.code == Code.MBARRIER_WAIT:
            return (
                f"wait on {name}, phase {mbarrier.phase - 1}" if mbarrier.phase else f"pass the fresh {name}"
            )
        if op.flags & Flag.EXPECT_BYTES:
            return f"expect {mbarrier.announced} on {name}, phase {mbarrier.phase}"
        return f"{'commit to' if op.flags & Flag.PRODUCTS else 'arrive on'} {name}, phase {mbarrier.phase}"

    def note_access(self, checks: Checks, thread: int, stamp: dict[str, int], offset: int) -> None:
        op, stage = self._linked.program.ops[stamp["op"]], self._by_granule.get(offset // _GRANULE)
        verb = "write" if stamp["flags"] & WRITES else "read"
        if op.code in _PRODUCTS:
            verb = "MMA into" if verb == "write" else "MMA on"
        elif stamp["flags"] & IS_COPY and op.code not in (Code.TENSOR_LOAD, Code.TENSOR_STORE):
            verb = "copy to" if verb == "write" else "copy from"
            if stage and op.code != Code.TENSOR_COPY:
                stage.copy, stage.is_own = stamp, True
        self._add(checks, thread, op, verb if stage else f"{verb} {self._named(offset)}", stage)

    def _add(self, checks: Checks, thread: int, op: Op, what: str, stage: _Stage | None = None) -> None:
        if self._left == 0:
            raise Enough
        inquiry = Inquiry(checks)
        is_fault = self._left is None and self._is_fault(inquiry, thread, op)
        if is_fault:
            self._left = MOST_EVENTS
        elif self._left:
            self._left -= 1
        last = self._moments[-1] if self._moments else None
        if last and (last.thread, last.what) == (thread, what) and what in ("read", "MMA on"):
            states = last.states
        else:
            states = {each: self._state(inquiry, thread, each.copy) for each in self._stages}
        self._moments.append(_Moment(thread, op.instruction, what, stage, states, is_fault))

    def _is_fault(self, inquiry: Inquiry, thread: int, op: Op) -> bool:
        if not self._fault or (thread, op.instruction) != (self.thread, self._fault.instruction):
            return False
        origins = self._linked.kernel.origins
        return any(
            origins[each.instruction].chain == origins[op.instruction].chain
            for each in inquiry.faults_of(thread)
        )

    def _state(self, inquiry: Inquiry, thread: int, copy: Any) -> str:
        if inquiry.knows(thread, copy):
            return "shared" if inquiry.count_knowing(copy, self._rank) == self._linked.threads else "complete"
        return "in flight" if inquiry.mbarrier_of(copy) or inquiry.group_of(copy) else "uncommitted"

    def events(self, sites: Sites) -> tuple[Event, ...]:
        moments, fault = list(self._moments), self._fault
        if fault and self._left is None:  # The fault stopped the thread, or its instruction is no event.
            moments.append(
                _Moment(
                    fault.thread,
                    fault.instruction,
                    "the fault",
                    None,
                    moments[-1].states if moments else {},
                    True,
                )
            )
        numbers = {stage: number for number, stage in enumerate(self._stages)}
        names, kernels_file = {stage: stage.name for stage in self._stages}, sites.origins[0].span.file
        return tuple(
            Event(
                each.thread & 1023,
                (line := sites.line_of(each.instruction)).line,
                f"{each.what} stage {numbers[each.stage]}" if each.stage else each.what,
                tuple((names[stage], state) for stage, state in each.states.items()),
                fault.diagnosis.rule if fault and each.is_fault else None,
                numbers[each.stage] if each.stage else None,
                None if line.file == kernels_file else line.file,
            )
            for each in moments
        )
