"""Gives a handler one instruction's modifiers and operands, to build its step from."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import cache, partial
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from cudabuiltins.emulator.block import Block
from cudabuiltins.emulator.faults import Array, Mask, Unsupported
from cudabuiltins.emulator.floats import FORMATS, narrow
from cudabuiltins.emulator.program import Placed
from cudabuiltins.ptx.syntax import Address, Float, Group, Name, Term, type_bits

Reader = Callable[[], Array]
Gatherer = Callable[[], Sequence[Array]]
Writer = Callable[[Array, Mask], None]
Action = Callable[[Mask], None]


class Flow(Enum):
    PLAIN = auto()
    BRANCH = auto()  # to `target`
    CONTROL = auto()  # it may change where its threads are, or whether they can run
    COLLECTIVE = auto()  # it needs the lanes of `members` to be there together


class Step(NamedTuple):
    action: Action
    flow: Flow = Flow.PLAIN
    target: int = 0
    members: Reader | None = None
    #: A quicker way for a whole block that is together. It returns how many instructions it executed, if any.
    at_once: Callable[[], int] | None = None


Handler = Callable[["Decoder"], Step | Action]
HANDLERS: dict[str, Handler] = {}


def executes(names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names.split(), handler))
        return handler

    return register


@cache
def dtype_of(kind: str) -> "np.dtype[Any]":
    """Floats are handed over as their bits."""
    bits = type_bits(kind)
    if bits not in (1, 8, 16, 32, 64):
        raise Unsupported(f"the type `.{kind}` is not modelled")
    return np.dtype(bool if bits == 1 else f"{'i' if kind[0] == 's' else 'u'}{bits // 8}")


def untyped(kind: str) -> str:
    """The type that registers are stored in, which is the quickest to read."""
    return kind if kind == "pred" else f"b{type_bits(kind)}"


class Slots:
    """Gives each register its place in the block's list. An array in it is replaced, and never changed."""

    def __init__(self, block: Block, specials: dict[str, Array]) -> None:
        self.initial: list[Array] = list(specials.values())
        self.specials = {name: at for at, name in enumerate(specials)}
        self._size = block.size
        self._known: dict[object, int] = {}

    def slot(self, key: object, kind: str) -> int:
        if key not in self._known:
            self._known[key] = len(self.initial)
            self.initial.append(np.zeros(self._size, dtype_of(untyped(kind))))
        return self._known[key]


