"""A few words for each step that a warp takes."""

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.causes.places import TENSOR_MEMORY, shared_place
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Inquiry, Mbarrier
from cudabuiltins.emulator.operations import IS_COPY, PART_SHIFT, WRITES, Code, Flag, Op

SYNCHRONISATIONS: dict[int, str] = {
    Code.PROXY_FENCE: "proxy fence",
    Code.WARP_BARRIER: "warp barrier",
    Code.BLOCK_BARRIER: "barrier",
    Code.CLUSTER_WAIT: "cluster barrier",
    Code.TENSOR_WAIT: "wait for tensor memory",
}
PRODUCTS = (Code.GROUP_MULTIPLY, Code.TENSOR_MULTIPLY)


class Words:
    """As they are said within the block of one rank."""

    def __init__(self, linked: Linked, rank: int) -> None:
        self._linked, self._rank = linked, rank

    def place(self, offset: int) -> str:
        place, rank = shared_place(self._linked, offset), offset >> PART_SHIFT
        name = TENSOR_MEMORY if place.variable == TENSOR_MEMORY else f"{place.variable}+{place.distance}"
        return name if rank == self._rank else f"{name} of rank {rank}"

    def step(self, op: Op, mbarrier: Mbarrier | None) -> str | None:
        """The commit that `wait_all` starts with has none."""
        if mbarrier:
            return self._signal(op, mbarrier)
        if op.code in SYNCHRONISATIONS:
            return SYNCHRONISATIONS[op.code]
        opcode = self._linked.program.code[op.instruction].instruction.opcode
        name = opcode.removeprefix("cp.async.").removesuffix(".sync.aligned")
        if name == "wait_all":
            return name if op.code == Code.WAIT else None
        return f"{name} {op.size}" if op.code == Code.WAIT else name

    def _signal(self, op: Op, mbarrier: Mbarrier) -> str:
        name, phase = self.place(mbarrier.offset), mbarrier.phase
        if op.code == Code.MBARRIER_WAIT:
            return f"wait on {name}, phase {phase - 1}" if phase else f"pass the fresh {name}"
        if op.flags & Flag.EXPECT_BYTES:
            return f"expect {mbarrier.announced} on {name}, phase {phase}"
        return f"{'commit to' if op.flags & Flag.PRODUCTS else 'arrive on'} {name}, phase {phase}"


def verb_of(op: Op, stamp: dict[str, int]) -> str:
    writes = stamp["flags"] & WRITES
    if op.code in PRODUCTS:
        return "MMA into" if writes else "MMA on"
    if stamp["flags"] & IS_COPY and op.code not in (Code.TENSOR_LOAD, Code.TENSOR_STORE):
        return "copy to" if writes else "copy from"
    return "write" if writes else "read"


def has_met(linked: Linked, inquiry: Inquiry, fault: Fault) -> bool:
    """Whether its thread has met a fault at its line by now."""
    origins = linked.kernel.origins
    chain = origins[fault.instruction].chain
    return any(origins[each.instruction].chain == chain for each in inquiry.faults_of(fault.thread))
