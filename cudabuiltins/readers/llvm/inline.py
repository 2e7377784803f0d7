"""Makes Sites of inline asm. A compiler repeats a few templates many times, so each is run through once."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.isa.targets import Requirement
from cudabuiltins.isa.tensor_cores import requirements_in
from cudabuiltins.model.expr import Expr, unknown
from cudabuiltins.model.site import Function, Gap, Site, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.parser import without_comments
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.patterns import NO_FUNCTION, NOWHERE, Pattern, stand_in
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.ptx.template import INSTRUCTION, Binding, Template, Unreadable, from_llvm

_ESCAPE = re.compile(r'\\(?:([0-9a-fA-F]{2})|([\\"nt]))')
_LETTERS = {"\\": "\\", '"': '"', "n": "\n", "t": "\t"}
_STOP = re.compile(r"(?<![\w.%$])(?:trap|exit|ret)\s*;")


def unescaped(text: str) -> str:
    """The contents of a string of LLVM IR or MLIR."""
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)) if code[1] else _LETTERS[code[2]], text)


class Asm(NamedTuple):
    """What can be told of an asm template from its text alone."""

    template: str  # as C writes it
    has_operation: bool
    may_stop: bool
    requirements: frozenset[Requirement]


@lru_cache(maxsize=1024)
def asm_of(escaped: str) -> Asm:
    text = unescaped(escaped)
    code = without_comments(text)
    has_operation = INSTRUCTION.search(code) is not None
    return Asm(from_llvm(text), has_operation, _STOP.search(code) is not None, requirements_in(code))


@lru_cache(maxsize=1024)
def _operand_constraints(constraints: str) -> tuple[str, ...]:
    return tuple(each for each in constraints.split(",") if each and not each.startswith("~"))


def _operands(constraints: Sequence[str], arguments: Iterable[Value], span: Span) -> list[Value]:
    """The value of each operand of the template. An output is no argument of the call."""
    inputs = iter(arguments)
    values = [None if each.startswith("=") else next(inputs, None) for each in constraints]
    return [each or Value("result", span, UNTYPED, unknown()) for each in values]


def _template(escaped: str, constraints: Sequence[str], values: Sequence[Value]) -> Template:
    return Template(asm_of(escaped).template, list(map(Binding, constraints, values)))


def read_asm(escaped: str, listed: str, arguments: list[Value], span: Span, function: Function) -> list[Site]:
    """Make the Sites of inline asm with these constraints, or raise `Unreadable`."""
    constraints = _operand_constraints(listed)
    values = _operands(constraints, arguments, span)
    pairs = zip(constraints, values, strict=True)
    immediates = [value.expr.constant if each in ("n", "i") else None for each, value in pairs]
    pattern = _pattern(escaped, constraints, tuple(immediates))
    if pattern.is_flawed:
        return _template(escaped, constraints, values).sites(function, lambda _: span)
    return pattern.filled(values, span, function)


@lru_cache(maxsize=1024)
def _pattern(escaped: str, constraints: tuple[str, ...], immediates: tuple[int | None, ...]) -> Pattern:
    stand_ins = [stand_in(index, number) for index, number in enumerate(immediates)]
    return Pattern(
        _template(escaped, constraints, stand_ins).sites(NO_FUNCTION, lambda _: NOWHERE), stand_ins
    )


def gap_of(problem: Unreadable, span: Span, offset: int) -> Gap:
    reason = str(problem) or "an immediate of its asm is no constant; make it one"
    return Gap(span, reason, (span.file, offset), problem.blocking)


def asm_goes_on(escaped: str, listed: str, arguments: list[Expr], unknowns: Unknowns) -> Expr:
    """The condition under which a thread gets past inline asm with these constraints."""
    constraints = _operand_constraints(listed)
    values = _operands(constraints, (Value("", NOWHERE, UNTYPED, each) for each in arguments), NOWHERE)
    try:
        return _template(escaped, constraints, values).goes_on()
    except Unreadable:
        return unknowns.condition_on(arguments)
