"""The integer operations of PTX, LLVM IR and MLIR, whose values have a width and no sign.

An expression equals its value modulo 2**width. It is wrapped only where more than that matters: for a
division, a comparison, a widening or an offset. A constant is kept as a signed number, so that adding
0xFFFFFFF0 subtracts 16, and a value of one bit as 0 or 1.
"""

from cudabuiltins.model.address import place_of, storages
from cudabuiltins.model.expr import (
    ONE,
    ZERO,
    Expr,
    binary,
    const,
    convert,
    negate,
    select,
    truth,
    wrap,
    wrapped,
)
from cudabuiltins.model.ranges import facts_of

_SIGNLESS = frozenset({"add", "sub", "mul", "and", "or", "xor"})
_SIGNED = {"sdiv": "div", "srem": "rem", "smin": "min", "smax": "max"}
_UNSIGNED = {"udiv": "div", "urem": "rem", "umin": "min", "umax": "max"}
_SHIFTS = frozenset({"shl", "ashr", "lshr"})
#: The operations, by LLVM's names.
ARITHMETIC = frozenset({*_SIGNLESS, *_SIGNED, *_UNSIGNED, *_SHIFTS})
#: What they come to on one bit.
_LOGIC = dict.fromkeys(("and", "mul", "umin", "smax"), "both")
_LOGIC |= dict.fromkeys(("or", "umax", "smin"), "either")
_LOGIC |= dict.fromkeys(("xor", "add", "sub"), "ne")


def held(value: Expr, bits: int) -> Expr:
    """A value as it is kept at this width."""
    if value.op == "const":
        if 0 <= value.data < 128 and bits >= 8:  # Most are, and this is a frequent step.
            return value
        number = wrapped(value.data, bits, bits > 1)
        return value if number == value.data else const(number, value.templated)
    if value.op == "add" and value.args[1].op == "const":
        term, offset = value.args
        if (kept := held(offset, bits)) is not offset:
            return binary("add", term, kept)
    return value


def as_number(value: Expr, bits: int, signed: bool) -> Expr:
    """The number that a value's bits stand for."""
    if bits == 1 and signed:
        return binary("sub", ZERO, wrap(value, 1, False))
    return wrap(value, bits, signed)


def as_index(value: Expr, bits: int) -> Expr:
    """The signed number by which an index moves an address of 64 bits."""
    return held(value, 64) if bits >= 64 else as_number(value, bits, True)


def computed(name: str, a: Expr, b: Expr, bits: int) -> Expr | None:
    """The result of one of `ARITHMETIC`, if it is defined."""
    if bits == 1:
        return _logic(name, truth(held(a, 1)), truth(held(b, 1)))
    if name in _SIGNLESS:
        return held(binary(name, _term(a, bits), _term(b, bits)), bits)
    if name in _SHIFTS:
        amount = wrap(b, bits, False)
        return None if amount.op == "const" and amount.data >= bits else shifted(name, a, amount, bits)
    signed = name in _SIGNED
    operation = _SIGNED[name] if signed else _UNSIGNED[name]
    return held(binary(operation, wrap(a, bits, signed), wrap(b, bits, signed)), bits)


def _term(value: Expr, bits: int) -> Expr:
    """An operand of a sum or a product. A parameter is wrapped, as a caller may yet make it a constant."""
    if value.op == "param" or (value.op == "wrap" and value.data == (bits, False)):
        return wrap(value, bits, True)
    return held(value, bits) if value.op == "const" else value


def _logic(name: str, a: Expr, b: Expr) -> Expr | None:
    operation = _LOGIC.get(name)
    if operation == "ne" and ONE in (a, b):
        return negate(b if a == ONE else a)
    return binary(operation, a, b) if operation else None


def shifted(name: str, value: Expr, amount: Expr, bits: int) -> Expr:
    if name == "shl":
        return held(binary("shl", _term(value, bits), amount), bits)
    return held(binary("shr", wrap(value, bits, name == "ashr"), amount), bits)


def compared(predicate: str, a: Expr, b: Expr, bits: int) -> Expr:
    """The result of a comparison such as `eq`, `slt` or `uge`."""
    signed = predicate.startswith("s") or (bits > 1 and not predicate.startswith("u"))
    return binary(predicate[-2:], as_number(a, bits, signed), as_number(b, bits, signed))


def resized(value: Expr, old: int, new: int, signed: bool) -> Expr:
    """A value extended or truncated to a new width. `signed` tells how it is extended."""
    return as_number(value, old, signed) if new > old else wrap(value, new, new > 1)


def chosen(condition: Expr, then: Expr, otherwise: Expr, bits: int) -> Expr:
    """The result of a `select`. On one bit, compilers write `&&` and `||` so."""
    condition, then, otherwise = held(condition, 1), held(then, bits), held(otherwise, bits)
    if bits == 1 and otherwise == ZERO:
        return binary("both", truth(condition), truth(then))
    if bits == 1 and then == ONE:
        return binary("either", truth(condition), truth(otherwise))
    return select(condition, then, otherwise)


def narrow_address(address: Expr) -> Expr:
    """An address that was computed in 32 bits, so that its offset into an array wraps around."""
    if address.op not in ("add", "sub", "select") or not any(each.size for each in storages(address)):
        return address
    if address.op == "select":
        condition, then, otherwise = address.args
        return select(condition, narrow_address(then), narrow_address(otherwise), address.data)
    place = place_of(address)
    if not (place and place.window and place.storage and place.storage.size):
        return address
    if facts_of(()).range(place.offset).within(-(2**31), 2**31 - 1):
        return address
    return convert(binary("add", place.base, wrap(place.offset, 32, True)), place.window)
