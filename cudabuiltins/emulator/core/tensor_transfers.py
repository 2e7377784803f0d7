"""Loads, stores and copies of tensor memory."""

from cudabuiltins.emulator.core.bits import (
    ALL_LANES,
    low_bits,
)
from cudabuiltins.emulator.core.c import (
    address,
    array,
    cast,
    cfunc,
    i32,
    i64,
    memcpy,
    memset,
    pointer,
    ref,
    u8,
    u32,
    u64,
)
from cudabuiltins.emulator.core.doubts import doubts_of, has_label, set_doubts
from cudabuiltins.emulator.core.shared_tiles import begin_tiles, bits_at, described_tile, read_shared_tile
from cudabuiltins.emulator.core.state import Block, Cluster, Warp
from cudabuiltins.emulator.core.tensor_memory import (
    allocate_columns,
    allow_tensor_doubts,
    first_of_blocks,
    free_columns,
    list_columns,
    read_columns,
    word_at,
)
from cudabuiltins.emulator.operations import (
    Code,
    Element,
    Flag,
    Misuse,
    Op,
)


@cfunc
def use_tensor_memory(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    cluster.changes += 1
    begin_tiles(cluster, warp, op, 0)
    cluster.tile.chunk_count = 0
    if op.code == Code.ALLOCATE:
        first_of_blocks(cluster, warp, op, 0)
        allocate_columns(cluster, warp, op)
    elif op.code == Code.DEALLOCATE:
        free_columns(cluster, warp, op)
    elif op.code == Code.RELINQUISH:
        warp.block.has_relinquished = True
    elif op.code != Code.TENSOR_COPY:
        transfer_registers(cluster, warp, op)
    else:
        for lane in range(32):
            if lanes >> lane & 1:
                first = first_of_blocks(cluster, warp, op, lane)
                for rank in range(first, first + (2 if op.flags & Flag.PAIR else 1)):
                    begin_tiles(cluster, warp, op, lane)
                    copy_to_tensor_memory(cluster, cluster.blocks[rank], lane)


@cfunc
def transfer_registers(cluster: Cluster, warp: Warp, op: ref[Op]) -> None:
    """It spans `bits` lanes and `size` columns from `a`, and again from the column `mode` if that is set.

    The list has the registers, and then for each of their lanes a word's distance. A warp reaches only its
    own quarter of the lanes. Kernels count on that, and name the first quarter for it.
    """
    block, registers, given = warp.block, cluster.grid.lists + op.first, warp.row(op.a)[0]
    quarter: i64 = given >> 21 & 3
    if quarter and quarter != warp.number & 3:
        cluster.listener.misuse(Misuse.FOREIGN_LANES, warp, op, warp.alive, (quarter, warp.number))
    top = 32 * (warp.number & 3) + (cast(i64, given >> 16 & 16) if op.bits == 16 else 0)
    column = cast(i64, given & 0xFFFF)
    for lane in range(top, top + op.bits, 16):
        list_columns(cluster, block, lane, column, op.size)
        if op.mode:
            list_columns(cluster, block, lane, column + op.mode, op.size)
    if op.code == Code.TENSOR_LOAD:
        read_columns(cluster, block, False)
    else:
        cluster.listener.write_tile(cluster.tile)
    if warp.doubts or block.tensor_doubts:
        warp.allow_doubts()
        allow_tensor_doubts(cluster, block)
    for at in range(op.count):
        places = registers + op.count + 32 * at
        if op.code == Code.TENSOR_LOAD:
            load_words(warp, op, registers[at], word_at(top, column), places)
        else:
            store_words(cluster, warp, op, registers[at], word_at(top, column), places)


@cfunc
def load_words(warp: Warp, op: ref[Op], register: i64, start: i64, places: pointer[i32]) -> None:
    """With a `width` of 16, a register takes the low halves of two adjacent columns."""
    words, values, labels = warp.block.tensor_memory + start, warp.row(register), array(u64, 32)
    for lane in range(32):
        values[lane] = words[places[lane]]
        if op.width == 16:
            values[lane] = values[lane] & 0xFFFF | cast(u64, words[places[lane] + 1]) << 16
    if warp.doubts:
        doubts = warp.block.tensor_doubts + start
        for lane in range(32):
            upper: u64 = doubts[places[lane] + (op.width == 16)]
            labels[lane] = doubts[places[lane]] * 0x0101 | upper * 0x01010000
        set_doubts(warp, register, labels, ALL_LANES)


@cfunc
def store_words(
    cluster: Cluster, warp: Warp, op: ref[Op], register: i64, start: i64, places: pointer[i32]
) -> None:
    words, values = warp.block.tensor_memory + start, warp.row(register)
    for lane in range(32):
        for half in range(32 // op.width):
            words[places[lane] + half] = values[lane] >> 16 * half & low_bits(op.width)
            if warp.doubts:
                labels = doubts_of(warp, register)[lane] >> 16 * half & low_bits(op.width)
                warp.block.tensor_doubts[start + places[lane] + half] = cluster.grid.labels.merged(0, labels)


@cfunc
def copy_to_tensor_memory(cluster: Cluster, block: Block, lane: i64) -> None:
    """It copies `size` columns from the descriptor `b` to `a`. The list has each lane's row.

    Elements of fewer `bits` than 8 are unpacked into bytes.
    """
    access, labels, data = cluster.tile, array(u64, 128), array(u8, 128 * 32)
    op, chunks = access.op, access.op.size >> 2
    rows, column = cluster.grid.lists + op.first, cast(i64, access.warp.row(op.a)[lane] & 0xFFFF)
    tile = described_tile(
        op, access.warp.row(op.b)[lane], block.rank, 8 << Element.BITS_SHIFT, rows[127] + 1, 16 * chunks
    )
    read_shared_tile(cluster, address(tile), labels, False)
    for at in range(16 * access.chunk_count):
        bits = bits_at(cluster.shared.data + access.chunks[at >> 4], (at & 15) * op.bits, op.bits)
        data[at] = bits << 2 if op.bits == 4 else bits
    access.chunk_count = 0
    for top in range(0, 128, 16):
        list_columns(cluster, block, top, column, op.size)
    cluster.listener.write_tile(access)
    if has_label(labels, tile.rows):
        allow_tensor_doubts(cluster, block)
    for to in range(128):
        memcpy(block.tensor_memory + word_at(to, column), address(data[16 * chunks * rows[to]]), 16 * chunks)
        if block.tensor_doubts:
            memset(block.tensor_doubts + word_at(to, column), labels[rows[to]], op.size)
