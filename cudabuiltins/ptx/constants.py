"""The arithmetic of PTX's constant expressions, in which each integer is an `.s64` or a `.u64`.

The rules are those of the PTX ISA, "Integer Constant Expression Evaluation". ptxas departs from them twice,
and is followed: a remainder is unsigned, and `?:` keeps the type of the arm that it picks.
"""

from typing import NamedTuple

from cudabuiltins.model.expr import FOLDS, wrapped

#: The binary operators, from those that bind least to those that bind most.
_LEVELS = (
    {"||": "either"},
    {"&&": "both"},
    {"|": "or"},
    {"^": "xor"},
    {"&": "and"},
    {"==": "eq", "!=": "ne"},
    {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
    {"<<": "shl", ">>": "shr"},
    {"+": "add", "-": "sub"},
    {"*": "mul", "/": "div", "%": "rem"},
)
PRECEDENCE = {symbol: level for level, operators in enumerate(_LEVELS) for symbol in operators}
_OPERATIONS = {symbol: name for operators in _LEVELS for symbol, name in operators.items()}
_MIRRORED = {"gt": "lt", "ge": "le"}
_TESTS = frozenset({"either", "both", "eq", "ne", "lt", "le"})


class Constant(NamedTuple):
    value: int
    signed: bool = True

    @classmethod
    def of(cls, value: int, signed: bool) -> "Constant":
        return cls(wrapped(value, 64, signed), signed)


def literal(value: int, suffixed: bool) -> Constant:
    """A literal is signed, unless it has the suffix `U` or is too large for that."""
    return Constant.of(value, signed=not suffixed and wrapped(value, 64, True) >= 0)


def fold_unary(symbol: str, operand: Constant) -> Constant:
    """Apply a sign, a negation, or a cast, whose symbol is its type."""
    match symbol:
        case "-":
            return Constant.of(-operand.value, operand.signed)
        case "~":
            return Constant.of(~operand.value, signed=False)
        case "!":
            return Constant(int(not operand.value))
        case "s64" | "u64":
            return Constant.of(operand.value, signed=symbol == "s64")
    return operand


def fold_binary(symbol: str, left: Constant, right: Constant) -> Constant | None:
    """Apply an operator. A division by zero has no result."""
    operation = _OPERATIONS[symbol]
    if operation in _MIRRORED:
        operation, left, right = _MIRRORED[operation], right, left
    if operation in ("shl", "shr"):
        signed = left.signed
        result = FOLDS[operation](left.value, right.value % 64)
    else:
        signed = left.signed and right.signed and operation != "rem"
        result = FOLDS[operation](wrapped(left.value, 64, signed), wrapped(right.value, 64, signed))
    if result is None:
        return None
    return Constant.of(result, signed or operation in _TESTS)