class Decoder:
    def __init__(self, block: Block, slots: Slots, code: Sequence[Placed], pc: int) -> None:
        self.block, self.pc, self._code = block, pc, code
        self.placed = placed = code[pc]
        self.operands = placed.instruction.operands
        self.name, *self.words = "".join(placed.instruction.opcode.split()).split(".")
        self._slots = slots

    def repeats(self) -> Iterator["Decoder"]:
        """The instructions that follow, for as long as they have this opcode and no guard."""
        for pc in range(self.pc + 1, len(self._code)):
            instruction = self._code[pc].instruction
            if instruction.guard or instruction.opcode != self.placed.instruction.opcode:
                return
            yield Decoder(self.block, self._slots, self._code, pc)

    def take(self, choices: str, default: str = "") -> str:
        """Use up the first modifier that is among these. One that no handler takes is unsupported."""
        word = next((word for word in self.words if word in choices.split()), None)
        if word is None:
            return default
        self.words.remove(word)
        return word

    def ignore(self, *starts: str) -> None:
        """Use up the modifiers that are only hints."""
        self.words = [word for word in self.words if not word.startswith(starts)]

    def kind(self) -> str:
        """Use up the first type."""
        if not (kind := self.take(" ".join(filter(type_bits, self.words)))):
            raise Unsupported("its type is not modelled")
        return kind

    def space(self) -> str:
        word = self.take(
            "global shared shared::cta shared::cluster local const param param::entry param::func"
        )
        return word.partition(":")[0] or "generic"

    def _slot(self, name: Name) -> int | None:
        found = self.placed.frame.resolve(name.text, self.placed.instruction.scope)
        if found is None:
            if name.text not in self._slots.specials:
                raise Unsupported(f"`{name.text}` is not modelled, or not declared")
            return self._slots.specials[name.text]
        return self._slots.slot(found, found[1].type) if found[1].space == "reg" else None

    def _symbol(self, name: Name) -> int:
        found = self.placed.frame.resolve(name.text, self.placed.instruction.scope)
        assert found
        return self.block.memory.address_of(found[1], found[0]) + name.offset

    def symbol_space(self, term: Term) -> str | None:
        found = isinstance(term, Name) and self.placed.frame.resolve(term.text, self.placed.instruction.scope)
        return found[1].space if found and found[1].space != "reg" else None

    def reader(self, term: Term, kind: str) -> Reader:
        dtype, registers = dtype_of(kind), self.block.registers
        slot = self._slot(term) if isinstance(term, Name) else None
        if slot is None:
            constant = np.full(self.block.size, self._constant(term, kind) % 2**64, np.uint64).astype(dtype)
            return repeat(constant).__next__
        assert isinstance(term, Name)
        stored = self._slots.initial[slot].dtype
        if term.negated:
            return lambda: ~registers[slot]
        if term.offset:
            offset = np.array(term.offset).astype(dtype)
            return lambda: registers[slot].astype(dtype) + offset
        if stored == dtype:
            return partial(registers.__getitem__, slot)
        if stored.itemsize == dtype.itemsize and bool not in (stored, dtype):
            return lambda: registers[slot].view(dtype)
        return lambda: registers[slot].astype(dtype)

    def _constant(self, term: Term, kind: str) -> int:
        if isinstance(term, Float) and term.bits is not None and term.width == type_bits(kind):
            return term.bits
        if isinstance(term, Float | int) and kind in FORMATS:
            return int(narrow(np.array([term.value if isinstance(term, Float) else float(term)]), kind)[0])
        if isinstance(term, Name | int):
            return term if isinstance(term, int) else self._symbol(term)
        raise Unsupported("an operand has a shape that is not modelled")

    def readers(self, kind: str, first: int = 1) -> list[Reader]:
        return [self.reader(term, kind) for term in self.operands[first:]]

    def gatherer(self, terms: Sequence[Term], kind: str) -> Gatherer:
        """Reads several operands at once."""
        readers, slots = [self.reader(term, kind) for term in terms], self.plain_slots(terms, kind)
        return self.gatherer_of(slots) if len(slots) > 1 else lambda: [read() for read in readers]

    def gatherer_of(self, slots: Sequence[int]) -> Gatherer:
        """For two or more."""
        return partial(itemgetter(*slots), self.block.registers)

    def scatterer(self, terms: Sequence[Term]) -> Writer:
        """Writes the rows of an array to several registers."""
        writers, registers = [self.writer(term) for term in terms], self.block.registers
        word, slots = dtype_of("b32"), self.plain_slots(terms, "b32")

        def write(rows: Array, mask: Mask) -> None:
            if mask is None and slots and rows.dtype is word:
                for at, slot in enumerate(slots):
                    registers[slot] = rows[at]
            else:
                for each, row in zip(writers, rows, strict=True):
                    each(row, mask)

        return write

    def plain_slots(self, terms: Sequence[Term], kind: str) -> list[int]:
        """Their slots, if all are registers of this type."""
        dtype = dtype_of(kind)
        slots = (
            self._slot(term)
            for term in terms
            if isinstance(term, Name) and term.text != "_" and not term.offset
        )
        plain = [slot for slot in slots if slot is not None and self._slots.initial[slot].dtype == dtype]
        return plain if len(plain) == len(terms) else []

    def width(self, term: Term) -> int:
        """A register's, in bytes."""
        slot = self._slot(term) if isinstance(term, Name) and term.text != "_" else None
        return 0 if slot is None else self._slots.initial[slot].itemsize

    def writer(self, term: Term) -> Writer:
        """A narrower value is extended by its own sign."""
        if isinstance(term, Name) and term.text == "_":
            return lambda value, mask: None
        slot = self._slot(term) if isinstance(term, Name) else None
        if slot is None:
            raise Unsupported("its destination is no register")
        registers, dtype = self.block.registers, self._slots.initial[slot].dtype

        def write(value: Array, mask: Mask) -> None:
            if value.dtype is not dtype:
                value = value.astype(dtype)
            registers[slot] = value if mask is None else np.where(mask, value, registers[slot])

        return write

    @staticmethod
    def items(term: Term) -> tuple[Term, ...]:
        return term.items if isinstance(term, Group) else (term,)

    def address(self, term: Term) -> Callable[[Mask], Array]:
        """The addresses of the threads in a mask."""
        if not isinstance(term, Address) or term.rest:
            raise Unsupported(
                "tensor maps are not modelled" if isinstance(term, Address) else "it lacks an address"
            )
        base = term.base
        if isinstance(base, Name) and self.width(base) == 4:
            narrow_sum, wider = self.reader(base, "u32"), dtype_of("s64")
            return lambda mask: (narrow_sum() if mask is None else narrow_sum()[mask]).astype(wider)
        wide = self.reader(base, "s64")
        return lambda mask: wide() if mask is None else wide()[mask]

    def pure(self, function: Callable[..., Array], *readers: Reader) -> Action:
        """The step that puts a function of these operands into the first."""
        write = self.writer(self.operands[0])
        if len(readers) != len(self.operands) - 1:
            raise Unsupported("it has the wrong number of operands")
        match readers:
            case [a]:
                return lambda mask: write(function(a()), mask)
            case [a, b]:
                return lambda mask: write(function(a(), b()), mask)
            case [a, b, c]:
                return lambda mask: write(function(a(), b(), c()), mask)
        return lambda mask: write(function(*[read() for read in readers]), mask)

    def spread(self, values: Array, mask: Mask) -> Array:
        """Values for the threads in a mask, as an array for the whole block."""
        if mask is None:
            return values
        whole = np.zeros((*values.shape[:-1], self.block.size), values.dtype)
        whole[..., mask] = values
        return whole
