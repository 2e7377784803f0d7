"""Evaluates an expression as far as its low bits are known."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.model.expr import FOLDS, OPAQUE, Expr, wrapped

EXACT = 128
Assignment = Mapping[Expr, int]


class Residue(NamedTuple):
    """A number that equals `value` modulo 2**bits. With `bits` at `EXACT`, it is `value`."""

    value: int
    bits: int

    @property
    def exact(self) -> int | None:
        return self.value if self.bits == EXACT else None

    @property
    def zeros(self) -> int:
        """How many low bits are known to be 0."""
        return min(self.bits, (self.value & -self.value).bit_length() - 1) if self.value else self.bits

    def modulo(self, power_of_two: int) -> int | None:
        return self.value % power_of_two if 1 << self.bits >= power_of_two else None


_NOTHING = Residue(0, 0)


@lru_cache(maxsize=1024)
def _partial(value: int, bits: int) -> Residue:
    bits = max(0, min(bits, 64))
    return Residue(value & ((1 << bits) - 1), bits)


def residue(expr: Expr, known: Assignment) -> Residue:
    op = expr.op
    if op == "const":
        return _exactly(expr.data)
    if not expr.args or op in OPAQUE:
        return _exactly(known[expr]) if expr in known else _NOTHING
    return _compound(expr, known) if known else _unaided(expr)


@lru_cache(maxsize=1024)
def _exactly(value: int) -> Residue:
    return Residue(value, EXACT)


@lru_cache(maxsize=8192)
def _unaided(expr: Expr) -> Residue:
    return _compound(expr, {})


def _compound(expr: Expr, known: Assignment) -> Residue:
    op, first = expr.op, residue(expr.args[0], known)
    if op == "convert":
        return first
    if op == "wrap":
        if first.bits == EXACT:
            return _exactly(wrapped(first.value, *expr.data))
        return _partial(first.value, min(first.bits, expr.data[0]))
    if op == "select":
        if first.bits == EXACT:
            return residue(expr.args[1 if first.value else 2], known)
        a, b = residue(expr.args[1], known), residue(expr.args[2], known)
        return _partial(a.value, Residue(a.value - b.value, min(a.bits, b.bits)).zeros)
    return _combine(op, first, residue(expr.args[1], known))


def _combine(op: str, a: Residue, b: Residue) -> Residue:
    if a.bits == b.bits == EXACT:
        value = FOLDS[op](a.value, b.value)
        return _NOTHING if value is None else _exactly(value)
    if op in ("mul", "and", "both") and 0 in (a.exact, b.exact):
        return _exactly(0)
    if op == "either" and (a.exact or b.exact):
        return _exactly(1)
    return _low_bits(op, a, b)


def _low_bits(op: str, a: Residue, b: Residue) -> Residue:
    """What is known of a result whose operands are not both exact."""
    bits = min(a.bits, b.bits)
    match op:
        case "add" | "sub" | "or" | "xor":
            return _partial(FOLDS[op](a.value, b.value) or 0, bits)
        case "mul":
            return _partial(a.value * b.value, min(a.bits + b.zeros, b.bits + a.zeros))
        case "and":
            return _partial(a.value & b.value, max(bits, a.zeros, b.zeros))
        case "min" | "max":
            return _partial(a.value, Residue(a.value - b.value, bits).zeros)
        case "shl" if b.exact in range(64):
            return _partial(a.value << b.value, a.bits + b.value)
        case "shr" if b.exact in range(64):
            return _partial(a.value >> b.value, a.bits - b.value)
        case "rem":  # It differs from `a` by a multiple of `b`.
            return _partial(a.value, min(a.bits, b.zeros))
    return _NOTHING
