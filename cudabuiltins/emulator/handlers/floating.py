"""Floating-point arithmetic, and conversions. An `.approx` function gives the correctly rounded result."""

import operator
from collections.abc import Callable

import numpy as np

from cudabuiltins.emulator.decoding import Action, Decoder, dtype_of, executes
from cudabuiltins.emulator.faults import Array, Unsupported
from cudabuiltins.emulator.floats import FORMATS, TO_INTEGER, flushed, fused, narrow, sticky_sum, widen

Function = Callable[..., Array]
_ORDERS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


def _extreme(pick: Function, negative: bool) -> Function:
    """Minus zero counts as less than plus zero."""
    return lambda a, b: np.where(a == b, np.where(np.signbit(a) == negative, a, b), pick(a, b))


_FUNCTIONS: dict[str, Function] = {
    "add": sticky_sum,
    "sub": lambda a, b: sticky_sum(a, -b),
    "mul": operator.mul,
    "div": operator.truediv,
    **dict.fromkeys(("fma", "mad"), lambda a, b, c: sticky_sum(a * b, c)),
    "min": _extreme(np.fmin, True),
    "max": _extreme(np.fmax, False),
    "neg": operator.neg,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "rcp": np.reciprocal,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "copysign": lambda a, b: np.copysign(b, a),
}
_DOUBLE: dict[str, Function] = {"add": operator.add, "sub": operator.sub, "fma": fused, "mad": fused}


def is_float(kind: str) -> bool:
    return kind.removesuffix("x2") in FORMATS


def _finisher(d: Decoder, kind: str, mode: str, flushes: bool) -> Function:
    """Clamps and rounds a result."""
    saturates, positive, finite = d.take("sat"), d.take("relu"), d.take("satfinite")

    def finish(value: Array) -> Array:
        if saturates:
            value = np.where(value > 0, np.minimum(value, 1), 0.0)
        if positive:
            value = np.where(value <= 0, 0.0, value)
        if finite:
            value = np.clip(value, -FORMATS[kind].largest, FORMATS[kind].largest)
        bits = narrow(value, kind, mode)
        return narrow(flushed(widen(bits, kind), kind), kind) if flushes else bits

    return finish


@executes("fma sqrt rcp rsqrt ex2 lg2 sin cos tanh copysign")
def float_only(d: Decoder) -> Action:
    return float_arithmetic(d, d.kind())


def float_arithmetic(d: Decoder, packed: str) -> Action:
    kind, mode, flushes = packed.removesuffix("x2"), d.take("rn rz rm rp", "rn"), bool(d.take("ftz"))
    d.take("approx full")
    if kind not in FORMATS or d.name not in _FUNCTIONS or (kind == "f64" and mode != "rn"):
        raise Unsupported("this arithmetic is not modelled for its type or its rounding")
    function = (_DOUBLE.get(d.name) if kind == "f64" else None) or _FUNCTIONS[d.name]
    if d.name in ("min", "max") and d.take("NaN"):
        function = _extreme(np.minimum if d.name == "min" else np.maximum, d.name == "min")
    if mode == "rm" and d.name in (
        "add",
        "sub",
        "fma",
        "mad",
    ):  # An exact zero is negative when rounding down.
        upward, signs = function, (-1, 1, -1) if d.name in ("fma", "mad") else (-1, -1)
        function = lambda *values: -upward(*map(operator.mul, signs, values))  # noqa: E731
    finish, lane, whole = _finisher(d, kind, mode, flushes), dtype_of(kind), dtype_of(packed)

    def compute(*operands: Array) -> Array:
        values = (widen(np.ascontiguousarray(each).view(lane), kind) for each in operands)
        return finish(function(*((flushed(each, kind) for each in values) if flushes else values))).view(
            whole
        )

    return d.pure(compute, *d.readers(packed))


@executes("testp")
def classify(d: Decoder) -> Action:
    word, kind = d.take("finite infinite number notanumber"), d.kind()
    tests: dict[str, Function] = {"finite": np.isfinite, "infinite": np.isinf, "notanumber": np.isnan}
    test = tests.get(word, lambda value: ~np.isnan(value))
    return d.pure(lambda bits: test(widen(bits, kind)), *d.readers(kind))


def comparison(d: Decoder, kind: str) -> Function:
    if not is_float(kind):
        word = d.take(" ".join([*_ORDERS, *_UNSIGNED]))
        order: Function = _ORDERS[_UNSIGNED.get(word, word)]
        return order
    word, flushes = (
        d.take(" ".join([*_ORDERS, *(f"{name}u" for name in _ORDERS), "num", "nan"])),
        d.take("ftz"),
    )
    unordered_counts = word[2:] == "u" or word == "nan"
    ordered = _ORDERS[word[:2]] if word not in ("num", "nan") else lambda *_: word == "num"

    def test(*operands: Array) -> Array:
        a, b = (flushed(widen(each, kind), kind) if flushes else widen(each, kind) for each in operands)
        return np.where(np.isnan(a) | np.isnan(b), unordered_counts, ordered(a, b))

    return test


@executes("cvt")
def convert(d: Decoder) -> Action:
    new, old = d.kind(), d.kind()
    if "x" in old or ("x" in new and not is_float(new)):
        raise Unsupported("this conversion is not modelled")
    if not (is_float(new) or is_float(old)):
        dtype = dtype_of(new)
        if not d.take("sat"):
            return d.pure(lambda a: a.astype(dtype), *d.readers(old))
        given, wanted = np.iinfo(dtype_of(old)), np.iinfo(dtype)
        low, high = max(given.min, wanted.min), min(given.max, wanted.max)
        return d.pure(lambda a: np.clip(a, low, high).astype(dtype), *d.readers(old))
    whole, mode, flushes = d.take("rni rzi rmi rpi"), d.take("rn rz rm rp rna", "rn"), bool(d.take("ftz"))

    def value_of(a: Array) -> Array:
        value = widen(a, old) if is_float(old) else _from_integer(a, exact=new == "f64")
        value = flushed(value, old) if flushes and old == "f32" else value
        return TO_INTEGER[whole[:2]](value) if whole else value

    if not is_float(new):
        d.take("sat")
        return d.pure(lambda a: _to_integer(value_of(a), new), *d.readers(old))
    if (new, mode) != (new, "rn") and new == "f64" and old in ("s64", "u64"):
        raise Unsupported("this rounding is not modelled for `.f64`")
    kind = new.removesuffix("x2")
    finish = _finisher(d, kind, mode, flushes and kind == "f32")
    if kind == new:
        return d.pure(lambda a: finish(value_of(a)), *d.readers(old))
    return d.pure(
        lambda a, b: finish(value_of(a)).astype(np.uint32) << 16 | finish(value_of(b)), *d.readers(old)
    )


def _from_integer(a: Array, exact: bool) -> Array:
    if a.itemsize < 8 or exact:
        return a.astype(np.float64)
    return sticky_sum((a >> 32).astype(np.float64) * 2.0**32, (a & 0xFFFFFFFF).astype(np.float64))


def _to_integer(value: Array, kind: str) -> Array:
    """It saturates. NaN gives 0, or the top bit for a 64-bit result."""
    limits = np.iinfo(dtype_of(kind))
    above = value >= 2.0 ** int(limits.max).bit_length()
    result = np.where(above | np.isnan(value), 0, np.maximum(value, limits.min)).astype(limits.dtype)
    result[above] = limits.max
    result[np.isnan(value)] = np.array(1 << 63 if limits.bits == 64 else 0, np.uint64).astype(limits.dtype)
    return result
