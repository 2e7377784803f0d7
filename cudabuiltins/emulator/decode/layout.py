"""Lays a kernel out as one list of instructions.

A direct call is inlined, so that each instruction has one chain of callers to be reported at. A function that
is called through a pointer, or by itself, becomes a routine of its own, with its variables on a stack.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Function, Group, Instruction, Module, Name, Scope, Term, Variable

MAX_INSTRUCTIONS = 1_000_000
_DEEPEST_INLINING = 100


@dataclass(eq=False)
class Frame:
    """A kernel, a routine, or one inlined copy of a function."""

    function: Function
    caller: "Frame | None" = None
    call: Instruction | None = None
    #: The caller's variable that each parameter stands for.
    aliases: dict[Variable, tuple["Frame", Variable]] = field(default_factory=dict)
    #: Where each of the function's instructions starts in the layout, and last where the function ends.
    starts: list[int] = field(default_factory=list)

    def resolve(self, name: str, scope: Scope) -> "tuple[Frame, Variable] | None":
        variable = scope.find(name)
        return variable and self.aliases.get(variable, (self, variable))

    def chain(self) -> Iterator["Frame"]:
        """It and those that it is inlined into, innermost first."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.caller

    @property
    def root(self) -> "Frame":
        return self.caller.root if self.caller else self


class Placed(NamedTuple):
    instruction: Instruction
    frame: Frame
    #: For a call that was inlined, the callee's frame.
    callee: Frame | None = None

    def chain(self) -> list[Instruction]:
        """It, and then the calls that it is inlined through."""
        return [self.instruction, *(frame.call for frame in self.frame.chain() if frame.call)]


class Call(NamedTuple):
    results: tuple[Term, ...]
    callee: str
    arguments: tuple[Term, ...]


def call_of(instruction: Instruction) -> Call | None:
    terms = list(instruction.operands) if instruction.name == "call" else []
    results = terms.pop(0) if terms and isinstance(terms[0], Group) else None
    if not (terms and isinstance(terms[0], Name)):
        return None
    arguments = terms[1].items if terms[1:] and isinstance(terms[1], Group) else ()
    return Call(results.items if isinstance(results, Group) else (), terms[0].text, arguments)


class Layout:
    def __init__(self, module: Module, kernel: Function) -> None:
        self._module = module
        self.code: list[Placed] = []
        #: The kernel, and then the routines.
        self.roots = [Frame(kernel)]
        for root in self.roots:
            self._inline(root)
            last = (root.function.body or [_start_of(root.function)])[-1]
            self.code.append(Placed(last._replace(opcode="ret", operands=(), guard=None, fault=""), root))

    def _inline(self, frame: Frame) -> None:
        for instruction in frame.function.body:
            if len(self.code) > MAX_INSTRUCTIONS:
                raise Unsupported(
                    f"with its calls inlined, the kernel has over {MAX_INSTRUCTIONS} instructions"
                )
            frame.starts.append(len(self.code))
            call = call_of(instruction)
            callee = self._callee(call, instruction, frame) if call else None
            self.code.append(Placed(instruction, frame, callee))
            if callee:
                self._inline(callee)
        frame.starts.append(len(self.code))

    def _callee(self, call: Call, instruction: Instruction, caller: Frame) -> Frame | None:
        """The frame of a call that can be inlined. Any other gets the routines that it may reach."""
        function = self._module.functions.get(call.callee)
        if function is None:
            if instruction.scope.find(call.callee):
                self._add_routines(self._with_addresses())
            return None
        outer = [frame.function for frame in caller.chain()]
        if function in outer or len(outer) > _DEEPEST_INLINING:
            self._add_routines([function])
            return None
        passed = (*call.results, *call.arguments)
        given = [caller.resolve(each.text, instruction.scope) for each in passed if isinstance(each, Name)]
        formals = [*function.results, *function.params]
        if len(given) != len(formals) or not all(each and each[1].space == "param" for each in given):
            return None
        return Frame(function, caller, instruction, dict(zip(formals, filter(None, given), strict=True)))

    def _add_routines(self, functions: list[Function]) -> None:
        known = [root.function for root in self.roots]
        self.roots += [Frame(each) for each in functions if each not in known and not each.entry]

    def _with_addresses(self) -> list[Function]:
        """The functions whose addresses are taken."""
        names: set[str] = set()
        for variable in self._module.scope.variables.values():
            names.update(re.findall(r"[\w$]+", variable.initial))
        for function in self._module.functions.values():
            moved = (term for each in function.body if each.name == "mov" for term in each.operands[1:])
            names.update(term.text for term in moved if isinstance(term, Name))
        return [function for name, function in self._module.functions.items() if name in names]


def _start_of(function: Function) -> Instruction:
    return Instruction("ret", (), None, function.scope, function.start, function.start + len(function.name))
