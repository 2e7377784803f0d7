"""C expressions with no declarations around them: a call typed after `explain`, or a printed alignment.

A name's type is not known here, so nothing is held against it. Literals and casts have their C types.
"""

import re
from typing import Any, NamedTuple

from pycparser import c_parser

from cudabuiltins.isa.builtins import BUILTINS
from cudabuiltins.model.errors import Error
from cudabuiltins.model.expr import (
    CONDITIONS,
    ZERO,
    Expr,
    Symbol,
    binary,
    const,
    negate,
    select,
    unknown,
    wrap,
)
from cudabuiltins.model.site import INT, Category, CType, Function, Side, Site, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.terms import split_operands
from cudabuiltins.readers.common.builtin_site import site_of_call

FILE = "<command line>"

_UNKNOWN = CType("?", Category.UNKNOWN)
_POINTER = CType("void *", Category.POINTER, 64, False)
_BOOL = CType("bool", Category.BOOL, 8, False)
_DOUBLE = CType("double", Category.FLOAT, 64)
_FLOAT = CType("float", Category.FLOAT, 32)


def _integer(spelling: str, bits: int, signed: bool) -> CType:
    return CType(spelling, Category.INTEGER, bits, signed)


_SIZE = _integer("size_t", 64, False)
_INTEGER_BITS = {"char": 8, "short": 16, "long": 64}
_ELEMENT_BITS = {"char": 8, "short": 16, "half": 16, "int": 32, "uint": 32, "float": 32, "double": 64}
_TYPEDEFS = {
    "$": _UNKNOWN,
    "bool": _BOOL,
    "size_t": _SIZE,
    "half": CType("half", Category.FLOAT, 16),
    **{f"{u}int{n}_t": _integer(f"{u}int{n}_t", n, not u) for u in ("", "u") for n in (8, 16, 32, 64)},
    **{
        f"{name}{lanes}": CType(f"{name}{lanes}", Category.RECORD, bits * lanes)
        for name, bits in _ELEMENT_BITS.items()
        for lanes in (2, 4)
    },
}
_DECLARATIONS = "".join(f"typedef int {name};" for name in _TYPEDEFS)
_OPERATORS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
    "%": "rem",
    "<<": "shl",
    ">>": "shr",
    "&": "and",
    "|": "or",
    "^": "xor",
    "&&": "both",
    "||": "either",
    "<": "lt",
    "<=": "le",
    ">": "gt",
    ">=": "ge",
    "==": "eq",
    "!=": "ne",
}
#: Each unary operator as a binary one, with its left operand.
_SIGNS = {"+": ("add", 0), "-": ("sub", 0), "~": ("sub", -1)}
#: What turns the C++ that people paste into C. Every pointer type becomes `$ *`.
_INTO_C = (
    (r"__attribute__\s*\(\(\s*\w+\s*\(\s*\d+\s*\)\s*\)\)", ""),
    (r"\b\w+_cast\s*<([^<>]*)>", r"(\1)"),
    (r"\b(?:std)?::", ""),
    (r"(?<=\w)::", "_"),
    (r"\(\s*[A-Za-z_][\w\s]*\*+\s*\)", "($ *)"),
    (r"\b(?:alignof|__alignof__)\b", "_Alignof"),
    (r"\b(int|unsigned|long|size_t|uint32_t|bool)\s*\((?!\))", r"(\1)("),
)


class _Typed(NamedTuple):
    type: CType
    expr: Expr


def constant_of(text: str) -> int | None:
    try:
        return _parse(text).expr.constant
    except Error:
        return None


def value_of(text: str, start: int) -> Value:
    """Read an expression that stands at this offset of the command line."""
    ctype, expr = _parse(text)
    known = True if expr.constant is not None else None
    return Value(text, Span(FILE, 1, start + 1, len(text)), ctype, expr, known, null_literal=text == "0")


def owner_at(span: Span) -> Function:
    """The function that typed code is taken to stand in."""
    return Function("call", span, Side.DEVICE, emitted=True)


def site_of_text(text: str) -> Site:
    """Read one call, such as `__nvvm_cp_async_wait_group(2)`."""
    call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*;?\s*", text)
    if not call:
        raise Error("cannot read the call; write it as `name(arguments)`, with its parentheses closed")
    builtin = BUILTINS.get(call[1])
    pointers = sum(param.space is not None for param in builtin.params) if builtin else 0
    values: list[Value] = []
    for start, written in split_operands(call[2]):
        value = value_of(written, call.start(2) + start)
        is_address = (
            value.type is _POINTER and len(values) < pointers
        )  # Its space takes a declaration to know.
        values.append(value._replace(type=_UNKNOWN) if is_address else value)
    span = Span(FILE, 1, call.start(1) + 1, call.end(2) + 1 - call.start(1))
    return site_of_call(call[1], values, span, owner_at(span))


def _parse(text: str) -> _Typed:
    code = text
    for pattern, replacement in _INTO_C:
        code = re.sub(pattern, replacement, code)
    try:
        unit = c_parser.CParser().parse(f"{_DECLARATIONS} int $value = ({code});")
        if len(unit.ext) == len(_TYPEDEFS) + 1:
            return _evaluate(unit.ext[-1].init)
    except (c_parser.ParseError, RecursionError, ValueError):
        pass
    raise Error(f"cannot read '{text}' as a C expression")


