"""Describes a PTX instruction's operands to the matcher, for a module and for an asm template alike."""

import re
from collections.abc import Callable

from cudabuiltins.isa.grammar import Shape
from cudabuiltins.model.expr import const, unknown
from cudabuiltins.model.site import Flaw, Function, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.matching import Given
from cudabuiltins.ptx.syntax import Address, Group, Name, Term
from cudabuiltins.ptx.terms import split_operands
from cudabuiltins.readers.common.instruction_site import UNTYPED, site_of_instruction
from cudabuiltins.readers.common.integers import narrow_address
from cudabuiltins.readers.ptx.walk import Step

_SPECIAL = re.compile(r"%(?:n?tid|n?ctaid|n?clusterid|cluster_\w+|laneid|warpid|\w*smem_size)\b")
_GROUPS = {"{": Shape.VECTOR, "|": Shape.PAIR, "(": Shape.OTHER}


class Operands:
    """Makes the Site of one instruction."""

    def __init__(
        self,
        step: Step,
        span_of: Callable[[int, int], Span],
        foreign: Callable[[Name, Value], Given | None],
    ) -> None:
        """Take one step. `foreign` describes a name with no declaration, unless that is an error."""
        self._step = step
        self._instruction = step.instruction
        self._span_of = span_of
        self._foreign = foreign
        self._flaws: list[Flaw] = []

    def site(self, text: str, spelling: Spelling, function: Function) -> Site:
        """Make the Site. `text` is all that was parsed, without its comments."""
        instruction = self._instruction
        span = self._span_of(instruction.start, instruction.end)
        given = self._operands(text)
        if instruction.guard:
            self._check_guard(instruction.guard, span)
        written = " ".join(text[instruction.start : instruction.end].split())[:1000]
        site = site_of_instruction(instruction.opcode, given, span, spelling, function, written, self._flaws)
        return site._replace(guards=self._step.guards, enclosures=self._step.enclosures)

    def _operands(self, text: str) -> list[Given]:
        instruction = self._instruction
        if instruction.fault:
            message = f"cannot read the instruction: {instruction.fault}"
            cure = "separate operands with `,`, and end each instruction with `;`"
            self._flaws.append(Flaw("malformed-ptx", message, cure))
            return []
        start = instruction.start + len(instruction.opcode)
        parts = split_operands(text[start : instruction.end - 1])
        given = []
        for term, (offset, written) in zip(instruction.operands, parts, strict=True):
            span = self._span_of(start + offset, start + offset + len(written))
            given.append(self._given(term, " ".join(written.split()), span))
        return given

    def _check_guard(self, name: Name, span: Span) -> None:
        guard = self._given(name, name.text, span)
        if guard.shape not in (Shape.PREDICATE, Shape.ANY):
            self._flaw(f"the guard `{guard.value.text}` is no predicate", "set one with `setp`", guard.value)

    def _flaw(self, message: str, cure: str, value: Value) -> None:
        self._flaws.append(Flaw("invalid-operand", message, cure, value))

    def _given(self, term: Term, text: str, span: Span) -> Given:
        if isinstance(term, Address):
            return self._address(term, text, span)
        if isinstance(term, Group):
            items = tuple(self._given(item, _text_of(item), span) for item in term.items)
            return Given(_GROUPS[term.opener], Value(text, span, UNTYPED, unknown()), items=items)
        if isinstance(term, Name):
            return self._named(term, Value(text, span, UNTYPED, self._step.values[term]))
        if isinstance(term, int):
            return Given(Shape.LITERAL, Value(text, span, UNTYPED, const(term)))
        return Given(Shape.OTHER, Value(text, span, UNTYPED, unknown()))

    def _address(self, address: Address, text: str, span: Span) -> Given:
        base = self._given(address.base, text.strip("[] ").partition(",")[0], span)
        if base.shape in (Shape.LITERAL, Shape.PREDICATE, Shape.SINK):
            whole = Value(text, span, UNTYPED, unknown())
            self._flaw(f"an address cannot be {base.shape.value}", "use a register or a variable", whole)
        rest = tuple(self._given(each, text, span) for each in address.rest)
        value = base.value._replace(expr=narrow_address(base.value.expr)) if base.bits == 32 else base.value
        return Given(Shape.TENSOR if rest else Shape.ADDRESS, value, base.bits, rest)

    def _named(self, name: Name, value: Value) -> Given:
        variable = self._instruction.scope.find(name.text)
        if name.text == "_":
            return Given(Shape.SINK, value)
        if variable is None:
            if given := self._foreign(name, value):
                return given
            if not _SPECIAL.match(name.text):
                cure = "declare it with `.reg`, or mend its name"
                self._flaw(f"`{name.text}` is not declared", cure, value)
            return Given(Shape.OTHER, value)
        if variable.type == "pred":
            return Given(Shape.PREDICATE, value)
        if variable.space != "reg" or variable.type[0] == "f" or name.negated:
            return Given(Shape.OTHER, value)
        return Given(Shape.REGISTER, value, variable.bits)


def _text_of(term: Term) -> str:
    return term.text if isinstance(term, Name) else str(term)
