"""Follows the values of one LLVM function, on demand."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import filterfalse

from cudabuiltins.model.expr import ONE, ZERO, Expr, const, wrapped
from cudabuiltins.readers.common.integers import held
from cudabuiltins.readers.common.unknowns import WHICH_THREAD, Unknowns, memory_inputs
from cudabuiltins.readers.llvm.functions import Definition
from cudabuiltins.readers.llvm.globals import Globals
from cudabuiltins.readers.llvm.instructions import recipe_of
from cudabuiltins.readers.llvm.types import NAME, bits_of, split_operand

_DEFINITION = re.compile(rf"\n\s*+(%{NAME}) = (.*)", re.ASCII)
_USE = re.compile(rf"[%@]{NAME}", re.ASCII)
_INCOMING_BLOCK = re.compile(rf",\s*%({NAME})\s*\]", re.ASCII)
_INTEGER = re.compile(r"(-?\d{1,40})|([su])0x([0-9a-fA-F]{1,32})")
_GLOBAL_LOAD = re.compile(r"load [^,]*, ptr addrspace\(1\)")
_MEMORY_ACCESS = re.compile(r"load |atomicrmw |cmpxchg |.*mbarrier")
_PIECE = 2048
_CONSTANTS = {"true": ONE, "false": ZERO, "null": ZERO, "zeroinitializer": ZERO}


class Values:
    def __init__(
        self,
        function: Definition,
        params: Mapping[str, Expr],
        outside: Globals,
        deciders: Callable[[list[str]], list[Expr]],
        unknowns: Unknowns,
    ) -> None:
        """Start from the parameters. `deciders` gives the conditions that choose between some blocks."""
        self._function = function
        self._globals = outside
        self._deciders = deciders
        self._unknowns = unknowns
        self._scanned = function.start
        self._definitions: dict[str, str] = {}
        self._known = {**_CONSTANTS, **params}

    def of(self, text: str) -> Expr:
        """The value of a name, a literal or a constant expression."""
        value = self._known.get(text)
        if value is None:
            is_local = text[:1] == "%"
            value = self._result(self._take_definition(text)) if is_local else self._constant(text)
            self._known[text] = value
        return value

    def typed(self, operand: str) -> Expr:
        """The value of an operand that is written with its type."""
        kind, text = split_operand(" ".join(operand.split()))
        return held(self.of(text), bits_of(kind))

    def _constant(self, text: str) -> Expr:
        if text[:1] == "@":
            return self._globals.address(text) or self._unknowns.arbitrary()
        if integer := _INTEGER.fullmatch(text):
            return const(_number(*integer.groups()))
        return self._result(text)

    def _take_definition(self, name: str) -> str:
        """Remove and give a value's instruction. So one that depends on itself, in dead code, is unknown."""
        while name not in self._definitions and self._scanned < self._function.end:
            self._scan()
        return self._definitions.pop(name, "").partition(", !")[0].rstrip()

    def _scan(self) -> None:
        """Find a few more definitions. Most of a kernel comes after its last copy."""
        text, start, end = self._function.text, self._scanned, self._function.end
        line_end = text.find("\n", start + _PIECE, end)
        self._scanned = end if line_end < 0 else line_end
        self._definitions.update(_DEFINITION.findall(text, start, self._scanned))

    def _result(self, instruction: str) -> Expr:
        value = None
        if found := recipe_of(instruction):
            (compute, _, takes_type), operands = found
            if takes_type:
                value = compute(self._globals, operands[0], *map(self.of, operands[1:]))
            else:
                value = compute(*map(self.of, operands))
            if value is not None and value.op not in ("unknown", "select"):
                return value
        elif _GLOBAL_LOAD.match(instruction):
            return self._unknowns.arbitrary()
        return self._unknowns.result(value, partial(self._inputs, instruction))

    def _inputs(self, instruction: str) -> Iterator[Expr]:
        """What goes into an instruction that is not followed."""
        if instruction.startswith("phi "):
            yield from self._deciders(_INCOMING_BLOCK.findall(instruction))
            instruction = _INCOMING_BLOCK.sub("]", instruction)
        names = filterfalse(self._globals.layouts.is_named, _USE.findall(instruction))
        used = list(map(self.of, names))
        yield from memory_inputs(used) if _MEMORY_ACCESS.match(instruction) else used
        if "call " in instruction:
            yield from WHICH_THREAD


def _number(decimal: str | None, sign: str | None, hexadecimal: str | None) -> int:
    if hexadecimal is None:
        return int(decimal or 0)
    number = int(hexadecimal, 16)
    # After `s0x`, the highest bit that is set is the sign.
    return wrapped(number, number.bit_length(), True) if sign == "s" and number else number