def _evaluate(node: Any) -> _Typed:
    match type(node).__name__:
        case "Constant":
            return _literal(node.type, node.value)
        case "ID":
            return _name(node.name)
        case "Cast":
            return _converted(_evaluate(node.expr).expr, _type(node.to_type))
        case "UnaryOp":
            return _unary(node.op, node.expr)
        case "BinaryOp":
            return _binary(_OPERATORS[node.op], _evaluate(node.left), _evaluate(node.right))
        case "TernaryOp":
            test, a, b = map(_evaluate, (node.cond, node.iftrue, node.iffalse))
            return _converted(select(test.expr, a.expr, b.expr), _common(a.type, b.type))
        case "FuncCall" if getattr(node.name, "name", "") in ("min", "max") and node.args:
            first, *rest = map(_evaluate, node.args.exprs)
            return _binary(node.name.name, first, rest[0]) if rest else first
    return _Typed(_UNKNOWN, unknown())


def _literal(kind: str, text: str) -> _Typed:
    if kind == "string":
        return _Typed(_POINTER, unknown())
    if "'" in text:
        return _Typed(INT, _character(text))
    if "int" not in kind:
        return _Typed(_FLOAT if kind == "float" else _DOUBLE, unknown())
    digits = text.rstrip("uUlL")
    value = int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
    return _converted(const(value), _literal_type(value, kind, is_decimal=digits[0] != "0"))


def _character(text: str) -> Expr:
    """The value of a literal that is one `char`, which has a sign."""
    if not re.fullmatch(r"""'(?:[ -\[\]-~]|\\(?:[0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2}|[abfnrtv\\"']))'""", text):
        return unknown()
    return wrap(const(ord(text[1:-1].encode().decode("unicode_escape"))), 8, True)


def _literal_type(value: int, kind: str, is_decimal: bool) -> CType:
    """The first of C's types for a literal that can hold it."""
    unsigned = "unsigned" in kind or value >= 2**63
    limit = 2**31 if is_decimal and not unsigned else 2**32
    if "long" in kind or value >= limit:
        return _integer("unsigned long" if unsigned else "long", 64, not unsigned)
    return _integer("unsigned int", 32, False) if unsigned or value >= 2**31 else INT


def _name(name: str) -> _Typed:
    if name in ("true", "false"):
        return _Typed(_BOOL, const(int(name == "true")))
    if name in ("nullptr", "NULL"):
        return _Typed(CType("std::nullptr_t", Category.NULLPTR, 64), ZERO)
    return _Typed(_UNKNOWN, Expr("param", data=Symbol(0, name, False)))


def _type(node: Any) -> CType:
    if type(node.type).__name__ != "TypeDecl":
        return _POINTER if type(node.type).__name__ == "PtrDecl" else _UNKNOWN
    words = getattr(node.type.type, "names", ["$"])
    named = {**_TYPEDEFS, "float": _FLOAT, "double": _DOUBLE, "void": CType("void", Category.VOID)}
    if words[-1] in named:
        return named[words[-1]]
    bits = next((_INTEGER_BITS[word] for word in words if word in _INTEGER_BITS), 32)
    return _integer(" ".join(words), bits, "unsigned" not in words)


def _converted(expr: Expr, ctype: CType) -> _Typed:
    if ctype.category is Category.BOOL:
        return _Typed(ctype, binary("ne", expr, ZERO))
    if ctype.category is Category.INTEGER:
        return _Typed(ctype, wrap(expr, ctype.bits, ctype.signed))
    return _Typed(ctype, unknown() if ctype.category is Category.FLOAT else expr)


def _unary(op: str, operand: Any) -> _Typed:
    if op in ("sizeof", "_Alignof"):
        bits = (_type(operand) if type(operand).__name__ == "Typename" else _evaluate(operand).type).bits
        if not bits:
            return _Typed(_SIZE, unknown())
        return _Typed(_SIZE, const(bits // 8 if op == "sizeof" else min(bits // 8, 16)))
    inner = _evaluate(operand)
    if op == "!":
        return _Typed(_BOOL, negate(inner.expr))
    if op in _SIGNS:
        operation, left = _SIGNS[op]
        return _binary(operation, _Typed(INT, const(left)), inner)
    return _Typed(_POINTER if op == "&" else _UNKNOWN, unknown())


def _binary(op: str, a: _Typed, b: _Typed) -> _Typed:
    if op in ("both", "either"):
        return _Typed(_BOOL, binary(op, a.expr, b.expr))
    if op in ("shl", "shr"):
        return _converted(binary(op, a.expr, b.expr), _common(a.type))
    common = _common(a.type, b.type)
    expr = binary(op, _converted(a.expr, common).expr, _converted(b.expr, common).expr)
    return _Typed(_BOOL, expr) if op in CONDITIONS or op in ("gt", "ge") else _converted(expr, common)


def _common(*types: CType) -> CType:
    """The type that C's usual arithmetic conversions give. Any integer name gives way to a 64-bit operand."""
    for category in (Category.POINTER, Category.FLOAT):
        if chosen := [each for each in types if each.category is category]:
            return max(chosen, key=lambda each: each.bits)
    widest = max((INT, *types), key=lambda each: (each.bits, not each.signed))
    return _UNKNOWN if _UNKNOWN in types and widest.bits < 64 else widest
