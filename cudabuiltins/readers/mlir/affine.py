"""Evaluates the map of an `affine.apply`. Its syntax is nearly Python's, so Python parses it."""

import ast
import re
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.model.expr import ZERO, Expr, binary, const
from cudabuiltins.model.ranges import facts_of
from cudabuiltins.readers.mlir.tokens import USE

_MAP = re.compile(r"affine_map<(?P<names>.*?)->\s*(?P<result>\(.*?\))\s*>", re.DOTALL)
_KEYWORDS = {"floordiv": "//", "ceildiv": "@", "mod": "%"}
_PLAIN = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
_LONGEST = 1000


class _Map(NamedTuple):
    names: list[str]
    result: ast.expr


def applied(text: str, values: list[Expr]) -> Expr | None:
    """The result of the map in an op's text, for its dimensions and symbols in order."""
    parsed = _parsed(USE.sub("", text))
    return _value(parsed.result, dict(zip(parsed.names, values, strict=False))) if parsed else None


@lru_cache(maxsize=1024)
def _parsed(text: str) -> _Map | None:
    match = _MAP.search(text)
    if match is None or len(match["result"]) > _LONGEST:
        return None
    python = re.sub(r"\w+", lambda word: _KEYWORDS.get(word[0], word[0]), match["result"])
    try:
        return _Map(re.findall(r"\w+", match["names"]), ast.parse(python, mode="eval").body)
    except SyntaxError:
        return None


def _value(node: ast.expr, names: dict[str, Expr]) -> Expr | None:
    match node:
        case ast.BinOp(left, operator, right):
            a, b = _value(left, names), _value(right, names)
            return _operation(operator, a, b) if a and b else None
        case ast.UnaryOp(ast.USub(), operand):
            value = _value(operand, names)
            return value and binary("sub", ZERO, value)
        case ast.Constant(int(number)):
            return const(number)
        case ast.Name(name):
            return names.get(name)
    return None


def _operation(operator: ast.operator, a: Expr, b: Expr) -> Expr | None:
    match operator:
        case ast.Mod():
            return _modulo(a, b)
        case ast.FloorDiv():
            return _floor_quotient(a, b)
        case ast.MatMult():
            return _floor_quotient(binary("add", a, binary("sub", b, const(1))), b)
    return binary(_PLAIN[type(operator)], a, b) if type(operator) in _PLAIN else None


def _is_natural(value: Expr) -> bool:
    return facts_of(()).range(value).low >= 0


def _modulo(a: Expr, b: Expr) -> Expr:
    """A remainder that is never negative."""
    if b.op == "const" and b.data > 0 and b.data.bit_count() == 1:
        return binary("and", a, const(b.data - 1))
    remainder = binary("rem", a, b)
    return remainder if _is_natural(a) else binary("rem", binary("add", remainder, b), b)


def _floor_quotient(a: Expr, b: Expr) -> Expr:
    if b.op == "const" and b.data > 0 and b.data.bit_count() == 1:
        return binary("shr", a, const(b.data.bit_length() - 1))
    return binary("div", a if _is_natural(a) else binary("sub", a, _modulo(a, b)), b)
