"""`wgmma` and `setmaxnreg`. Four warps meet at a product, and each then computes 16 of its rows.

The descriptors of A and B are in `a` and `b`, whether to add to the old sums in `c`, and a sparse A's
metadata in `e`. The list has n, k, the elements of A and B, how many registers hold A, and then those and the
sums'.
"""

from cudabuiltins.emulator.core.barriers import try_again_later
from cudabuiltins.emulator.core.bits import (
    ALL_LANES,
    fill_lanes,
)
from cudabuiltins.emulator.core.c import (
    address,
    array,
    bint,
    cfunc,
    double,
    memset,
    multiply_tiles,
    pointer,
    ref,
    sizeof,
    u32,
    u64,
)
from cudabuiltins.emulator.core.doubts import clear_doubts, has_label
from cudabuiltins.emulator.core.fragments import (
    bits_of,
    factor_in,
    label_rows,
    label_sums,
    pack,
    register_count,
    sums_in,
    unpack,
)
from cudabuiltins.emulator.core.shared_tiles import begin_tiles, described_tile, read_shared_tile, widen_tile
from cudabuiltins.emulator.core.sparsity import spread_fragment
from cudabuiltins.emulator.core.state import (
    LARGEST_TILE,
    NAMED_BARRIERS,
    Cluster,
    Meeting,
    Warp,
)
from cudabuiltins.emulator.operations import (
    WGMMA_A,
    WGMMA_A_COUNT,
    WGMMA_B,
    WGMMA_K,
    WGMMA_N,
    WGMMA_REGISTERS,
    Element,
    Flag,
    Misuse,
    Op,
)

#: A block has this many registers for each lane, and a warp never fewer than that many.
REGISTER_POOL, FEWEST_REGISTERS = 2048, 24


@cfunc
def set_registers(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    """Only ptxas knows how many a warp starts with, so one that has not said is taken to have the fewest."""
    block, taken = warp.block, op.size
    for number in range(cluster.warps_each):
        if number != warp.number and block.live_warps >> number & 1:
            taken += max(block.registers[number], FEWEST_REGISTERS)
    if op.flags & Flag.ACQUIRE and taken > REGISTER_POOL:
        try_again_later(warp, lanes)
        return
    block.registers[warp.number] = op.size
    cluster.changes += 1


@cfunc
def arrive_at_product(cluster: Cluster, warp: Warp, op: ref[Op]) -> None:
    meeting: ref[Meeting] = address(warp.block.meetings[NAMED_BARRIERS + (warp.number >> 2)])
    if meeting.opener and meeting.opener != op:
        problem = "the warps of a warpgroup come to different `wgmma` instructions"
        cluster.listener.refuse(Misuse.BAD_PRODUCT, warp, op, ALL_LANES, (problem,))
    meeting.opener = op
    meeting.arrived += 1
    warp.is_at_barrier = True
    if meeting.arrived < 4:
        return
    memset(meeting, 0, sizeof(Meeting))
    cluster.changes += 1
    cluster.listener.multiply(cluster.warp_at(warp.index & ~3))
    for number in range(4):
        member = cluster.warp_at(warp.index & ~3 | number)
        member.is_at_barrier = False
        multiply_rows(cluster, member, op)


@cfunc
def multiply_rows(cluster: Cluster, warp: Warp, op: ref[Op]) -> None:
    listed, rows, columns = cluster.grid.lists + op.first, array(u64, 32), array(u64, 256)
    n, k = listed[WGMMA_N], listed[WGMMA_K]
    left, right, sums = cluster.tiles, cluster.tiles + LARGEST_TILE, cluster.tiles + 2 * LARGEST_TILE
    begin_tiles(cluster, warp, op, 0)
    read_own_rows(cluster, warp, op, left, rows)
    b = described_tile(op, warp.row(op.b)[0], warp.block.rank, listed[WGMMA_B], n, k)
    is_repeat: bint = warp.number & 3 and warp.row(op.b)[0] == cluster.warp_at(warp.index - 1).row(op.b)[0]
    read_shared_tile(cluster, address(b), columns, is_repeat)
    if not is_repeat:
        widen_tile(cluster, address(b), right, 1, n)
    c = sums_in(listed + WGMMA_REGISTERS + listed[WGMMA_A_COUNT], op, 16, n)
    if warp.row(op.c)[0] & 1:
        unpack(warp, c, sums)
    else:
        memset(sums, 0, 16 * n * sizeof(double))
        for at in range(register_count(c)):
            clear_doubts(warp, c.registers[at], ALL_LANES)
    multiply_tiles(sums, left, right, 16, n, k)
    if warp.doubts or has_label(rows, 16) or has_label(columns, n):
        warp.allow_doubts()
        label_sums(cluster.grid.labels, warp, rows, columns, c, c.registers)
    pack(warp, c, sums, op.flags & Flag.FINITE)


@cfunc
def read_own_rows(
    cluster: Cluster, warp: Warp, op: ref[Op], out: pointer[double], labels: pointer[u64]
) -> None:
    listed = cluster.grid.lists + op.first
    k, element = listed[WGMMA_K], listed[WGMMA_A]
    stored = k >> 1 if op.flags & Flag.SPARSE else k
    if listed[WGMMA_A_COUNT]:
        fragment = factor_in(listed + WGMMA_REGISTERS, element, 16, stored, k, 1)
        unpack(warp, fragment, out)
        fill_lanes(labels, 0, ALL_LANES)
        if warp.doubts:
            label_rows(cluster.grid.labels, warp, fragment, labels)
        if element & Element.NEGATED:
            for at in range(16 * k):
                out[at] = -out[at]
    else:
        tile = described_tile(op, warp.row(op.a)[0], warp.block.rank, element, 16, stored)
        tile.first_row = 16 * (warp.number & 3)
        read_shared_tile(cluster, address(tile), labels, False)
        widen_tile(cluster, address(tile), out, k, 1)
    if op.flags & Flag.SPARSE:
        spread_fragment(warp, op, op.e, out, k, bits_of(element))
