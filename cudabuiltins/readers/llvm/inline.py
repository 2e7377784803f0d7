"""Makes Sites of inline asm. A compiler repeats a few templates many times, so each is run through once."""

import re
from collections.abc import Sequence
from functools import lru_cache

from cudabuiltins.model.expr import Expr, Rewriter, Symbol, const, unknown
from cudabuiltins.model.site import Function, Gap, Operand, Side, Site, Value
from cudabuiltins.model.source import Span
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.ptx.template import INSTRUCTION, Binding, Template, Unreadable, from_llvm

_NOWHERE = Span("", -1, 0)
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
    values = [each.value for each in bindings]
    shape = [(each, value.expr.constant if each in ("n", "i") else None) for each, value in bindings]
    blanks, patterns = _run(template, tuple(shape))
    if any(each.flaws for each in patterns):  # Their messages quote the operands.
        return Template(template, bindings).sites(function, lambda _: span)
    fill = Rewriter({blank: value.expr for blank, value in zip(blanks, values, strict=True)}, _fresh)

    def filled(operand: Operand) -> Operand:
        role, blank, space, implicit, bits = operand
        text, place = (blank.text, span) if blank.span == _NOWHERE else values[blank.span.line][:2]
        text = blank.text if blank.text.isdecimal() else text  # As an implicit `src_size` is.
        return Operand(role, Value(text, place, UNTYPED, fill(blank.expr)), space, implicit, bits)

    def operand_text(name: re.Match[str]) -> str:
        return values[int(name[1])].text if int(name[1]) < len(values) else name[0]

    return [
        each._replace(
            span=span,
            function=function,
            operands=tuple(map(filled, each.operands)),
            guards=tuple(map(fill, each.guards)),
            text=_OPERAND.sub(operand_text, each.text),
        )
        for each in patterns
    ]


def _fresh(atom: Expr) -> Expr:
    return unknown() if atom.op == "unknown" else atom


@lru_cache(maxsize=1024)
def _run(template: str, shape: tuple[tuple[str, int | None], ...]) -> tuple[list[Expr], list[Site]]:
    """`shape` has each constraint, with an immediate's value. A blank's line is its operand's index."""
    blanks = [Expr("param", data=Symbol(at, "", False)) for at in range(len(shape))]
    bindings = [
        Binding(
            constraint,
            Value(f"%{at}", Span("", at, 0), UNTYPED, blanks[at] if number is None else const(number)),
        )
        for at, (constraint, number) in enumerate(shape)
    ]
    return blanks, Template(template, bindings).sites(Function("", _NOWHERE, Side.DEVICE), lambda _: _NOWHERE)
