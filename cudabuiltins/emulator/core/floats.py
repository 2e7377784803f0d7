"""Floating-point arithmetic and conversions.

An `.approx` function gives the rounded value of the C library's.
"""

from cudabuiltins.emulator.core.bits import extended, low_bits, sign_of
from cudabuiltins.emulator.core.c import (
    as_single,
    bint,
    cast,
    ceil,
    cfunc,
    cos,
    double,
    exceptval,
    exp2,
    first_lane,
    floor,
    fma,
    fuse_singles,
    i64,
    isnan,
    ldexp,
    log2,
    pointer,
    ref,
    rint,
    signbit,
    sin,
    single_bits,
    sqrt,
    tanh,
    trunc,
    u32,
    u64,
)
from cudabuiltins.emulator.core.formats import flushed, narrowed, summed, widened
from cudabuiltins.emulator.core.integers import shifted_right
from cudabuiltins.emulator.exact import rounded_exactly
from cudabuiltins.emulator.operations import Code, Flag, Format, Function, Op, Relation, Rounding


@cfunc
def compute_singles(
    op: ref[Op], out: pointer[u64], a: pointer[u64], b: pointer[u64], c: pointer[u64]
) -> None:
    if op.mode == Function.FUSED:
        fuse_singles(out, a, b, c)
    elif op.mode == Function.ADD:
        for lane in range(32):
            out[lane] = single_bits(as_single(a[lane]) + as_single(b[lane]))
    elif op.mode == Function.SUBTRACT:
        for lane in range(32):
            out[lane] = single_bits(as_single(a[lane]) - as_single(b[lane]))
    else:
        for lane in range(32):
            out[lane] = single_bits(as_single(a[lane]) * as_single(b[lane]))


@cfunc
def compute_floats(
    op: ref[Op], out: pointer[u64], a: pointer[u64], b: pointer[u64], c: pointer[u64], lanes: u32
) -> None:
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        if op.code == Code.FLOAT:
            out[lane] = finished(op, applied(op, operand(op, a[lane]), operand(op, b[lane]), c[lane]))
        elif op.code == Code.FLOAT_COMPARE:
            out[lane] = op.mode & relation_of(operand(op, a[lane]), operand(op, b[lane])) != 0
        elif op.code == Code.FLOAT_TO_INTEGER:
            out[lane] = as_integer(op, whole(operand(op, a[lane]), op.rounding))
        else:
            out[lane] = finished(op, from_integer(op, a[lane]))


@cfunc
@exceptval(check=False)
def operand(op: ref[Op], bits: u64) -> double:
    value = widened(bits, op.source)
    return flushed(value, op.source) if op.flags & Flag.FLUSH_INPUTS else value


@cfunc
@exceptval(check=False)
def finished(op: ref[Op], value: double) -> u64:
    """A result, clamped and rounded."""
    if op.flags & Flag.SATURATE:
        value = min(value, 1.0) if value > 0 else 0.0
    if op.flags & Flag.RELU and value <= 0:
        value = 0.0
    bits = narrowed(value, op.result, op.rounding, op.flags & Flag.FINITE)
    if op.flags & Flag.FLUSH_RESULT:
        return narrowed(flushed(widened(bits, op.result), op.result), op.result, Rounding.NEAREST, False)
    return bits


@cfunc
def applied(op: ref[Op], a: double, b: double, third: u64) -> double:
    function = op.mode
    if function == Function.SAME:
        return a
    if function == Function.ADD or function == Function.SUBTRACT:
        return summed(a, b if function == Function.ADD else -b, op.result, op.rounding)
    if function == Function.MINIMUM or function == Function.MAXIMUM:
        return extreme(a, b, function == Function.MINIMUM, op.flags & Flag.KEEP_NAN)
    if function == Function.WHOLE:
        return whole(a, op.rounding)
    if function != Function.FUSED:
        c, nearest = 0.0, elementary(function, a, b)
    elif op.result == Format.F64:
        c = operand(op, third)
        nearest = fma(a, b, c)
    else:  # The product is exact in a double.
        return summed(a * b, operand(op, third), op.result, op.rounding)
    if op.result == Format.F64 and op.rounding != Rounding.NEAREST:
        return rounded_exactly(function, op.rounding, nearest, a, b, c)
    return nearest


@cfunc
@exceptval(check=False)
def elementary(function: i64, a: double, b: double) -> double:
    if function == Function.MULTIPLY:
        return a * b
    if function == Function.DIVIDE:
        return a / b
    if function == Function.ROOT:
        return sqrt(a)
    if function == Function.RECIPROCAL_ROOT:
        return 1 / sqrt(a)
    if function == Function.EXP2:
        return exp2(a)
    if function == Function.LOG2:
        return log2(a)
    if function == Function.SINE:
        return sin(a)
    return cos(a) if function == Function.COSINE else tanh(a)


@cfunc
@exceptval(check=False)
def extreme(a: double, b: double, wants_least: bint, keeps_nan: bint) -> double:
    """Minus zero counts as less than plus zero."""
    if isnan(a):
        return a if keeps_nan else b
    if isnan(b):
        return b if keeps_nan else a
    is_first_less = signbit(a) != 0 if a == b else a < b
    return a if is_first_less == wants_least else b


@cfunc
@exceptval(check=False)
def relation_of(a: double, b: double) -> i64:
    if a < b:
        return Relation.LESS
    if a > b:
        return Relation.GREATER
    return Relation.EQUAL if a == b else Relation.UNORDERED


@cfunc
@exceptval(check=False)
def whole(value: double, rounding: i64) -> double:
    if rounding == Rounding.NEAREST:
        return rint(value)
    if rounding == Rounding.TO_ZERO:
        return trunc(value)
    return floor(value) if rounding == Rounding.DOWN else ceil(value)


@cfunc
@exceptval(check=False)
def as_integer(op: ref[Op], value: double) -> u64:
    """It saturates. A NaN gives the top bit if either side has 64 bits, and otherwise 0."""
    sign = sign_of(op, op.width)
    most = low_bits(op.width) - sign
    if isnan(value):
        is_wide = op.source == Format.F64 or op.width == 64
        return extended(cast(u64, is_wide) << op.width - 1, low_bits(op.width), sign)
    if value >= cast(double, most):
        return most
    if value <= -cast(double, sign):
        return -sign
    return cast(u64, cast(i64, value)) if sign else cast(u64, value)


@cfunc
@exceptval(check=False)
def from_integer(op: ref[Op], bits: u64) -> double:
    value = extended(bits, low_bits(op.bits), sign_of(op, op.bits))
    if op.bits < 64:
        return cast(double, cast(i64, value))
    high = cast(double, cast(i64, shifted_right(value, 32, op.flags & Flag.SIGNED)))
    return summed(ldexp(high, 32), cast(double, value & 0xFFFFFFFF), op.result, op.rounding)
