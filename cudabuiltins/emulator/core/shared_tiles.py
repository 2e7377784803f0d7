"""The operands that the tensor cores read from shared memory, through a matrix descriptor.

An operand has `rows` of M or of N, each with `depth` elements of K. It is read in **chunks** of 16 bytes,
which run along K unless it is transposed.
"""

from cudabuiltins.emulator.core.addressing import begin_access, is_outside, refuse_access
from cudabuiltins.emulator.core.bits import (
    bit,
    extended,
    low_bits,
)
from cudabuiltins.emulator.core.c import (
    bint,
    cast,
    cfunc,
    double,
    exceptval,
    first_lane,
    half_value,
    i64,
    memset,
    pointer,
    ref,
    sizeof,
    struct,
    u8,
    u16,
    u64,
)
from cudabuiltins.emulator.core.formats import widened
from cudabuiltins.emulator.core.fragments import bits_of
from cudabuiltins.emulator.core.state import Cluster, Warp
from cudabuiltins.emulator.core.swizzles import Swizzle, swizzled
from cudabuiltins.emulator.operations import (
    PART_SHIFT,
    Code,
    Element,
    Format,
    Misuse,
    Op,
)
from cudabuiltins.emulator.stops import Unsupported


@struct
class SharedTile:
    start: i64
    #: The descriptor's leading and stride offsets.
    leading: i64
    stride: i64
    swizzle: Swizzle
    element: i64
    first_row: i64
    rows: i64
    depth: i64


@cfunc
def described_tile(
    op: ref[Op], descriptor: u64, rank: i64, element: i64, rows: i64, depth: i64
) -> SharedTile:
    if descriptor >> 49 & 15:
        raise Unsupported(
            "a matrix descriptor with a base offset or an absolute stride is not modelled", op.instruction
        )
    mode: i64 = descriptor >> 61
    swizzle = Swizzle(16, 16)
    if mode >= 2:
        swizzle.width = 256 >> (mode >> 1)
    elif mode and op.code != Code.GROUP_MULTIPLY:
        swizzle = Swizzle(128, 32)
    start: i64 = (rank << PART_SHIFT) + 16 * (descriptor & 0x3FFF)
    leading, stride = 16 * (descriptor >> 16 & 0x3FFF), 16 * (descriptor >> 32 & 0x3FFF)
    return SharedTile(start, leading, stride, swizzle, element, 0, rows, depth)


@cfunc
@exceptval(check=False)
def elements_per_chunk(element: i64) -> i64:
    return 16 if element & Element.PADDED else 128 // bits_of(element)


@cfunc
@exceptval(check=False)
def chunk_at(tile: ref[SharedTile], line: i64, byte: i64) -> i64:
    """The offset of a chunk, given its row, or if the tile is transposed its place along K."""
    width = tile.swizzle.width
    across, down, lines = tile.leading, tile.stride, 3
    if tile.element & Element.TRANSPOSED and width == 16:
        across, down = down, across
    elif tile.element & Element.TRANSPOSED and tile.swizzle.atom == 32:
        lines = 2
    offset = (line >> lines) * down + (line & (1 << lines) - 1) * width + (byte >> first_lane(width)) * across
    return swizzled(tile.start + offset + (byte & width - 1), tile.swizzle)


@cfunc
def read_shared_tile(cluster: Cluster, tile: ref[SharedTile], labels: pointer[u64], is_repeat: bint) -> None:
    """List its chunks in the cluster's `tile`, and tell the listener. `labels` gets that of each row.

    A repeat by another warp of the warpgroup is checked, and need not be kept.
    """
    access, each = cluster.tile, elements_per_chunk(tile.element)
    first_line, lines, first_chunk, chunks = tile.first_row, tile.rows, cast(i64, 0), tile.depth // each
    if tile.element & Element.TRANSPOSED:
        first_line, lines, first_chunk, chunks = (
            0,
            tile.depth,
            tile.first_row // each,
            (tile.rows + each - 1) // each,
        )
    access.low, access.high, access.chunk_count = 1 << 30, 0, lines * chunks
    for line in range(lines):
        for chunk in range(chunks):
            offset = chunk_at(tile, first_line + line, 16 * (first_chunk + chunk))
            access.chunks[line * chunks + chunk] = offset
            access.low, access.high = min(access.low, offset), max(access.high, offset + 16)
    part = tile.start >> PART_SHIFT << PART_SHIFT
    if is_outside(cluster, cluster.shared, access.low - part, access.high - part, -1, 0):
        is_before = not cluster.grid.variable_at(access.low - part)
        outside = access.low if is_before else access.high - 16
        refuse_access(cluster, access, Misuse.OVERRUN, access.lanes, cluster.shared, outside - part)
    access.is_doubted = False
    cluster.listener.read_tile(access, is_repeat)
    memset(labels, 0, tile.rows * sizeof(u64))
    if access.is_doubted or cluster.shared.doubts:
        label_tile(cluster, tile, chunks, labels)


@cfunc
def label_tile(cluster: Cluster, tile: ref[SharedTile], chunks: i64, labels: pointer[u64]) -> None:
    access, each, stored = cluster.tile, elements_per_chunk(tile.element), cluster.shared.doubts
    for at in range(access.chunk_count):
        for byte in range(16):
            label: u64 = access.chunk_labels[at] if access.is_doubted else 0
            if stored and not label:
                label = stored[access.chunks[at] + byte]
            row = (
                at % chunks * each + byte * each // 16 if tile.element & Element.TRANSPOSED else at // chunks
            )
            if label and row < tile.rows:
                labels[row] = cluster.grid.labels.merged(labels[row], label)


@cfunc
def widen_tile(
    cluster: Cluster, tile: ref[SharedTile], out: pointer[double], row_step: i64, step: i64
) -> None:
    """The values of the chunks that were last listed."""
    access, each = cluster.tile, elements_per_chunk(tile.element)
    line_step, length = row_step, tile.depth
    if tile.element & Element.TRANSPOSED:
        line_step, step, length = step, row_step, tile.rows
    chunks = (length + each - 1) // each
    for line in range(access.chunk_count // chunks):
        for chunk in range(chunks):
            data = cluster.shared.data + access.chunks[line * chunks + chunk]
            count = min(each, length - chunk * each)
            widen_elements(data, tile.element, count, out + line * line_step + chunk * each * step, step)


@cfunc
def widen_elements(data: pointer[u8], element: i64, count: i64, out: pointer[double], step: i64) -> None:
    kind, bits = element & 255, bits_of(element)
    if kind == Format.F16:
        for at in range(count):
            out[at * step] = half_value(cast(pointer[u16], data)[at])
    elif kind == Format.INTEGER:
        for at in range(count):
            out[at * step] = cast(i64, extended(data[at], 255, 128 if element & Element.SIGNED else 0))
    else:
        for at in range(count):
            out[at * step] = widened(bits_at(data, at * bits, bits), kind)
    if element & Element.NEGATED:
        for at in range(count):
            out[at * step] = -out[at * step]


@cfunc
@exceptval(check=False)
def bits_at(data: pointer[u8], start: i64, count: i64) -> u64:
    word: u64 = 0
    for byte in range((start & 7) + count + 7 >> 3):
        word |= cast(u64, data[(start >> 3) + byte]) << 8 * byte
    return word >> (start & 7) & low_bits(count)


@cfunc
def begin_tiles(cluster: Cluster, warp: Warp, op: ref[Op], lane: i64) -> None:
    begin_access(cluster.tile, warp, op, 16, 16)
    cluster.tile.region = cluster.shared
    cluster.tile.lanes = cluster.tile.changed = bit(lane)
