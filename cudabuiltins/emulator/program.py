"""Lays a kernel out as one list of instructions, with its calls inlined and its variables placed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cudabuiltins.emulator.faults import Origin, Unsupported
from cudabuiltins.ptx.syntax import Function, Group, Instruction, Module, Name, Scope, Variable

MAX_INSTRUCTIONS = 1_000_000


@dataclass(eq=False)
class Frame:
    """One inlined copy of a function."""

    function: Function
    caller: "Frame | None" = None
    call: Instruction | None = None
    #: The caller's variable that each parameter stands for.
    aliases: dict[Variable, tuple["Frame", Variable]] = field(default_factory=dict)
    #: Where each of the function's instructions starts in the program, and last where the function ends.
    starts: list[int] = field(default_factory=list)

    def resolve(self, name: str, scope: Scope) -> "tuple[Frame, Variable] | None":
        variable = scope.find(name)
        return variable and self.aliases.get(variable, (self, variable))

    def calls(self) -> Iterator[Instruction]:
        """The calls that lead here, innermost first."""
        frame: Frame | None = self
        while frame and frame.call:
            yield frame.call
            frame = frame.caller


class Placed(NamedTuple):
    instruction: Instruction
    frame: Frame
    #: For a call that was inlined, the callee's frame.
    callee: Frame | None = None


class Program:
    def __init__(
        self, module: Module, kernel: Function, origin_of: Callable[[list[Instruction]], Origin]
    ) -> None:
        self.module = module
        self.kernel = kernel
        self.code: list[Placed] = []
        self._inline(Frame(kernel))
        self.origins = [origin_of([each.instruction, *each.frame.calls()]) for each in self.code]
        self.opcodes = {each.instruction.opcode for each in self.code}

    def uses(self, *starts: str) -> bool:
        return any(opcode.startswith(starts) for opcode in self.opcodes)

    def _inline(self, frame: Frame) -> None:
        for instruction in frame.function.body:
            if len(self.code) > MAX_INSTRUCTIONS:
                raise Unsupported(
                    f"with its calls inlined, the kernel has over {MAX_INSTRUCTIONS} instructions"
                )
            frame.starts.append(len(self.code))
            callee = self._callee(instruction, frame) if instruction.opcode.startswith("call") else None
            self.code.append(Placed(instruction, frame, callee))
            if callee:
                self._inline(callee)
        frame.starts.append(len(self.code))

    def _callee(self, call: Instruction, caller: Frame) -> Frame | None:
        """None for a call that cannot be inlined: an indirect, an external or a recursive one."""
        at = next((at for at, term in enumerate(call.operands) if isinstance(term, Name)), None)
        name = None if at is None else call.operands[at]
        function = self.module.functions.get(name.text) if isinstance(name, Name) else None
        outer: Frame | None = caller
        while outer and outer.function is not function:
            outer = outer.caller
        if function is None or outer:
            return None
        passed = [item for term in call.operands if isinstance(term, Group) for item in term.items]
        given = [caller.resolve(item.text, call.scope) if isinstance(item, Name) else None for item in passed]
        formals = [*function.results, *function.params]
        if len(given) != len(formals) or not all(each and each[1].space == "param" for each in given):
            return None
        return Frame(function, caller, call, dict(zip(formals, filter(None, given), strict=True)))
