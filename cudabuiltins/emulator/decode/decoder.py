"""Gives a handler one instruction's modifiers and operands, and takes the operations that it makes of them.

A handler uses up each modifier and each operand that it understands. One that is left makes the instruction
unsupported.
"""

import struct
from collections.abc import Callable, Container, Mapping
from typing import TypeVar

from cudabuiltins.emulator.decode.registers import Symbol
from cudabuiltins.emulator.decode.specials import CLOCKS, OF_BLOCKS, OF_THREADS
from cudabuiltins.emulator.decode.unit import Unit
from cudabuiltins.emulator.operations import SINK, ZERO, Code, Flag, Op, Space
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Float, Group, Name, Term, Variable, type_bits

Handler = Callable[["Decoder"], object]
HANDLERS: dict[str, Handler] = {}
T = TypeVar("T")
SPACES = {
    "global": Space.GLOBAL,
    "local": Space.LOCAL,
    "const": Space.CONST,
    **dict.fromkeys(("shared", "shared::cta"), Space.SHARED),
    "shared::cluster": Space.CLUSTER,
    **dict.fromkeys(("param", "param::entry", "param::func"), Space.PARAM),
}
_SHAPE = "an operand is missing, or has a shape that is not modelled"


def decodes(names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names.split(), handler))
        return handler

    return register


def signedness(kind: str) -> int:
    return Flag.SIGNED if kind[0] == "s" else 0


def items(term: Term) -> tuple[Term, ...]:
    return term.items if isinstance(term, Group) else (term,)


