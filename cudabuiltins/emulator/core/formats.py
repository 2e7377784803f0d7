"""PTX's floating-point formats. Values are computed as doubles, and rounded once, in software."""

from cudabuiltins.emulator.core.bits import low_bits
from cudabuiltins.emulator.core.c import (
    as_double,
    as_single,
    bint,
    cast,
    cfunc,
    copysign,
    double,
    double_bits,
    exceptval,
    fabs,
    half_value,
    i64,
    isfinite,
    isnan,
    nextafter,
    signbit,
    single,
    single_bits,
    u64,
)
from cudabuiltins.emulator.operations import Format, Rounding

DOUBLE_INFINITY = 0x7FF0000000000000
DOUBLE_FRACTION = (1 << 52) - 1


@cfunc
@exceptval(check=False)
def widened(bits: u64, kind: i64) -> double:
    if kind == Format.F32:
        return as_single(bits)
    if kind == Format.F16:
        return half_value(bits)
    if kind == Format.BF16:
        return as_single(bits << 16)
    if kind == Format.TF32:
        return as_single(bits & 0xFFFFE000)
    if kind == Format.E5M2:
        return half_value(bits << 8)
    return as_double(bits) if kind == Format.F64 else widened_small(bits, kind)


@cfunc
@exceptval(check=False)
def exponent_width(kind: i64) -> i64:
    if kind == Format.F16 or kind == Format.E5M2:
        return 5
    if kind == Format.E2M3 or kind == Format.E2M1:
        return 2
    return 4 if kind == Format.E4M3 else 3 if kind == Format.E3M2 else 8


@cfunc
@exceptval(check=False)
def fraction_width(kind: i64) -> i64:
    if kind == Format.E5M2 or kind == Format.E3M2:
        return 2
    if kind == Format.E4M3 or kind == Format.E2M3:
        return 3
    if kind == Format.E2M1:
        return 1
    return 23 if kind == Format.F32 else 7 if kind == Format.BF16 else 10


@cfunc
@exceptval(check=False)
def power_of_two(exponent: i64) -> double:
    return as_double(cast(u64, 1023 + exponent) << 52)


@cfunc
@exceptval(check=False)
def widened_small(bits: u64, kind: i64) -> double:
    """A value in a format that has no infinity."""
    if kind == Format.UE8M0:
        return as_single(0x7FFFFFFF) if bits & 255 == 255 else power_of_two(cast(i64, bits & 255) - 127)
    if kind == Format.E4M3 and bits & 127 == 127:
        return as_single(0x7FFFFFFF)
    exponent_bits, fraction_bits = exponent_width(kind), fraction_width(kind)
    exponent = cast(i64, bits >> fraction_bits & low_bits(exponent_bits))
    significand = cast(i64, bits & low_bits(fraction_bits)) + (1 << fraction_bits if exponent else 0)
    size = significand * power_of_two(max(exponent, 1) + 1 - (1 << exponent_bits - 1) - fraction_bits)
    return -size if bits >> exponent_bits + fraction_bits & 1 else size


@cfunc
@exceptval(check=False)
def narrowed_to_power(value: double, rounding: i64, stays_finite: bint) -> u64:
    if isnan(value):
        return 255
    bits = double_bits(fabs(value))
    exponent = cast(i64, bits >> 52) - 1023 + 127 + (rounding == Rounding.UP and bits & DOUBLE_FRACTION != 0)
    return min(max(exponent, 0), 254 if stays_finite else 255)


@cfunc
@exceptval(check=False)
def flushed(value: double, kind: i64) -> double:
    """Zero, with its sign, in place of a subnormal value."""
    least_exponent = -14 if kind == Format.F16 else -1022 if kind == Format.F64 else -126
    return copysign(0.0, value) if fabs(value) < as_double(cast(u64, 1023 + least_exponent) << 52) else value


@cfunc
@exceptval(check=False)
def is_rounded_outward(rounding: i64, is_negative: bint) -> bint:
    return rounding == (Rounding.DOWN if is_negative else Rounding.UP)


@cfunc
@exceptval(check=False)
def narrowed(value: double, kind: i64, rounding: i64, stays_finite: bint) -> u64:
    """The bits of a value in a format."""
    if kind == Format.F64:
        return double_bits(value)
    if kind == Format.F32 and rounding == Rounding.NEAREST and not stays_finite:
        return single_bits(cast(single, value))
    if kind == Format.UE8M0:
        return narrowed_to_power(value, rounding, stays_finite)
    fraction_bits: i64 = fraction_width(kind)
    exponent_bits: i64 = exponent_width(kind)
    padding: i64 = 13 if kind == Format.TF32 else 0
    if isnan(value):
        return low_bits(exponent_bits + fraction_bits) << padding
    is_negative: bint = signbit(value) != 0
    size: u64 = rounded_size(double_bits(fabs(value)), fraction_bits, exponent_bits, rounding, is_negative)
    infinity: u64 = low_bits(exponent_bits) << fraction_bits
    if kind >= Format.E4M3:
        size = min(size, low_bits(exponent_bits + fraction_bits) - cast(u64, kind == Format.E4M3))
    elif size >= infinity:
        is_nearest = rounding == Rounding.NEAREST or rounding == Rounding.NEAREST_AWAY
        overflows = is_nearest or is_rounded_outward(rounding, is_negative) or not isfinite(value)
        size = infinity if overflows and not stays_finite else infinity - 1
    return (cast(u64, is_negative) << exponent_bits + fraction_bits | size) << padding


@cfunc
@exceptval(check=False)
def rounded_size(bits: u64, fraction_bits: i64, exponent_bits: i64, rounding: i64, is_negative: bint) -> u64:
    """The exponent and the fraction of a positive double in a narrower format, which they may overflow."""
    exponent: i64 = cast(i64, bits >> 52) - 1023 + (1 << exponent_bits - 1) - 1
    significand: u64 = bits & DOUBLE_FRACTION | cast(u64, bits > DOUBLE_FRACTION) << 52
    dropped: i64 = 52 - fraction_bits
    if exponent < 1:
        dropped = min(dropped + 1 - exponent, 62)
        exponent = 1
    kept = significand >> dropped
    rest = significand & low_bits(dropped)
    half = cast(u64, 1) << dropped - 1
    if rounding == Rounding.NEAREST:
        kept += rest + (kept & 1) > half
    elif rounding == Rounding.NEAREST_AWAY:
        kept += rest >= half
    elif rest and is_rounded_outward(rounding, is_negative):
        kept += 1
    return (cast(u64, exponent - 1) << fraction_bits) + kept


@cfunc
@exceptval(check=False)
def summed(a: double, b: double, kind: i64, rounding: i64) -> double:
    """A sum that `narrowed` rounds as it would the exact one: for a narrower format, it is rounded to odd."""
    total = a + b
    if kind == Format.F64 and rounding == Rounding.NEAREST:
        return total
    if total == 0:
        return -(-a - b) if rounding == Rounding.DOWN else total
    if not isfinite(total):
        is_exact = not (isfinite(a) and isfinite(b))
        return total if is_exact or is_rounded_outward(rounding, total < 0) else nextafter(total, 0.0)
    part = total - a
    error = (a - (total - part)) + (b - part)
    if error == 0:
        return total
    if kind != Format.F64:
        moves: bint = double_bits(total) & 1 == 0
    elif rounding == Rounding.TO_ZERO:
        moves = (error < 0) != (total < 0)
    else:
        moves = is_rounded_outward(rounding, error < 0)
    return nextafter(total, copysign(as_double(DOUBLE_INFINITY), error)) if moves else total
