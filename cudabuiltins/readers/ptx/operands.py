"""Describes a PTX instruction's operands to the matcher, for a module and for an asm template alike."""

import re
from collections.abc import Callable

from cudabuiltins.isa.grammar import Shape
from cudabuiltins.model.expr import unknown
from cudabuiltins.model.site import Flaw, Function, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.matching import Given
from cudabuiltins.ptx.syntax import Address, Group, Instruction, Name, Term
from cudabuiltins.ptx.terms import split_operands
from cudabuiltins.readers.common.instruction_site import UNTYPED, site_of_instruction
from cudabuiltins.readers.ptx.registers import Registers, Step

_SPECIAL = re.compile(r"%(?:n?tid|n?ctaid|n?clusterid|cluster_\w+|laneid|warpid|\w*smem_size)\b")


class Operands:
    """Makes the Site of one instruction."""

    def __init__(
        self,
        registers: Registers,
        instruction: Instruction,
        span_of: Callable[[int, int], Span],
        foreign: Callable[[Name, Value], Given | None],
    ) -> None:
        """`foreign` describes a name that has no declaration, or gives None if that is an error."""
        self._registers = registers
        self._instruction = instruction
        self._span_of = span_of
        self._foreign = foreign
        self._flaws: list[Flaw] = []

    def site(self, step: Step, text: str, spelling: Spelling, function: Function) -> Site:
        """`text` is all that was parsed, without its comments."""
        instruction = self._instruction
        after = instruction.start + len(instruction.opcode)
        given = []
        if instruction.fault:
            cure = "separate operands with `,`, and end each instruction with `;`"
            self._flaws.append(
                Flaw("malformed-ptx", f"cannot read the instruction: {instruction.fault}", cure)
            )
        else:
            parts = split_operands(text[after : instruction.end - 1])
            for term, (offset, written) in zip(instruction.operands, parts, strict=True):
                span = self._span_of(after + offset, after + offset + len(written))
                given.append(self._given(term, Value(" ".join(written.split()), span, UNTYPED, unknown())))
        span = self._span_of(instruction.start, instruction.end)
        if instruction.guard:
            guard = self._given(instruction.guard, Value(instruction.guard.text, span, UNTYPED, unknown()))
            if guard.shape not in (Shape.PREDICATE, Shape.ANY):
                self._flaw(
                    f"the guard `{guard.value.text}` is no predicate", "set one with `setp`", guard.value
                )
        written = " ".join(text[instruction.start : instruction.end].split())[:1000]
        site = site_of_instruction(instruction.opcode, given, span, spelling, function, written, self._flaws)
        return site._replace(guards=step.guards)

    def _flaw(self, message: str, cure: str, value: Value) -> None:
        self._flaws.append(Flaw("invalid-operand", message, cure, value))

    def _given(self, term: Term, value: Value) -> Given:
        if isinstance(term, Address):
            base = self._given(term.base, value._replace(text=value.text.strip("[] ").partition(",")[0]))
            if base.shape in (Shape.LITERAL, Shape.PREDICATE, Shape.SINK):
                self._flaw(f"an address cannot be {base.shape.value}", "use a register or a variable", value)
            rest = tuple(self._given(each, value) for each in term.rest)
            return Given(Shape.TENSOR if rest else Shape.ADDRESS, base.value, base.bits, rest)
        if isinstance(term, Group):
            texts = (item.text if isinstance(item, Name) else str(item) for item in term.items)
            items = tuple(
                self._given(item, value._replace(text=text))
                for item, text in zip(term.items, texts, strict=True)
            )
            return Given({"{": Shape.VECTOR, "|": Shape.PAIR}.get(term.opener, Shape.OTHER), value, 0, items)
        value = value._replace(expr=self._registers.value(term, self._instruction.scope))
        if isinstance(term, Name):
            return self._named(term, value)
        return Given(Shape.LITERAL if isinstance(term, int) else Shape.OTHER, value)

    def _named(self, name: Name, value: Value) -> Given:
        variable = self._instruction.scope.find(name.text)
        if name.text == "_":
            return Given(Shape.SINK, value)
        if variable is None:
            if given := self._foreign(name, value):
                return given
            if not _SPECIAL.match(name.text):
                self._flaw(
                    f"`{name.text}` is not declared", "declare it with `.reg`, or mend its name", value
                )
            return Given(Shape.OTHER, value)
        if variable.type == "pred":
            return Given(Shape.PREDICATE, value)
        if variable.space != "reg" or variable.type[0] == "f" or name.negated:
            return Given(Shape.OTHER, value)
        return Given(Shape.REGISTER, value, variable.bits)
