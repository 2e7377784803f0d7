"""What the registers of a PTX function or an asm template hold, as a walk goes through it.

A register that is written once keeps its value wherever that write has run. Any other keeps it only until
paths join.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

from cudabuiltins.model.expr import Expr, binary, const, negate, special
from cudabuiltins.model.ranges import Guards
from cudabuiltins.ptx.syntax import Address, Function, Group, Instruction, Name, Scope, Term, Variable
from cudabuiltins.readers.common.unknowns import Unknowns, memory_inputs

_SPECIAL = re.compile(r"%(n?tid\.[xyz]|n?ctaid\.[xyz]|laneid)")
#: These have a register first that they only read.
_READ_ONLY = re.compile(r"(?:bra|brx|nanosleep|tcgen05\.dealloc|stackrestore)\b|bar(?:rier)?\b(?!.*\.red)")
#: Gives the value of a name that nothing has written, if that is known.
Outside = Callable[[str, Scope], Expr | None]


def special_register(name: str) -> Expr | None:
    """The value of one of the special registers that analysis knows."""
    return special(name[1:]) if _SPECIAL.fullmatch(name) else None


class _Write(NamedTuple):
    value: Expr
    block: int
    guards: Guards


@dataclass(eq=False, slots=True)
class Register:
    """A register, or anything else that has a name."""

    name: str
    scope: Scope
    #: Whether it has a value before any instruction writes it, as a parameter or an asm operand has.
    is_incoming: bool
    #: How many instructions write it.
    writers: int = 0
    writes: list[_Write] = field(default_factory=list)
    #: Its value, which holds until paths next join, and how often they had joined when it got that.
    value: Expr | None = None
    epoch: int = 0


class Registers:
    def __init__(
        self,
        function: Function,
        outside: Outside,
        deciders: Callable[[Iterable[int]], list[Expr]],
        unknowns: Unknowns,
    ) -> None:
        """Count the writes. `deciders` gives the conditions that choose between some blocks."""
        self._params = {*function.params}
        self._outside = outside
        self._deciders = deciders
        self._unknowns = unknowns
        self._registers: dict[Variable | str, Register] = {}
        self._epoch = 0
        #: Where the walk is.
        self.block = 0
        self.guards: Guards = ()
        #: What each instruction writes.
        self.destinations = [self._destinations(each) for each in function.body]

    def _destinations(self, instruction: Instruction) -> list[Register]:
        if not instruction.operands or _is_read_only(instruction.opcode):
            return []
        first = instruction.operands[0]
        terms = first.items if isinstance(first, Group) else (first,)
        # To write `v.x` is to write part of `v`.
        names = [term.text.partition(".")[0] for term in terms if isinstance(term, Name)]
        registers = [self.register(name, instruction.scope) for name in names]
        for register in registers:
            register.writers += 1
        return registers

    def register(self, name: str, scope: Scope) -> Register:
        key = scope.find(name) or name
        register = self._registers.get(key)
        if register is None:
            is_incoming = isinstance(key, str) or key in self._params
            register = self._registers[key] = Register(name, scope, is_incoming)
        return register

    def forget(self) -> None:
        """Note that paths join here."""
        self._epoch += 1

    def write(self, register: Register, value: Expr) -> None:
        register.writes.append(_Write(value, self.block, self.guards))
        register.value = value
        register.epoch = self._epoch

    def value(self, term: Term, scope: Scope) -> Expr:
        if isinstance(term, int):
            return const(term)
        if not isinstance(term, Name) or _is_element(term.text):
            return self._unknowns.made_from(partial(self.inputs, [term], scope))
        value = self.read(self.register(term.text, scope))
        if term.negated:
            return negate(value)
        return binary("add", value, const(term.offset)) if term.offset else value

    def read(self, register: Register) -> Expr:
        if register.value is None or (register.epoch != self._epoch and register.writers):
            register.value = self._lasting(register) or self._unknowns.made_from(
                partial(self._ever, register)
            )
            register.epoch = self._epoch
        return register.value

    def _lasting(self, register: Register) -> Expr | None:
        """The value of a register that nothing has written since paths last joined, if it is known."""
        if self._epoch == 0 or not register.writers:
            return self._outside(register.name, register.scope)
        if register.writers > 1 or register.is_incoming or not register.writes:
            return None
        value, _, guards = register.writes[0]
        has_run = guards == self.guards[: len(guards)]
        # Otherwise the value may be that of an earlier iteration.
        return value if has_run or value.is_understood else None

    def inputs(self, terms: Iterable[Term], scope: Scope) -> Iterator[Expr]:
        """All that the registers in some operands ever hold. The walk must be over."""
        for term in terms:
            if isinstance(term, Group):
                yield from self.inputs(term.items, scope)
            elif isinstance(term, Address):
                yield from memory_inputs(self.inputs([term.base], scope))
            elif isinstance(term, Name):
                name = term.text.partition(".")[0] if _is_element(term.text) else term.text
                register = self.register(name, scope)
                yield from self._ever(register)
                if not register.writers:
                    yield self.read(register)

    def _ever(self, register: Register) -> Iterator[Expr]:
        """The values that a register is given, and the conditions that choose between them."""
        yield from (write.value for write in register.writes)
        if register.is_incoming and (incoming := self._outside(register.name, register.scope)):
            yield incoming
        if register.writers > 1 or register.is_incoming:
            yield from self._deciders(write.block for write in register.writes)


@lru_cache(maxsize=4096)
def _is_read_only(opcode: str) -> bool:
    return _READ_ONLY.match(opcode) is not None


def _is_element(name: str) -> bool:
    """Whether a name is part of a register, as `v.x` is."""
    return "." in name and not _SPECIAL.fullmatch(name)
