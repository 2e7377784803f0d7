"""Integer, bit and predicate arithmetic. It computes every lane, whether or not that is active."""

from cudabuiltins.emulator.core.bits import ALL_BITS, extended, low_bits, sign_of
from cudabuiltins.emulator.core.c import (
    bint,
    cast,
    cfunc,
    count_leading_zeros,
    count_ones,
    exceptval,
    high_product,
    i32,
    i64,
    pointer,
    ref,
    u32,
    u64,
)
from cudabuiltins.emulator.core.state import window_of
from cudabuiltins.emulator.operations import REGION_SHIFT, Code, Flag, Op, Relation


@cfunc
def compute_integers(
    op: ref[Op], out: pointer[u64], a: pointer[u64], b: pointer[u64], c: pointer[u64]
) -> None:
    code, bits = op.code, op.bits
    kept, sign = low_bits(bits), sign_of(op, bits)
    if code == Code.MOVE:
        for lane in range(32):
            out[lane] = a[lane]
    elif code == Code.ADD:
        for lane in range(32):
            out[lane] = a[lane] + b[lane]
    elif code == Code.SUBTRACT:
        for lane in range(32):
            out[lane] = a[lane] - b[lane]
    elif code == Code.MULTIPLY_ADD:
        for lane in range(32):
            out[lane] = extended(a[lane], kept, sign) * extended(b[lane], kept, sign) + c[lane]
    elif code == Code.AND:
        for lane in range(32):
            out[lane] = a[lane] & b[lane]
    elif code == Code.OR:
        for lane in range(32):
            out[lane] = a[lane] | b[lane]
    elif code == Code.XOR:
        for lane in range(32):
            out[lane] = a[lane] ^ b[lane]
    elif code == Code.EXTEND:
        for lane in range(32):
            out[lane] = extended(a[lane], kept, sign)
    elif code == Code.PACK:
        for lane in range(32):
            out[lane] = a[lane] & kept | b[lane] << bits
    elif code == Code.SELECT:
        for lane in range(32):
            out[lane] = b[lane] ^ (a[lane] ^ b[lane]) & -(c[lane] & 1)
    elif code == Code.SHIFT_LEFT:
        for lane in range(32):
            out[lane] = a[lane] << cast(u32, b[lane]) if cast(u32, b[lane]) < 64 else 0
    elif code == Code.SHIFT_RIGHT:
        for lane in range(32):
            out[lane] = shifted_right(extended(a[lane], kept, sign), cast(u32, b[lane]), sign)
    elif code == Code.COMPARE:
        compare_integers(op, out, a, b)
    elif code == Code.TO_GENERIC:
        start = window_of(op.space)
        for lane in range(32):
            out[lane] = a[lane] & kept if (a[lane] & kept) >> 32 else (a[lane] & kept) + start
    elif code == Code.FROM_GENERIC:
        # A pointer to another space stays as it is, so that its use can say what it points to.
        space: u64 = op.space
        for lane in range(32):
            out[lane] = a[lane] - window_of(space) if a[lane] >> REGION_SHIFT == space else a[lane]
    else:
        for lane in range(32):
            out[lane] = rare_integer(
                op, extended(a[lane], kept, sign), extended(b[lane], kept, sign), c[lane]
            )


@cfunc
@exceptval(check=False)
def shifted_right(value: u64, count: u32, is_signed: u64) -> u64:
    if is_signed:
        return cast(u64, cast(i64, value) >> min(count, 63))
    return value >> count if count < 64 else 0


@cfunc
def compare_integers(op: ref[Op], out: pointer[u64], a: pointer[u64], b: pointer[u64]) -> None:
    spare = 64 - op.bits
    flip: u64 = 0 if op.flags & Flag.SIGNED else cast(u64, 1) << 63
    if_less: u64 = op.mode & Relation.LESS != 0
    if_equal: u64 = op.mode & Relation.EQUAL != 0
    if_greater: u64 = op.mode & Relation.GREATER != 0
    for lane in range(32):
        x, y = cast(i64, a[lane] << spare ^ flip), cast(i64, b[lane] << spare ^ flip)
        out[lane] = if_less if x < y else if_equal if x == y else if_greater


@cfunc
@exceptval(check=False)
def is_less(op: ref[Op], a: u64, b: u64) -> bint:
    """For values that are extended to 64 bits."""
    return cast(i64, a) < cast(i64, b) if op.flags & Flag.SIGNED else a < b


@cfunc
@exceptval(check=False)
def rare_integer(op: ref[Op], a: u64, b: u64, c: u64) -> u64:
    code = op.code
    if code == Code.MINIMUM:
        return a if is_less(op, a, b) else b
    if code == Code.MAXIMUM:
        return b if is_less(op, a, b) else a
    if code == Code.MULTIPLY_HIGH:
        return upper_half(op, a, b)
    if code == Code.DIVIDE:
        return quotient(op, a, b)
    if code == Code.REMAINDER:
        return a - quotient(op, a, b) * b
    if code == Code.PERMUTE:
        return permuted(a | b << 32, c)
    if code == Code.COUNT_ONES:
        return count_ones(a)
    if code == Code.COUNT_LEADING_ZEROS:
        return count_leading_zeros(a) - (64 - op.bits)
    if code == Code.REVERSE:
        return reversed_bits(a, op.bits)
    return nth_set_bit(a, cast(i64, b), cast(i32, c))


@cfunc
@exceptval(check=False)
def upper_half(op: ref[Op], a: u64, b: u64) -> u64:
    if op.bits < 64:
        return a * b >> op.bits
    high = high_product(a, b)
    if op.flags & Flag.SIGNED:
        high -= (a >> 63) * b + (b >> 63) * a
    return high


@cfunc
@exceptval(check=False)
def quotient(op: ref[Op], a: u64, b: u64) -> u64:
    """Toward zero. Division by zero gives all ones, as the hardware does."""
    if b == 0:
        return ALL_BITS
    if not op.flags & Flag.SIGNED:
        return a // b
    return -a if b == ALL_BITS else cast(u64, cast(i64, a) // cast(i64, b))


@cfunc
@exceptval(check=False)
def permuted(source: u64, choices: u64) -> u64:
    result: u64 = 0
    for at in range(4):
        choice = choices >> 4 * at
        byte = source >> 8 * (choice & 7) & 255
        if choice & 8:
            byte = 255 * (byte >> 7)
        result |= byte << 8 * at
    return result


@cfunc
@exceptval(check=False)
def reversed_bits(value: u64, bits: i64) -> u64:
    result: u64 = 0
    for at in range(bits):
        result = result << 1 | value >> at & 1
    return result


@cfunc
@exceptval(check=False)
def nth_set_bit(mask: u64, place: i64, count: i64) -> u64:
    """The place of the `count`th set bit from `place` on, downward for a negative count."""
    if count == 0:
        return place if place < 32 and mask >> place & 1 else ALL_BITS
    step = 1 if count > 0 else -1
    while 0 <= place < 32:
        if mask >> place & 1:
            count -= step
            if count == 0:
                return place
        place += step
    return ALL_BITS
