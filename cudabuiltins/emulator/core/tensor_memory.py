"""A block's tensor memory: 128 lanes of 512 columns, with a word in each.

An address is `lane << 16 | column`.
"""

from cudabuiltins.emulator.core.bits import (
    ALL_LANES,
    bit,
    fill_lanes,
    low_bits,
)
from cudabuiltins.emulator.core.c import (
    bint,
    cast,
    cfunc,
    count_ones,
    exceptval,
    i64,
    memset,
    pointer,
    ref,
    u8,
    u16,
    u32,
    u64,
)
from cudabuiltins.emulator.core.state import Block, Cluster, Warp
from cudabuiltins.emulator.operations import (
    PART_SHIFT,
    TENSOR_COLUMNS,
    TENSOR_START,
    Flag,
    Misuse,
    Op,
)

TENSOR_WORDS = 128 * TENSOR_COLUMNS


@cfunc
@exceptval(check=False)
def word_at(lane: i64, column: i64) -> i64:
    return (lane & 127) * TENSOR_COLUMNS + column


@cfunc
def list_columns(cluster: Cluster, block: Block, lane: i64, column: i64, columns: i64) -> None:
    """Add some columns of the 16 lanes around one to the cluster's `tile`. They must be allocated."""
    access, last = cluster.tile, column + columns - 1
    exists: bint = column >= 0 and last < TENSOR_COLUMNS
    if not exists or low_bits((last >> 5) - (column >> 5) + 1) << (column >> 5) & ~cast(u64, block.allocated):
        cluster.listener.refuse(Misuse.UNALLOCATED, access.warp, access.op, access.lanes, (column, last))
    start = (block.rank << PART_SHIFT) + TENSOR_START + 16 * ((lane >> 4 & 7) * TENSOR_COLUMNS + column)
    for at in range(columns):
        access.chunks[access.chunk_count + at] = start + 16 * at
    access.chunk_count += columns
    access.low, access.high = start, start + 16


@cfunc
def read_columns(cluster: Cluster, block: Block, is_kept_elsewhere: bint) -> None:
    """Tell the listener of those that are listed. What it doubts stays so until it is written."""
    access = cluster.tile
    access.is_doubted = False
    cluster.listener.read_tile(access, is_kept_elsewhere)
    if not access.is_doubted:
        return
    allow_tensor_doubts(cluster, block)
    for at in range(access.chunk_count):
        if access.chunk_labels[at]:
            cell = (access.chunks[at] & TENSOR_START - 1) >> 4
            for lane in range(16):
                word = word_at(16 * (cell // TENSOR_COLUMNS) + lane, cell % TENSOR_COLUMNS)
                block.tensor_doubts[word] = access.chunk_labels[at]


@cfunc
def allow_tensor_doubts(cluster: Cluster, block: Block) -> None:
    if not block.tensor_doubts:
        block.tensor_doubts = cast(pointer[u8], cluster.arena.take(TENSOR_WORDS))


@cfunc
def first_of_blocks(cluster: Cluster, warp: Warp, op: ref[Op], lane: i64) -> i64:
    """The rank of the block whose tensor cores an operation uses, or the first of its pair."""
    rank: i64 = warp.block.rank
    if not op.flags & Flag.PAIR:
        return rank
    if rank | 1 >= cluster.grid.blocks:
        cluster.listener.refuse(Misuse.NO_PEER, warp, op, bit(lane), (rank | 1,))
    return rank & ~1


@cfunc
def allocate_columns(cluster: Cluster, warp: Warp, op: ref[Op]) -> None:
    """How many is in `a`, and their address goes to `d`. They hold zeros."""
    block, count = warp.block, cast(u32, warp.row(op.a)[0])
    wanted, first = column_bits(cluster, warp, op, count), cast(i64, 0)
    while first < 16 and wanted << first & block.allocated:
        first += count >> 5
    if first == 16 or block.has_relinquished:
        facts = (count, 32 * count_ones(block.allocated), block.has_relinquished)
        cluster.listener.refuse(Misuse.BAD_ALLOCATION, warp, op, 1, facts)
    if not block.tensor_memory:
        block.tensor_memory = cast(pointer[u32], cluster.arena.take(4 * TENSOR_WORDS))
    for lane in range(128):
        memset(block.tensor_memory + word_at(lane, 32 * first), 0, 4 * count)
        if block.tensor_doubts:
            memset(block.tensor_doubts + word_at(lane, 32 * first), 0, count)
    block.allocated |= wanted << first
    block.allocator = op
    fill_lanes(warp.row(op.d), 32 * first, ALL_LANES)


@cfunc
def free_columns(cluster: Cluster, warp: Warp, op: ref[Op]) -> None:
    """Their address is in `b`."""
    count, column = cast(u32, warp.row(op.a)[0]), cast(u16, warp.row(op.b)[0])
    freed = column_bits(cluster, warp, op, count)
    for lane in range(0, 128, 16):
        list_columns(cluster, warp.block, lane, column, count)
    cluster.listener.write_tile(cluster.tile)
    warp.block.allocated &= ~(freed << (column >> 5))


@cfunc
def column_bits(cluster: Cluster, warp: Warp, op: ref[Op], count: u32) -> u32:
    if count_ones(count) != 1 or not 32 <= count <= TENSOR_COLUMNS:
        cluster.listener.refuse(Misuse.BAD_ALLOCATION, warp, op, 1, (count, 0, False))
    return cast(u32, low_bits(count >> 5))
