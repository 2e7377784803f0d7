"""A kernel with all that can be worked out before any launch."""

from collections.abc import Iterator

from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.decode.provenance import provenance_of
from cudabuiltins.emulator.device.shared_layout import static_size
from cudabuiltins.emulator.operations import Code
from cudabuiltins.emulator.origins import Origins
from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.model.coverage import Counted
from cudabuiltins.model.results import Site, Unreached
from cudabuiltins.ptx.opcodes import match_opcode
from cudabuiltins.ptx.syntax import Function, Module

#: What each kind of operation counts as.
COUNTED: dict[int, str] = {
    **dict.fromkeys(
        (Code.COPY, Code.BULK_LOAD, Code.BULK_STORE, Code.SIGNALLED_STORE, Code.TENSOR_COPY), "copy"
    ),
    **dict.fromkeys((Code.GROUP_MULTIPLY, Code.TENSOR_MULTIPLY), "product"),
    **dict.fromkeys((Code.WAIT, Code.MBARRIER_WAIT), "wait"),
    **dict.fromkeys((Code.MBARRIER_ARRIVE, Code.MBARRIER_ARRIVE_AFTER_COPIES), "arrival"),
    **dict.fromkeys((Code.BLOCK_BARRIER, Code.WARP_BARRIER, Code.CLUSTER_WAIT), "barrier"),
    Code.COMMIT: "commit",
}


def counted_in(program: Program) -> list[int]:
    """The numbers of its copies, commits, waits, arrivals and barriers."""
    return [number for number, op in enumerate(program.ops) if op.code in COUNTED]


class Decoded:
    def __init__(self, module: Module, function: Function, origin_of: Origins) -> None:
        self.function = function
        self.program = Program(module, function)
        #: That of each instruction.
        self.origins = [origin_of(each.chain()) for each in self.program.code]
        self.provenance = provenance_of(self.program)
        self.variables = self.program.variables()
        self.static_shared = static_size(self.variables)
        self.counted = counted_in(self.program)

    @property
    def is_built_on_cute(self) -> bool:
        """Its mangled name then has CuTe's types."""
        return "N4cute" in self.function.name

    def counted_places(self) -> tuple[Counted, ...]:
        ops = (self.program.ops[number] for number in self.counted)
        pairs = ((COUNTED[op.code], self.origins[op.instruction]) for op in ops)
        return tuple(Counted(kind, origin.chain, Unreached(*origin.span[:3], kind)) for kind, origin in pairs)

    def sites(self) -> tuple[Site, ...]:
        return tuple(dict.fromkeys(self._sites()))

    def _sites(self) -> Iterator[Site]:
        for placed, origin in zip(self.program.code, self.origins, strict=True):
            opcode = placed.instruction.opcode
            if OPCODE.match(opcode) and match_opcode(opcode).form:
                yield Site(*origin.span[:3], "ptx", opcode, self.function.name)