class Decoder:
    def __init__(self, unit: Unit, index: int) -> None:
        self.unit, self.index = unit, index
        self.placed = unit.layout.code[index]
        self.opcode = "".join(self.placed.instruction.opcode.split())
        self.name, *self.words = self.opcode.split(".")
        self.operands = list(self.placed.instruction.operands)
        self.ops: list[Op] = []
        self._temporaries = 0

    def take(self, choices: str, default: str = "") -> str:
        """Use up the first modifier that is among these."""
        return self._take_from(choices.split()) or default

    def _take_from(self, choices: Container[str]) -> str:
        for at, word in enumerate(self.words):
            if word in choices:
                return self.words.pop(at)
        return ""

    def choose(self, meanings: Mapping[str, T], default: T | None = None) -> T:
        """Use up a modifier, and give its meaning. With no default, one of them is needed."""
        meaning = meanings.get(self._take_from(meanings), default)
        if meaning is None:
            raise Unsupported(f"it lacks a modifier that is modelled, such as `.{next(iter(meanings))}`")
        return meaning

    def flags(self, meanings: Mapping[str, int]) -> int:
        return sum(flag for word, flag in meanings.items() if self.take(word))

    def ignore(self, *starts: str) -> None:
        """Use up the modifiers that are only hints."""
        self.words = [word for word in self.words if not word.startswith(starts)]

    def kind(self, choices: str = "") -> str:
        """Use up the first type, which must be among any choices."""
        kind = self._take_from([word for word in self.words if type_bits(word)])
        if not kind or (choices and kind not in choices.split()):
            raise Unsupported("its type is not modelled")
        return kind

    def space(self) -> int:
        return self.choose(SPACES, Space.GENERIC)

    def term(self, at: int = 0) -> Term:
        """Use up the next operand, or another."""
        if not self.operands:
            raise Unsupported(_SHAPE)
        return self.operands.pop(at)

    def literal(self) -> int:
        number = self.term()
        if not isinstance(number, int):
            raise Unsupported("ptxas would refuse an operand that is no literal")
        return number

    def source(self, kind: str = "b32") -> int:
        return self.value_of(self.term(), kind)

    def target(self) -> int:
        return self.register_of(self.term())

    def variable_of(self, term: Term) -> Variable | None:
        found = isinstance(term, Name) and self.placed.frame.resolve(term.text, self.placed.instruction.scope)
        return found[1] if found else None

    def register_of(self, term: Term) -> int:
        if isinstance(term, Name) and term.text == "_":
            return SINK
        found = isinstance(term, Name) and self.placed.frame.resolve(term.text, self.placed.instruction.scope)
        if not found or found[1].space != "reg":
            raise Unsupported("its destination is no register")
        count = 2 if found[1].bits == 128 else 1
        register = self.unit.registers.named(found, count)
        self.unit.frames[found[0].root].registers |= dict.fromkeys(range(register, register + count))
        return register

    def halves_of(self, term: Term) -> list[int]:
        """A register of 128 bits is two that are adjacent."""
        variable = self.variable_of(term)
        if not (variable and variable.bits == 128):
            raise Unsupported("an operand is no register of 128 bits")
        return [self.register_of(term), self.register_of(term) + 1]

    def value_of(self, term: Term, kind: str = "b32") -> int:
        if isinstance(term, Float) or (isinstance(term, int) and kind in ("f32", "f64")):
            return self.constant(_float_bits(term, kind))
        if isinstance(term, int):
            return self.constant(term != 0 if kind == "pred" else term)
        if not isinstance(term, Name):
            raise Unsupported(_SHAPE)
        register, offset = self.base_of(term)
        if term.negated:
            return self.negation(register)
        return self.compute(Code.ADD, register, self.constant(offset)) if offset else register

    def base_of(self, name: Name) -> tuple[int, int]:
        """A register, and what to add to it."""
        found = self.placed.frame.resolve(name.text, self.placed.instruction.scope)
        if found is None:
            return self._undeclared(name.text), name.offset
        frame, variable = found
        if variable.space == "reg":
            return self.register_of(name), name.offset
        is_kernels = frame.root.function.entry and variable in frame.root.function.params
        if variable.space in ("local", "param") and not is_kernels:
            stack_frame = self.unit.frames[frame.root]
            return stack_frame.pointer, stack_frame.place(frame, variable) + name.offset
        if variable.space not in SPACES or not variable.bits:
            raise Unsupported("textures and surfaces are not modelled")
        return self.unit.registers.preset(Symbol(variable, name.offset)), 0

    def _undeclared(self, name: str) -> int:
        if name in OF_THREADS or name in OF_BLOCKS:
            return self.unit.registers.preset(name)
        if name in CLOCKS:
            return self.compute(Code.CLOCK)
        if name in self.unit.module.functions:
            return self.constant(self.unit.function_address(name))
        raise Unsupported(f"`{name}` is not modelled, or not declared")

    def constant(self, value: int) -> int:
        return self.unit.registers.preset(int(value) % 2**64)

    def listing(self, numbers: list[int]) -> dict[str, int]:
        """The fields that give an operation its list."""
        return {"first": self.unit.listed(numbers), "count": len(numbers)}

    def temporary(self) -> int:
        self._temporaries += 1
        return self.unit.registers.temporary(self._temporaries - 1)

    def emit(self, code: int, **fields: int) -> Op:
        self.ops.append(Op(code, **fields))
        return self.ops[-1]

    def compute(
        self, code: int, a: int = ZERO, b: int = ZERO, c: int = ZERO, kind: str = "b64", **fields: int
    ) -> int:
        """Emit an operation on operands of a type, and give the temporary that takes its result."""
        bits = type_bits(kind)
        usual = {"bits": bits, "width": bits, "flags": signedness(kind)}
        return self.emit(code, d=self.temporary(), a=a, b=b, c=c, **usual | fields).d

    def assign(self, target: int, value: int, width: int = 64) -> None:
        """Put a value into a register, if possible by having the last operation write it there."""
        last = self.ops[-1] if self.ops else None
        if last and last.d == value and last.code < Code.LOAD and self._is_newest(value):
            last.d, last.width = target, min(last.width, width)
        else:
            self.move(target, value, width)

    def _is_newest(self, register: int) -> bool:
        return self._temporaries > 0 and register == self.unit.registers.temporary(self._temporaries - 1)

    def move(self, target: int, value: int, width: int = 64) -> None:
        if target != SINK:
            self.emit(Code.MOVE, d=target, a=value, width=width)

    def negation(self, predicate: int) -> int:
        return self.compute(Code.XOR, predicate, self.constant(1), kind="pred")

    def shifted_right(self, value: int, count: int, kind: str = "b64") -> int:
        return self.compute(Code.SHIFT_RIGHT, value, self.constant(count), kind=kind) if count else value

    def packed(self, parts: list[int], bits: int) -> int:
        """Several values of a width in one register, the first lowest."""
        whole = parts[0]
        for at, part in enumerate(parts[1:], 1):
            whole = self.compute(Code.PACK, whole, part, bits=at * bits, width=(at + 1) * bits)
        return whole


def _float_bits(term: Float | int, kind: str) -> int:
    bits = type_bits(kind)
    if isinstance(term, Float) and term.bits is not None and term.width == bits:
        return term.bits
    if bits not in (32, 64):
        raise Unsupported(_SHAPE)
    value = term.value if isinstance(term, Float) else float(term)
    if bits == 32 and abs(value) >= 2.0**128 - 2.0**103:
        value *= float("inf")
    return int.from_bytes(struct.pack("<f" if bits == 32 else "<d", value), "little")
