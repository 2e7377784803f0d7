"""Tells which variable each address is derived from, so that an overrun into its neighbour is noticed."""

from collections import defaultdict
from enum import Enum, auto
from typing import NamedTuple

from cudabuiltins.emulator.decode.dataflow import written_by
from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.decode.registers import Symbol
from cudabuiltins.emulator.operations import FIRST_EFFECT, Code, Op
from cudabuiltins.ptx.syntax import Variable


class _Other(Enum):
    NO_VARIABLE = auto()  # a number, or a pointer that came from memory
    UNSURE = auto()


_Origin = Variable | _Other
#: A temporary is another value in each instruction.
_Value = tuple[int, int]
_KEEPING = (Code.MOVE, Code.EXTEND, Code.TO_GENERIC, Code.FROM_GENERIC)
#: A mask with these bits leaves an address an address.
_ADDRESS_BITS = 0xFFFF_0000


class Provenance(NamedTuple):
    #: The variable of each operation whose address has only one.
    homes: list[tuple[Op, Variable]]
    #: The variables whose addresses' low bits are looked at, as code does that tests or makes an alignment.
    examined: set[Variable]


def provenance_of(program: Program) -> Provenance:
    return _Analysis(program).result()


class _Analysis:
    def __init__(self, program: Program) -> None:
        self._program, self._temporaries = program, set(program.registers.temporaries)
        self._examined: set[Variable] = set()
        presets = program.registers.presets.items()
        symbols = {register: each.variable for register, each in presets if isinstance(each, Symbol)}
        self._origins: dict[_Value, _Origin] = {
            (register, -1): variable
            for register, variable in symbols.items()
            if variable.space in ("shared", "const")
        }
        self._readers: dict[_Value, list[Op]] = defaultdict(list)
        self._writers: dict[_Value, list[Op]] = defaultdict(list)
        for op in program.ops if self._origins else ():
            for register in (op.a, op.b, op.c) if op.code < FIRST_EFFECT else ():
                self._readers[self._value(op, register)].append(op)
            for register in written_by(op, program.lists):
                self._writers[self._value(op, register)].append(op)

    def _value(self, op: Op, register: int) -> _Value:
        return register, op.instruction if register in self._temporaries else -1

    def result(self) -> Provenance:
        # First spread each variable as far as it may go. Then doubt what can also be something else.
        self._spread(list(self._origins))
        mixed = [
            value
            for value in self._origins
            if _Other.NO_VARIABLE in map(self._result_of, self._writers[value])
        ]
        self._origins |= dict.fromkeys(mixed, _Other.UNSURE)
        self._spread(mixed)
        accesses = (op for op in self._program.ops if op.code >= FIRST_EFFECT)
        homes = ((op, self._origin(op, op.a)) for op in accesses)
        return Provenance([(op, home) for op, home in homes if isinstance(home, Variable)], self._examined)

    def _spread(self, changed: list[_Value]) -> None:
        while changed:
            for op in self._readers[changed.pop()]:
                value, origin = self._value(op, op.d), self._result_of(op)
                known = self._origins.get(value)
                if origin is not _Other.NO_VARIABLE and known not in (origin, _Other.UNSURE):
                    self._origins[value] = origin if known is None else _Other.UNSURE
                    changed.append(value)
        for value, origin in list(self._origins.items()):
            choices = (op for op in self._writers[value] if op.code == Code.SELECT)
            if origin is not _Other.UNSURE and any(
                self._origin(op, op.a) != self._origin(op, op.b) for op in choices
            ):
                self._origins[value] = _Other.UNSURE
                changed.append(value)
        if changed:
            self._spread(changed)

    def _origin(self, op: Op, register: int) -> _Origin:
        return self._origins.get(self._value(op, register), _Other.NO_VARIABLE)

    def _result_of(self, op: Op) -> _Origin:
        if op.code >= FIRST_EFFECT or op.code == Code.COMPARE:
            return _Other.NO_VARIABLE
        a, b, c = (self._origin(op, each) for each in (op.a, op.b, op.c))
        pointers = [each for each in (a, b, c) if each is not _Other.NO_VARIABLE]
        if op.code in (Code.AND, Code.REMAINDER, Code.SHIFT_RIGHT):
            self._examined.update(each for each in pointers if isinstance(each, Variable))
        if not pointers:
            return _Other.NO_VARIABLE
        if op.code == Code.SELECT and len(set(pointers)) == 1:
            return pointers[0]
        return pointers[0] if len(pointers) == 1 and self._keeps(op, a, c) else _Other.UNSURE

    def _keeps(self, op: Op, a: _Origin, c: _Origin) -> bool:
        """Whether an operation with one address among its operands gives an address in the same variable."""
        if op.code == Code.AND:
            mask = self._program.registers.presets.get(op.b)
            return isinstance(mask, int) and mask & _ADDRESS_BITS == _ADDRESS_BITS
        if op.code == Code.MULTIPLY_ADD:
            return c is not _Other.NO_VARIABLE
        if op.code == Code.SUBTRACT:
            return a is not _Other.NO_VARIABLE
        return op.code in (*_KEEPING, Code.ADD, Code.OR, Code.XOR)
