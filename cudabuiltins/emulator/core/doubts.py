"""Follows the bytes of doubtful reads through the registers, as Memcheck follows undefined values.

A read is doubtful if its bytes are unwritten or their copy is unfinished. It does harm only if its value
reaches a result, a branch or an address.
"""

from cudabuiltins.emulator.core.bits import ALL_BITS, copy_lanes, low_bits
from cudabuiltins.emulator.core.c import array, bint, cfunc, exceptval, i64, pointer, ref, u32, u64
from cudabuiltins.emulator.core.integers import compute_integers
from cudabuiltins.emulator.core.labels import Labels
from cudabuiltins.emulator.core.state import Warp
from cudabuiltins.emulator.operations import FIRST_COLLECTIVE, FIRST_CONTROL, ZERO, Code, Op

EACH_BYTE = 0x0101010101010101


@cfunc
@exceptval(check=False)
def doubts_of(warp: Warp, register: i64) -> pointer[u64]:
    return warp.doubts + 32 * register


@cfunc
@exceptval(check=False)
def labelled_bits(labels: u64) -> u64:
    """All bits of each byte that is not zero."""
    labels |= labels >> 4 & 0x0F * EACH_BYTE
    labels |= labels >> 2 & 0x03 * EACH_BYTE
    return ((labels | labels >> 1) & EACH_BYTE) * 255


@cfunc
def set_doubts(warp: Warp, register: i64, labels: pointer[u64], lanes: u32) -> None:
    row = doubts_of(warp, register)
    copy_lanes(row, labels, lanes)
    any_label: u64 = 0
    for lane in range(32):
        any_label |= row[lane]
    warp.is_doubted[register] = any_label != 0


@cfunc
def clear_doubts(warp: Warp, register: i64, lanes: u32) -> None:
    if warp.doubts and warp.is_doubted[register]:
        set_doubts(warp, register, doubts_of(warp, ZERO), lanes)


@cfunc
def require_certain(labels: Labels, warp: Warp, register: i64, lanes: u32) -> None:
    """Note that a register's value matters."""
    if warp.is_doubted[register]:
        for lane in range(32):
            if lanes >> lane & 1:
                labels.harm(doubts_of(warp, register)[lane])


@cfunc
def follow_effect(labels: Labels, warp: Warp, op: ref[Op], guarded: u32, active: u32) -> None:
    """All operands of an effect matter, apart from the values that it stores or passes to other lanes."""
    if op.guard >= 0:
        require_certain(labels, warp, op.guard, guarded)
    if not FIRST_COLLECTIVE <= op.code < FIRST_CONTROL:
        require_certain(labels, warp, op.a, active)
        require_certain(labels, warp, op.b, active)
        require_certain(labels, warp, op.c, active)
        clear_doubts(warp, op.d, active)
    require_certain(labels, warp, op.e, active)


@cfunc
def follow_arithmetic(labels: Labels, warp: Warp, op: ref[Op], guarded: u32, active: u32) -> None:
    """Label the result of an operation that is about to run."""
    result = array(u64, 32)
    if warp.is_doubted[op.a] or warp.is_doubted[op.b] or warp.is_doubted[op.c]:
        label_result(labels, warp, op, result)
        set_doubts(warp, op.d, result, active)
    else:
        clear_doubts(warp, op.d, active)
    if op.guard >= 0 and warp.is_doubted[op.guard]:
        guard, old = doubts_of(warp, op.guard), doubts_of(warp, op.d)
        for lane in range(32):
            result[lane] = old[lane]
            if guard[lane] and guarded >> lane & 1:
                result[lane] = spread(labels.merged(guard[lane] & 255, old[lane]), low_bits(op.width))
        set_doubts(warp, op.d, result, guarded)


@cfunc
@exceptval(check=False)
def spread(label: u64, bits: u64) -> u64:
    """A label in each byte that has any of these bits."""
    return label * EACH_BYTE & labelled_bits(bits)


@cfunc
def label_result(labels: Labels, warp: Warp, op: ref[Op], result: pointer[u64]) -> None:
    a, b, c = doubts_of(warp, op.a), doubts_of(warp, op.b), doubts_of(warp, op.c)
    uncertain = array(u64, 32)
    find_uncertain_bits(warp, op, uncertain)
    for lane in range(32):
        bits = uncertain[lane] & low_bits(op.width)
        if not bits:
            result[lane] = 0
        elif op.code == Code.SELECT and not c[lane]:
            result[lane] = (a[lane] if warp.row(op.c)[lane] & 1 else b[lane]) & labelled_bits(bits)
        else:
            label = labels.merged(labels.merged(labels.merged(0, a[lane]), b[lane]), c[lane])
            result[lane] = spread(label, bits)
            if not only_moves(op):
                labels.note_computing(label)


@cfunc
@exceptval(check=False)
def only_moves(op: ref[Op]) -> bint:
    """Compilers take structs apart and put them together with these."""
    if op.code in (Code.SHIFT_LEFT, Code.SHIFT_RIGHT, Code.AND, Code.OR):
        return True
    return op.code in (Code.MOVE, Code.EXTEND, Code.PACK, Code.PERMUTE, Code.SELECT)


@cfunc
def find_uncertain_bits(warp: Warp, op: ref[Op], out: pointer[u64]) -> None:
    """The bits of a result that doubtful bytes may change."""
    a, b, c = array(u64, 32), array(u64, 32), array(u64, 32)
    for lane in range(32):
        a[lane] = labelled_bits(doubts_of(warp, op.a)[lane])
        b[lane] = labelled_bits(doubts_of(warp, op.b)[lane])
        c[lane] = labelled_bits(doubts_of(warp, op.c)[lane])
    code = op.code
    # What only moves bits moves the uncertain ones alike, unless it is uncertain where to.
    if code == Code.SHIFT_LEFT or code == Code.SHIFT_RIGHT:
        compute_integers(op, out, a, warp.row(op.b), c)
        for lane in range(32):
            out[lane] = ALL_BITS if b[lane] else out[lane]
    elif code in (Code.MOVE, Code.EXTEND, Code.PACK, Code.PERMUTE, Code.SELECT):
        compute_integers(op, out, a, b, warp.row(op.c))
        for lane in range(32):
            out[lane] = ALL_BITS if c[lane] else out[lane]
    else:
        kept = low_bits(op.bits)
        for lane in range(32):
            x, y = warp.row(op.a)[lane], warp.row(op.b)[lane]
            out[lane] = uncertain_bits(op, x, y, a[lane] & kept, b[lane] & kept)
            if c[lane] & low_bits(op.width):
                out[lane] = ALL_BITS


@cfunc
@exceptval(check=False)
def uncertain_bits(op: ref[Op], x: u64, y: u64, in_x: u64, in_y: u64) -> u64:
    either = in_x | in_y
    if op.code == Code.AND:
        return either & (x | in_x) & (y | in_y)
    if op.code == Code.OR:
        return either & (~x | in_x) & (~y | in_y)
    if op.code == Code.XOR:
        return either
    if op.code == Code.ADD or op.code == Code.SUBTRACT:
        return either | -either
    kept = low_bits(op.bits)
    if op.code == Code.MULTIPLY_ADD and not ((x | in_x) & kept and (y | in_y) & kept):
        return 0
    return ALL_BITS if either else 0


@cfunc
@exceptval(check=False)
def has_label(labels: pointer[u64], count: i64) -> bint:
    found: u64 = 0
    for at in range(count):
        found |= labels[at]
    return found != 0
