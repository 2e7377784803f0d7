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
    multiply_tiles,
    pointer,
    ref,
    single,
    single_bits,
    struct,
    u16,
    u64,
    widen_halves,
)
from cudabuiltins.emulator.core.doubts import clear_doubts, doubts_of, set_doubts, spread
from cudabuiltins.emulator.core.formats import narrowed, widened
from cudabuiltins.emulator.core.labels import Labels
from cudabuiltins.emulator.core.state import Block, Warp
from cudabuiltins.emulator.operations import Flag, Format, Op, Rounding

MOST_ELEMENTS = 512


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
def rearrange(block: Block, warp: Warp, op: ref[Op]) -> None:
    """The list has the results' registers, and then for each half of each its place in those from `a` on."""
    registers = block.grid.lists + op.first
    pick_halves(op, registers, warp.registers)
    if warp.doubts:
        pick_halves(op, registers, warp.doubts)
        for at in range(op.count):
            set_doubts(warp, registers[at], doubts_of(warp, registers[at]), 0)


@cfunc
def pick_halves(op: ref[Op], registers: pointer[i32], plane: pointer[u64]) -> None:
    halves = cast(pointer[u16], plane + 32 * op.a)
    for at in range(op.count):
        out, places = plane + 32 * registers[at], registers + op.count + 64 * at
        for lane in range(32):
            out[lane] = halves[places[2 * lane]] | cast(u64, halves[places[2 * lane + 1]]) << 16


@cfunc
def multiply_matrices(block: Block, warp: Warp, op: ref[Op]) -> None:
    """The list has m, n, k, whether A and B are signed, and then the registers of A, B, C and D.

    The sum is a double before its one rounding. The hardware's order of additions is not specified.
    """
    listed = block.grid.lists + op.first
    m, n, k = listed[0], listed[1], listed[2]
    run, sign = max(32 // op.bits, 1), cast(u64, 1) << op.bits - 1
    a = Fragment(listed + 5, m, k, op.source, op.bits, listed[3] * sign, run, k, 1)
    b = Fragment(a.registers + register_count(a), n, k, op.source, op.bits, listed[4] * sign, run, 1, n)
    c = Fragment(b.registers + register_count(b), m, n, op.result, op.width, 1 << 31, 2, n, 1)
    left, right = array(double, MOST_ELEMENTS), array(double, MOST_ELEMENTS)
    sums = array(double, MOST_ELEMENTS)
    unpack(warp, a, left)
    unpack(warp, b, right)
    unpack(warp, c, sums)
    multiply_tiles(sums, left, right, m, n, k)
    results = c.registers + register_count(c)
    if warp.doubts:
        label_products(block.grid.labels, warp, a, b, c, results)
    c.registers = results
    pack(warp, c, sums, op.flags & Flag.FINITE)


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
def label_products(
    labels: Labels, warp: Warp, a: Fragment, b: Fragment, c: Fragment, results: pointer[i32]
) -> None:
    """A sum is doubtful if its addend is, or any element of its row of A or its column of B."""
    rows, columns, result = array(u64, 32), array(u64, 32), array(u64, 32)
    is_doubted = label_rows(labels, warp, a, rows) | label_rows(labels, warp, b, columns)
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
def label_rows(labels: Labels, warp: Warp, fragment: Fragment, rows: pointer[u64]) -> bint:
    fill_lanes(rows, 0, ALL_LANES)
    is_doubted = False
    for at in range(register_count(fragment)):
        if warp.is_doubted[fragment.registers[at]]:
            is_doubted = True
            for lane in range(32):
                row = 8 * (at % (fragment.rows >> 3)) + (lane >> 2)
                rows[row] = labels.merged(rows[row], doubts_of(warp, fragment.registers[at])[lane])
    return is_doubted
