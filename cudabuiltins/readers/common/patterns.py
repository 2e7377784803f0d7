"""Sites that differ only in their values are made once, from stand-ins, and then filled in.

A compiler repeats a few intrinsics, ops and asm templates many times, and matching each anew is slow.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cudabuiltins.model.expr import Expr, Rewriter, Symbol, const, unknown
from cudabuiltins.model.site import Enclosure, Function, Operand, Side, Site, Value
from cudabuiltins.model.source import Span
from cudabuiltins.readers.common.instruction_site import UNTYPED, implicit_src_size
from cudabuiltins.readers.common.integers import narrow_address

NOWHERE = Span("", 0, 0)
NO_FUNCTION = Function("", NOWHERE, Side.DEVICE)


def stand_in(index: int, constant: int | None = None) -> Value:
    """The value that stands for the argument with this index. It is written as in an asm template."""
    expr = Expr("param", data=Symbol(index, "", False)) if constant is None else const(constant)
    return Value(f"%{index}", NOWHERE, UNTYPED, expr)


class _Slot(NamedTuple):
    operand: Operand
    #: The index of the argument that the operand names, if it names one.
    argument: int | None
    #: Whether the operand is that argument as it stands, with nothing computed from it.
    unchanged: bool


class _Blank(NamedTuple):
    site: Site
    slots: list[_Slot]
    #: The site's text, as a format that takes the arguments.
    text: str


class Pattern:
    """Sites whose values are stand-ins."""

    def __init__(self, sites: Sequence[Site], stand_ins: Sequence[Value]) -> None:
        self._stand_ins = [each.expr for each in stand_ins]
        indices = {each.text: index for index, each in enumerate(stand_ins)}
        self._sites = [self._blank(site, indices) for site in sites]
        #: A flaw's message quotes the operands, so a pattern that has one cannot be filled in.
        self.is_flawed = any(site.flaws for site in sites)

    def _blank(self, site: Site, indices: dict[str, int]) -> _Blank:
        def field(name: re.Match[str]) -> str:
            return f"{{{indices[name[0]]}.text}}" if name[0] in indices else name[0]

        text = re.sub(r"%\d+\b", field, site.text.replace("{", "{{").replace("}", "}}"))
        return _Blank(site, [self._slot(each, indices) for each in site.operands], text)

    def _slot(self, operand: Operand, indices: dict[str, int]) -> _Slot:
        index = indices.get(operand.value.text)
        return _Slot(operand, index, index is not None and operand.value.expr == self._stand_ins[index])

    def filled(self, arguments: Sequence[Value], span: Span, function: Function) -> list[Site]:
        filling = _Filling(self._stand_ins, arguments, span)
        return [
            site._replace(
                span=span,
                function=function,
                operands=filling.operands(slots),
                guards=tuple(map(filling.expr, site.guards)),
                enclosures=tuple(map(filling.enclosure, site.enclosures)),
                text=text.format(*arguments),
            )
            for site, slots, text in self._sites
        ]


class _Filling:
    """One use of a pattern."""

    def __init__(self, stand_ins: Sequence[Expr], arguments: Sequence[Value], span: Span) -> None:
        self._stand_ins = stand_ins
        self._arguments = arguments
        self._span = span
        self._rewriter: Rewriter | None = None

    def expr(self, pattern: Expr) -> Expr:
        if pattern.op == "const":
            return pattern
        if self._rewriter is None:
            values = [each.expr for each in self._arguments]
            self._rewriter = Rewriter(dict(zip(self._stand_ins, values, strict=True)), _renewed)
        return self._rewriter(pattern)

    def enclosure(self, pattern: Enclosure) -> Enclosure:
        condition = self.expr(pattern.condition)
        key = (pattern.key, self._span) if pattern.is_loop else condition
        return Enclosure(key, pattern.is_loop, pattern.text, condition)

    def operands(self, slots: Sequence[_Slot]) -> tuple[Operand, ...]:
        operands: list[Operand] = []
        for slot in slots:
            role, _, space, implicit, bits = slot.operand
            if implicit:
                operands.append(implicit_src_size(operands))
                continue
            value = self._value(slot)
            if space and bits == 32:
                value = value._replace(expr=narrow_address(value.expr))
            operands.append(Operand(role, value, space, False, bits))
        return tuple(operands)

    def _value(self, slot: _Slot) -> Value:
        pattern = slot.operand.value
        if slot.argument is None:
            return Value(pattern.text, self._span, UNTYPED, self.expr(pattern.expr))
        argument = self._arguments[slot.argument]
        return argument if slot.unchanged else argument._replace(expr=self.expr(pattern.expr))


def _renewed(atom: Expr) -> Expr:
    """What is unknown in one use of a pattern need not be the same in another."""
    return unknown() if atom.op == "unknown" else atom
