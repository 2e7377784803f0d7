"""PTX's floating-point formats. Values are computed as float64, and then rounded once."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cudabuiltins.emulator.faults import Array


class Format(NamedTuple):
    precision: int
    least_exponent: int  # of the smallest normal number, as `frexp` counts
    largest: float


FORMATS = {
    "f16": Format(11, -13, 65504.0),
    "bf16": Format(8, -125, float.fromhex("0x1.fep127")),
    "tf32": Format(11, -125, float.fromhex("0x1.ffcp127")),
    "f32": Format(24, -125, float.fromhex("0x1.fffffep127")),
    "f64": Format(53, -1021, float.fromhex("0x1.fffffffffffffp1023")),
}
TO_INTEGER = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}
_NATIVE = {"f16": np.float16, "f32": np.float32, "tf32": np.float32, "f64": np.float64}


def widen(bits: Array, kind: str) -> Array:
    if kind == "bf16":
        return (bits.astype(np.uint32) << 16).view(np.float32).astype(np.float64)
    return bits.view(_NATIVE[kind]).astype(np.float64)


def narrow(value: Array, kind: str, mode: str = "rn") -> Array:
    """The bits of the value in this format."""
    if kind != "f64" and (mode != "rn" or kind in ("bf16", "tf32")):
        precision, least, largest = FORMATS[kind]
        step = np.ldexp(1.0, np.maximum(np.frexp(value)[1], least) - precision)
        steps = value / step
        rounded = (
            np.trunc(steps + np.copysign(0.5, steps)) if mode == "rna" else TO_INTEGER[mode](steps)
        ) * step
        high = largest if mode in ("rz", "rm") else np.inf
        low = -largest if mode in ("rz", "rp") else -np.inf
        rounded = np.where(rounded > largest, high, np.where(rounded < -largest, low, rounded))
        value = np.where(np.isfinite(value), rounded, value)
    if kind == "bf16":
        return (value.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    native = value.astype(_NATIVE[kind])
    return native.view(f"u{native.itemsize}")


def flushed(value: Array, kind: str) -> Array:
    return np.where(np.abs(value) < 2.0 ** (FORMATS[kind].least_exponent - 1), np.copysign(0.0, value), value)


def sticky_sum(a: Array, b: Array) -> Array:
    """The sum rounded to odd, which any narrower format then rounds as it would the exact sum."""
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    inexact = np.isfinite(total) & (error != 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(inexact, np.nextafter(total, np.copysign(np.inf, error)), total)


def fused(a: Array, b: Array, c: Array) -> Array:
    """`a * b + c` in float64, rounded once."""
    result: Array = a * b + c
    exact = np.isfinite(a) & np.isfinite(b)
    result = np.where(exact & np.isinf(c), c, result)
    for at in np.flatnonzero(exact & np.isfinite(c) & (a != 0) & (b != 0)):
        value = Fraction(a[at]) * Fraction(b[at]) + Fraction(c[at])
        result[at] = float(value) if abs(value) < 2**1024 - 2**970 else np.inf * (1 if value > 0 else -1)
    return result
