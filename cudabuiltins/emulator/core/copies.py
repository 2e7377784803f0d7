"""The asynchronous copies. Data moves when a copy is issued, so the output is what a lucky GPU would give.

The shared address is in `a`, the global one in `b`, the size to read in `c` and an mbarrier in `e`.
"""

from cudabuiltins.emulator.core.accesses import element_at, put_element, require_certain_bytes
from cudabuiltins.emulator.core.addressing import (
    begin_access,
    locate_first,
    locate_other,
    note_change,
    prepare_to_write,
)
from cudabuiltins.emulator.core.atomics import combined
from cudabuiltins.emulator.core.bits import bit, lanes_equal_to
from cudabuiltins.emulator.core.c import (
    cast,
    cfunc,
    exceptval,
    first_lane,
    i32,
    i64,
    memcpy,
    memset,
    p_void,
    pointer,
    ref,
    u8,
    u32,
)
from cudabuiltins.emulator.core.mbarriers import add_bytes, advance, used_mbarrier
from cudabuiltins.emulator.core.state import Access, Block, Warp
from cudabuiltins.emulator.operations import BUFFER_START, REGION_SHIFT, Code, Combine, Misuse, Op, Space

BULK_LIMIT = (1 << 20) - 16


@cfunc
def copy_async(block: Block, warp: Warp, op: ref[Op], lanes: u32) -> None:
    to, size = block.access, op.size
    refuse_if_swapped(block, warp, op, lanes)
    begin_access(to, warp, op, size, size)
    while lanes:
        locate_first(block, to, lanes)
        lanes &= ~to.lanes
        whole_lanes = to.lanes & lanes_equal_to(warp.row(op.c), size, 0xFFFFFFFF)
        fetch(block, whole_lanes, size)
        if whole_lanes != to.lanes:
            fetch_parts(block, to.lanes & ~whole_lanes)
        finish_copy(block, to)


@cfunc
def refuse_if_swapped(block: Block, warp: Warp, op: ref[Op], lanes: u32) -> None:
    to, source = warp.row(op.a)[first_lane(lanes)], warp.row(op.b)[first_lane(lanes)]
    if to & BUFFER_START and (0 < source < block.shared.size or source >> REGION_SHIFT == Space.SHARED):
        block.listener.refuse(Misuse.SWAPPED, warp, op, lanes, ())


@cfunc
def fetch(block: Block, lanes: u32, size: i64) -> None:
    """Read the same number of bytes for each of these lanes."""
    to, source = block.access, block.second_access
    begin_access(source, to.warp, to.op, size, to.size)
    while lanes:
        locate_other(block, source, to.op.b, Space.GLOBAL, lanes)
        lanes &= ~source.lanes
        block.listener.read(source)
        shared, buffer, taking_part = to.region.data, source.region.data, source.lanes
        for lane in range(32):
            if taking_part >> lane & 1:
                move_bytes(shared + to.offsets[lane], buffer + source.offsets[lane], size)


@cfunc
@exceptval(check=False)
def move_bytes(to: pointer[u8], source: pointer[u8], size: i64) -> p_void:
    """With a constant size, the C compiler needs no call."""
    if size == 16:
        return memcpy(to, source, 16)
    return memcpy(to, source, 4) if size == 4 else memcpy(to, source, size)


@cfunc
def fetch_parts(block: Block, lanes: u32) -> None:
    """Fill with zeros what is not read. With a `src_size` of 0, the source may be anything."""
    to = block.access
    sizes = to.warp.row(to.op.c)
    while lanes:
        size: i64 = cast(i32, sizes[first_lane(lanes)])
        alike = lanes & lanes_equal_to(sizes, size, 0xFFFFFFFF)
        lanes &= ~alike
        if not 0 <= size <= to.size:
            block.listener.misuse(Misuse.SRC_SIZE, to.warp, to.op, alike, (size, to.size))
        for lane in range(32):
            if alike >> lane & 1:
                memset(to.region.data + to.offsets[lane], 0, to.size)
        if size > 0:
            fetch(block, alike, min(size, to.size))


@cfunc
def finish_copy(block: Block, to: Access) -> None:
    if to.region.doubts:
        for lane in range(32):
            memset(to.region.doubts + to.offsets[lane], 0, to.size)
    to.changed = to.lanes
    note_change(block, to.region)
    block.listener.write(to)


@cfunc
def copy_bulk(block: Block, warp: Warp, op: ref[Op], lanes: u32) -> None:
    for lane in range(32):
        if not lanes >> lane & 1:
            continue
        size: i64 = cast(i32, warp.row(op.c)[lane])
        if size & 15 or not 0 <= size <= BULK_LIMIT:
            block.listener.refuse(Misuse.BULK_SIZE, warp, op, bit(lane), (size, BULK_LIMIT))
        if op.code == Code.BULK_LOAD:
            load_bulk(block, warp, op, bit(lane), size)
        elif size:
            locate_bulk(block, warp, op, bit(lane), size)
            transfer(block, block.second_access, block.access)


@cfunc
def locate_bulk(block: Block, warp: Warp, op: ref[Op], lane_bit: u32, size: i64) -> None:
    begin_access(block.access, warp, op, size, 16)
    locate_first(block, block.access, lane_bit)
    begin_access(block.second_access, warp, op, size, 16)
    locate_other(block, block.second_access, op.b, Space.GLOBAL, lane_bit)


@cfunc
def load_bulk(block: Block, warp: Warp, op: ref[Op], lane_bit: u32, size: i64) -> None:
    refuse_if_swapped(block, warp, op, lane_bit)
    signal = block.signal
    begin_access(signal, warp, op, 8, 8)
    locate_other(block, signal, op.e, Space.SHARED, lane_bit)
    mbarrier = used_mbarrier(block, signal)
    if size:
        locate_bulk(block, warp, op, lane_bit, size)
    add_bytes(block, signal, mbarrier, -size)
    if size:
        block.access.mbarrier = block.second_access.mbarrier = mbarrier
        transfer(block, block.access, block.second_access)
    advance(block, signal, mbarrier)


@cfunc
def transfer(block: Block, to: Access, source: Access) -> None:
    op = to.op
    block.listener.read(source)
    require_certain_bytes(block, source.region, source.low, source.size)
    prepare_to_write(block, to)
    old, new = to.region.data + to.low, source.region.data + source.low
    if op.mode == Combine.EXCHANGE:
        memcpy(old, new, to.size)
    else:
        for at in range(to.size // (op.width >> 3)):
            start = at * (op.width >> 3)
            result = combined(op, element_at(old + start, op.width), element_at(new + start, op.width), True)
            put_element(old + start, op.width, result)
    finish_copy(block, to)
