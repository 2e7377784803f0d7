"""What the instructions of a kernel add to as they are decoded."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cudabuiltins.emulator.decode.layout import Frame, Layout
from cudabuiltins.emulator.decode.registers import Registers
from cudabuiltins.emulator.operations import Op
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Module, Variable

MAX_LOCAL = 512 << 10
#: A function's address is its number in the module, plus this.
FIRST_FUNCTION = 1 << 20


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


@dataclass(eq=False)
class StackFrame:
    """The local variables and the calls' parameters of a kernel or a routine."""

    #: The register that holds its start. A kernel's is at 0.
    pointer: int
    size: int = 0
    #: The registers that a routine must keep for its caller, which may be itself.
    registers: dict[int, None] = field(default_factory=dict)
    _offsets: dict[object, int] = field(default_factory=dict)

    def place(self, owner: object, variable: Variable) -> int:
        if (owner, variable) not in self._offsets:
            start = aligned(self.size, max(variable.align, 16))
            end = aligned(start + (variable.size or 0), 16)
            if not start <= end <= MAX_LOCAL:
                raise Unsupported(
                    f"a thread needs more than the limit of {MAX_LOCAL >> 10} KiB of local memory"
                )
            self._offsets[owner, variable], self.size = start, end
        return self._offsets[owner, variable]


class Unit:
    def __init__(self, module: Module, layout: Layout) -> None:
        self.module, self.layout = module, layout
        self.ops: list[Op] = []
        self.lists: list[int] = []
        self.registers = Registers()
        #: Why each `REFUSE` refuses.
        self.reasons: list[str] = []
        self.frames: dict[Frame, StackFrame] = {}
        #: The registers of the carry, of the stack's top, and of the number of the call to return to.
        self.carry, self.stack, self.link = (self.registers.fresh() for _ in range(3))
        self.has_stack = len(layout.roots) > 1
        #: The jumps that call a routine, in the order of their numbers, and those that return from one.
        self.returning: list[Op] = []
        self.calling: list[Op] = []
        #: The jumps whose lists hold instructions, which have yet to become operations.
        self.switches: list[Op] = []
        self._twins: dict[object, int] = {}
        self._listed: dict[tuple[int, ...], int] = {}

    def listed(self, numbers: Iterable[int]) -> int:
        """The place of some numbers in the list."""
        key = tuple(numbers)
        if key not in self._listed:
            self._listed[key] = len(self.lists)
            self.lists += key
        return self._listed[key]

    def twin(self, key: object) -> int:
        return self._twins.setdefault(key, len(self._twins))

    def function_address(self, name: str) -> int:
        return FIRST_FUNCTION + list(self.module.functions).index(name)
