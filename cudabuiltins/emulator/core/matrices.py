"""`mma.sync`, and the instructions that move its matrices between lanes."""

from cudabuiltins.emulator.core.c import (
    array,
    cast,
    cfunc,
    double,
    i32,
    multiply_tiles,
    pointer,
    ref,
    u16,
    u64,
)
from cudabuiltins.emulator.core.doubts import doubts_of, set_doubts
from cudabuiltins.emulator.core.fragments import (
    factor_in,
    label_rows,
    label_sums,
    pack,
    register_count,
    sums_in,
    unpack,
)
from cudabuiltins.emulator.core.sparsity import spread_fragment
from cudabuiltins.emulator.core.state import Cluster, Warp
from cudabuiltins.emulator.operations import Flag, Op

MOST_ELEMENTS = 16 * 128


@cfunc
def rearrange(cluster: Cluster, warp: Warp, op: ref[Op]) -> None:
    """The list has the results' registers, and then for each half of each its place in those from `a` on."""
    registers = cluster.grid.lists + op.first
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
def multiply_matrices(cluster: Cluster, warp: Warp, op: ref[Op]) -> None:
    """The list has m, n, k, the elements of A and B, and then the registers of A, B, C and D.

    A sparse A has its metadata in `a`. The sum is a double before its one rounding, as the hardware's order
    of additions is not specified.
    """
    listed = cluster.grid.lists + op.first
    m, n, k = listed[0], listed[1], listed[2]
    a = factor_in(listed + 5, listed[3], m, k >> 1 if op.flags & Flag.SPARSE else k, k, 1)
    b = factor_in(a.registers + register_count(a), listed[4], n, k, 1, n)
    c = sums_in(b.registers + register_count(b), op, m, n)
    left, right = array(double, MOST_ELEMENTS), array(double, MOST_ELEMENTS)
    sums = array(double, MOST_ELEMENTS)
    unpack(warp, a, left)
    if op.flags & Flag.SPARSE:
        spread_fragment(warp, op, op.a, left, k, a.width)
    unpack(warp, b, right)
    unpack(warp, c, sums)
    multiply_tiles(sums, left, right, m, n, k)
    results = c.registers + register_count(c)
    if warp.doubts:
        rows, columns = array(u64, 32), array(u64, 32)
        label_rows(cluster.grid.labels, warp, a, rows)
        label_rows(cluster.grid.labels, warp, b, columns)
        label_sums(cluster.grid.labels, warp, rows, columns, c, results)
    c.registers = results
    pack(warp, c, sums, op.flags & Flag.FINITE)
