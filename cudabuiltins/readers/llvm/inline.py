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
_OPERAND = re.compile(r"%(\d+)\b")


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


def _bindings(constraints: str, arguments: Iterable[Value], span: Span) -> list[Binding]:
    inputs = iter(arguments)
    result = Value("result", span, UNTYPED, unknown())
    return [
        Binding(each, result if each.startswith("=") else next(inputs, result))
        for each in constraints.split(",")
        if each and not each.startswith("~")
    ]


def read_asm(
    escaped: str, constraints: str, arguments: list[Value], span: Span, function: Function
) -> list[Site]:
    """Make the Sites of inline asm, or raise `Unreadable`."""
    return _sites(span, asm_of(escaped).template, _bindings(constraints, arguments, span), function)


def gap_of(problem: Unreadable, span: Span, offset: int) -> Gap:
    reason = str(problem) or "an immediate of its asm is no constant; make it one"
    return Gap(span, reason, (span.file, offset), problem.blocking)


def asm_goes_on(escaped: str, constraints: str, arguments: list[Expr], unknowns: Unknowns) -> Expr:
    """The condition under which a thread gets past inline asm."""
    values = [Value("", NOWHERE, UNTYPED, each) for each in arguments]
    try:
        return Template(asm_of(escaped).template, _bindings(constraints, values, NOWHERE)).goes_on()
    except Unreadable:
        return unknowns.condition_on(arguments)


def _sites(span: Span, template: str, bindings: Sequence[Binding], function: Function) -> list[Site]:
    constraints = tuple(each.constraint for each in bindings)
    immediates = tuple(value.expr.constant if each in ("n", "i") else None for each, value in bindings)
    pattern = _pattern(template, constraints, immediates)
    if pattern.is_flawed:
        return Template(template, bindings).sites(function, lambda _: span)
    values = [each.value for each in bindings]

    def operand_text(name: re.Match[str]) -> str:
        return values[int(name[1])].text if int(name[1]) < len(values) else name[0]

    sites = pattern.filled(values, span, function)
    return [site._replace(text=_OPERAND.sub(operand_text, site.text)) for site in sites]


@lru_cache(maxsize=1024)
def _pattern(template: str, constraints: tuple[str, ...], immediates: tuple[int | None, ...]) -> Pattern:
    stand_ins = [stand_in(index, number) for index, number in enumerate(immediates)]
    bindings = [Binding(*pair) for pair in zip(constraints, stand_ins, strict=True)]
    return Pattern(Template(template, bindings).sites(NO_FUNCTION, lambda _: NOWHERE), stand_ins)
