"""Records one thread's copies, groups, waits and barriers, with the state of each stage after each."""

from typing import Any, NamedTuple

from cudabuiltins.emulator.causes.places import nearest
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Checks, Inquiry
from cudabuiltins.emulator.operations import IS_COPY, WRITES, Code, Op
from cudabuiltins.model.results import Severity

MOST_EVENTS = 5000
_WORDS: dict[int, str] = {
    Code.PROXY_FENCE: "proxy fence",
    Code.WARP_BARRIER: "warp barrier",
    Code.BLOCK_BARRIER: "barrier",
    Code.MBARRIER_ARRIVE: "arrive on mbarrier",
    Code.MBARRIER_ARRIVE_AFTER_COPIES: "arrive on mbarrier",
}


class Moment(NamedTuple):
    instruction: int
    what: str
    stages: tuple[tuple[str, str], ...]


class Recorder:
    """A stage is a place that the thread copies to, or for a bulk store from."""

    def __init__(self, linked: Linked, block: int, thread: int) -> None:
        self._linked, self.block, self.thread = linked, block, thread
        self.reset()

    def reset(self) -> None:
        self.moments: list[Moment] = []
        #: The index of the first moment at which the thread had met a fault.
        self.first_fault: int | None = None
        self._stages: dict[str, Any] = {}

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
        extent = nearest(self._linked.extents, offset)
        place = f"{extent.name}+{offset - extent.start}"
        verb = "write" if stamp["flags"] & WRITES else "read"
        if stamp["flags"] & IS_COPY:
            self._stages[place], verb = stamp, "copy"
        self._add(checks, self._linked.program.ops[stamp["op"]], f"{verb} {place}")

    def _add(self, checks: Checks, op: Op, what: str) -> None:
        if len(self.moments) == MOST_EVENTS:
            return
        inquiry = Inquiry(checks)
        severities = {fault.diagnosis.severity for fault in inquiry.faults_of(self.thread)}
        if self.first_fault is None and severities - {Severity.NOTE}:
            self.first_fault = len(self.moments)
        stages = tuple((name, self._state(inquiry, copy)) for name, copy in self._stages.items())
        self.moments.append(Moment(op.instruction, what, stages))

    def _state(self, inquiry: Inquiry, copy: Any) -> str:
        if inquiry.knows(self.thread, copy):
            return "shared" if inquiry.count_knowing(copy) == self._linked.threads else "complete"
        return "in flight" if inquiry.mbarrier_of(copy) or inquiry.group_of(copy) else "uncommitted"
