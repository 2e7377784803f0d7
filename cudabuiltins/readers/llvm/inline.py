"""Makes Sites of inline asm. A compiler repeats a few templates many times, so each is run through once."""

import re
from collections.abc import Sequence
from functools import lru_cache

from cudabuiltins.model.expr import unknown
from cudabuiltins.model.site import Function, Gap, Site, Value
from cudabuiltins.model.source import Span
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.patterns import NO_FUNCTION, NOWHERE, Pattern, stand_in
from cudabuiltins.readers.ptx.template import INSTRUCTION, Binding, Template, Unreadable, from_llvm

_ESCAPE = re.compile(r'\\(?:([0-9a-fA-F]{2})|([\\"nt]))')
_LETTERS = {"\\": "\\", '"': '"', "n": "\n", "t": "\t"}
_OPERAND = re.compile(r"%(\d+)\b")


def unescaped(text: str) -> str:
    """A string of LLVM IR or MLIR."""
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)) if code[1] else _LETTERS[code[2]], text)


@lru_cache(maxsize=1024)
def template_of(escaped: str) -> str:
    """An asm template as C writes it, or nothing if it holds no operation."""
    text = unescaped(escaped)
    return from_llvm(text) if INSTRUCTION.search(text) else ""


def read_asm(
    escaped: str, constraints: str, arguments: list[Value], span: Span, function: Function
) -> tuple[list[Site], list[Gap]]:
    inputs = iter(arguments)
    blank = Value("result", span, UNTYPED, unknown())
    bindings = [
        Binding(each, blank if each.startswith("=") else next(inputs, blank))
        for each in constraints.split(",")
        if each and not each.startswith("~")
    ]
    try:
        return _sites(span, template_of(escaped), bindings, function), []
    except Unreadable as problem:
        reason = str(problem) or "an immediate of its asm is no constant; make it one"
        return [], [Gap(span, reason, (span.file, span.line))]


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
