"""Matrices whose elements are spread over a warp's lanes.

A lane holds a run of adjacent elements of row `lane // 4`, and runs go down the rows first. A run of A or B
fills a register, and one of the sums has two elements. B is held transposed.
"""

from cudabuiltins.emulator.core.bits import ALL_LANES, extended, fill_lanes, low_bits
from cudabuiltins.emulator.core.c import (
    array,
    as_single,
    bint,
    cast,
    cfunc,
    double,
    exceptval,
    i32,
    i64,
    pointer,
    ref,
    single,
    single_bits,
    struct,
    u64,
    widen_halves,
)
from cudabuiltins.emulator.core.doubts import clear_doubts, doubts_of, has_label, set_doubts, spread
from cudabuiltins.emulator.core.formats import narrowed, widened
from cudabuiltins.emulator.core.labels import Labels
from cudabuiltins.emulator.core.state import Warp
from cudabuiltins.emulator.operations import Element, Format, Op, Rounding


@struct
class Fragment:
    """How one operand lies in registers, and in a tile of doubles."""

    registers: pointer[i32]
    rows: i64
    columns: i64
    kind: i64
    width: i64
    sign: u64
    run: i64
    row_step: i64
    column_step: i64


@cfunc
@exceptval(check=False)
def bits_of(element: i64) -> i64:
    return element >> Element.BITS_SHIFT & 255


@cfunc
@exceptval(check=False)
def factor_in(
    registers: pointer[i32], element: i64, rows: i64, columns: i64, row_step: i64, step: i64
) -> Fragment:
    width = bits_of(element)
    sign = cast(u64, 1) << width - 1 if element & Element.SIGNED else 0
    return Fragment(registers, rows, columns, element & 255, width, sign, max(32 // width, 1), row_step, step)


@cfunc
@exceptval(check=False)
def sums_in(registers: pointer[i32], op: ref[Op], rows: i64, columns: i64) -> Fragment:
    return Fragment(registers, rows, columns, op.result, op.width, 1 << 31, 2, columns, 1)


@cfunc
@exceptval(check=False)
def register_count(fragment: Fragment) -> i64:
    return fragment.rows * fragment.columns * min(fragment.width, 32) >> 10


@cfunc
@exceptval(check=False)
def corner(fragment: Fragment, at: i64) -> i64:
    """The place in the tile of the first element that lane 0 has in a register."""
    within: i64 = 0
    if fragment.run * fragment.width > 32 and fragment.run == 2:  # Its run takes two registers.
        within, at = at & 1, at >> 1
    bands = fragment.rows >> 3
    row, column = 8 * (at % bands), 4 * fragment.run * (at // bands) + within
    return row * fragment.row_step + column * fragment.column_step


@cfunc
@exceptval(check=False)
def place_of_lane(fragment: Fragment, lane: i64) -> i64:
    return (lane >> 2) * fragment.row_step + (lane & 3) * fragment.run * fragment.column_step


@cfunc
def unpack(warp: Warp, fragment: Fragment, tile: pointer[double]) -> None:
    kind, width, step = fragment.kind, fragment.width, fragment.column_step
    for at in range(register_count(fragment)):
        values, start = warp.row(fragment.registers[at]), tile + corner(fragment, at)
        if kind == Format.F16 or kind == Format.BF16:
            unpack_halves(values, kind, start, fragment.row_step, step)
        elif kind == Format.F32:
            for row in range(8):
                for part in range(4):
                    start[row * fragment.row_step + 2 * part] = as_single(values[4 * row + part])
        else:
            for part in range(max(32 // width, 1)):
                for lane in range(32):
                    number = element_value(fragment, values[lane] >> part * width)
                    start[place_of_lane(fragment, lane) + part * step] = number


@cfunc
def unpack_halves(values: pointer[u64], kind: i64, tile: pointer[double], row_step: i64, step: i64) -> None:
    """One register holds 8 rows of 8 such elements."""
    numbers = array(single, 64)
    widen_halves(numbers, values, kind == Format.BF16)
    if step == 1:
        for row in range(8):
            for column in range(8):
                tile[row * row_step + column] = numbers[8 * row + column]
    else:
        for column in range(8):
            for row in range(8):
                tile[column * step + row] = numbers[8 * row + column]


@cfunc
@exceptval(check=False)
def element_value(fragment: Fragment, bits: u64) -> double:
    if fragment.kind == Format.INTEGER:
        return cast(i64, extended(bits, low_bits(fragment.width), fragment.sign))
    return widened(bits, fragment.kind)


@cfunc
def pack(warp: Warp, fragment: Fragment, tile: pointer[double], saturates: bint) -> None:
    for at in range(register_count(fragment)):
        values, start = warp.row(fragment.registers[at]), tile + corner(fragment, at)
        if fragment.kind == Format.F32:
            for row in range(8):
                for part in range(4):
                    values[4 * row + part] = single_bits(
                        cast(single, start[row * fragment.row_step + 2 * part])
                    )
        else:
            for lane in range(32):
                values[lane] = packed_sums(fragment.kind, start + place_of_lane(fragment, lane), saturates)


@cfunc
@exceptval(check=False)
def packed_sums(kind: i64, sums: pointer[double], saturates: bint) -> u64:
    if kind == Format.INTEGER:
        return cast(i64, min(max(sums[0], -2147483648.0), 2147483647.0) if saturates else sums[0])
    bits = narrowed(sums[0], kind, Rounding.NEAREST, False)
    return bits | narrowed(sums[1], kind, Rounding.NEAREST, False) << 16 if kind == Format.F16 else bits


@cfunc
def label_sums(
    labels: Labels, warp: Warp, rows: pointer[u64], columns: pointer[u64], c: Fragment, results: pointer[i32]
) -> None:
    """A sum is doubtful if its addend is, or any element of its row of A or its column of B."""
    result = array(u64, 32)
    is_doubted = has_label(rows, c.rows) or has_label(columns, c.columns)
    for at in range(register_count(c)):
        if not (is_doubted or warp.is_doubted[c.registers[at]]):
            clear_doubts(warp, results[at], ALL_LANES)
            continue
        for lane in range(32):
            result[lane] = 0
            for part in range(max(32 // c.width, 1)):
                place = corner(c, at) + place_of_lane(c, lane) + part
                bits = low_bits(c.width) << part * c.width
                label = labels.merged(rows[place // c.columns], columns[place % c.columns])
                result[lane] |= spread(
                    labels.merged(label, doubts_of(warp, c.registers[at])[lane] & bits), bits
                )
        set_doubts(warp, results[at], result, ALL_LANES)


@cfunc
def label_rows(labels: Labels, warp: Warp, fragment: Fragment, rows: pointer[u64]) -> None:
    fill_lanes(rows, 0, ALL_LANES)
    for at in range(register_count(fragment)):
        if warp.is_doubted[fragment.registers[at]]:
            for lane in range(32):
                row = 8 * (at % (fragment.rows >> 3)) + (lane >> 2)
                rows[row] = labels.merged(rows[row], doubts_of(warp, fragment.registers[at])[lane])
