"""Runs the block that showed a fault again, with edits."""

from collections.abc import Container, Sequence
from functools import cached_property

from cudabuiltins.emulator.attempt import Probes
from cudabuiltins.emulator.causes.faults import Fault, Key
from cudabuiltins.emulator.decoded import COUNTED
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.diagnosis.edits import Edit, edited
from cudabuiltins.emulator.diagnosis.waste import Waste, waste_in
from cudabuiltins.emulator.execution import Execution, Rerun
from cudabuiltins.emulator.native.loading import Checks, Inquiry, Mbarrier
from cudabuiltins.emulator.operations import Code, Op

#: Any trial may issue this many instructions, and all together this many, or twice the launch's own.
_LEAST_LIMIT, _LEAST_BUDGET = 100_000, 2_000_000
#: Setting a trial up takes as long as this many instructions for each operation of the kernel.
_SETTING_UP = 12
_MOST_TRIALS, _LONGEST_TRACE, _LANES = 40, 200_000, 32


class Trace:
    """The copies, commits, waits, barriers and accesses to shared memory of one thread."""

    needs_stages = False
    warps: Container[int] = ()

    def __init__(self, ops: list[Op], thread: int) -> None:
        self._ops = ops
        self.thread: int | None = thread
        self.reset()

    def reset(self) -> None:
        self.ops: list[Op] = []
        #: How long it was when the thread first met each fault.
        self.lengths: dict[Fault, int] = {}

    def note(self, checks: Checks, thread: int, op_number: int, mbarrier: Mbarrier | None) -> None:
        if len(self.ops) < _LONGEST_TRACE:
            self.ops.append(self._ops[op_number])

    def note_access(self, checks: Checks, thread: int, stamp: dict[str, int], offset: int) -> None:
        for fault in Inquiry(checks).faults_of(thread, since=len(self.lengths)):
            self.lengths.setdefault(fault, len(self.ops))
        self.note(checks, thread, stamp["op"], None)

    def note_copy(self, *_: object) -> None:
        """It needs no stages."""


class Trial:
    def __init__(self, linked: Linked, rerun: Rerun, trace: Trace | None) -> None:
        self._linked, self._attempt, self.trace = linked, rerun.attempt, trace
        self.halt, self.is_cut = rerun.halt, rerun.is_cut
        self.faults: dict[Key, Fault] = rerun.attempt.faults.found

    @cached_property
    def waste(self) -> Waste | None:
        reads_unwritten = any(
            key.rule == "unwritten-read" and each.is_problem for key, each in self.faults.items()
        )
        return (
            None
            if self.halt
            else waste_in(self._linked, self._attempt.history.stages, self.is_cut or reads_unwritten)
        )

    @property
    def progress(self) -> int:
        """How many copies and arrivals were made."""
        ops = self._linked.program.ops
        counts = zip(self._linked.kernel.counted, self._attempt.actions(), strict=True)
        return sum(count for op, count in counts if COUNTED[ops[op].code] in ("copy", "arrival"))

    def uniform_place(self, instruction: int) -> int:
        """The nearest instruction, at or before this one, that all threads come to together."""
        ops = self._linked.program.ops
        for number in range(self._last_ops[instruction], -1, -1):
            if self._attempt.grid.is_uniform(number):
                is_passed = ops[number].code == Code.BLOCK_BARRIER and ops[number].instruction != instruction
                return instruction if is_passed else ops[number].instruction
        return instruction

    @cached_property
    def _last_ops(self) -> dict[int, int]:
        return {op.instruction: number for number, op in enumerate(self._linked.program.ops)}


class Trials:
    def __init__(self, execution: Execution, executed: int) -> None:
        self._execution = execution
        self._budget, self._count = max(_LEAST_BUDGET, 2 * executed // _LANES), 0

    @property
    def can_go_on(self) -> bool:
        return self._budget > 0 and self._count < _MOST_TRIALS

    def clusters_for(self, cluster: int) -> range:
        linked = self._execution.linked
        return (
            range(linked.clusters)
            if self._execution.clusters_wait
            else range(cluster, linked.end_of_run(cluster + 1))
        )

    def run(self, edits: Sequence[Edit], cluster: int, moment: int, thread: int | None = None) -> Trial:
        """It runs well past `moment`, and traces `thread` if one is given."""
        linked = self._execution.linked
        linked = linked.with_kernel(edited(linked.kernel, edits)) if edits else linked
        trace = None if thread is None else Trace(linked.program.ops, thread)
        limit = (
            self._execution.effort.max_instructions
            if self._execution.clusters_wait
            else max(2 * moment, _LEAST_LIMIT)
        )
        rerun = self._execution.rerun(linked, Probes(cluster, trace), self.clusters_for(cluster), limit)
        self._count += 1
        self._budget -= rerun.attempt.scheduler.executed // _LANES + _SETTING_UP * len(linked.program.ops)
        return Trial(linked, rerun, trace)
