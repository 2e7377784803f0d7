"""One call of an intrinsic with no module around it, as typed after `explain`."""

import re

from cudabuiltins.model.errors import Error
from cudabuiltins.model.expr import Expr, Symbol, const
from cudabuiltins.model.site import Site, Value
from cudabuiltins.model.source import Span
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.integers import held
from cudabuiltins.readers.common.lists import closing, split_list
from cudabuiltins.readers.common.snippet import FILE, owner_at
from cudabuiltins.readers.llvm.intrinsics import Argument, site_of_intrinsic, why_unread
from cudabuiltins.readers.llvm.types import bits_of, split_operand

CALL = re.compile(r"\bcall\b[^@]*?\b(?P<returns>void|i\d+)\s+@(?P<name>llvm\.nvvm\.[\w.]+)\s*\(")
_LITERALS = {"true": 1, "false": 0}


def site_of_llvm(call: re.Match[str]) -> Site:
    text, name = call.string, call["name"]
    if reason := why_unread(name):
        raise Error(reason)
    end = closing(text, call.end() - 1)
    if end == len(text):
        raise Error("cannot read the call; its parentheses are not closed")
    arguments = []
    start = call.end()
    for part in split_list(text[start:end]):
        start = text.find(part, start)
        kind, name_or_literal = split_operand(part)
        span = Span(FILE, 1, start + 1, len(part))
        arguments.append(Argument(kind, Value(name_or_literal, span, UNTYPED, _value(name_or_literal, kind))))
        start += len(part)
    span = Span(FILE, 1, call.start("name") + 1, len(name))
    site = site_of_intrinsic(name, call["returns"], arguments, span, owner_at(span))
    return site._replace(text=text[call.start("name") : end + 1])


def _value(text: str, kind: str) -> Expr:
    number = int(text) if re.fullmatch(r"-?\d{1,19}", text) else _LITERALS.get(text)
    return (
        Expr("param", data=Symbol(0, text[1:], False))
        if number is None
        else held(const(number), bits_of(kind))
    )
