"""Bulk copies, and the stores that signal an mbarrier.

The shared address is in `a`, the other one or a tensor map in `b`, the size in `c` and an mbarrier in `e`.
The list has a mask of blocks or of bytes, and then a box's coordinates or the bytes to leave out at each end.
"""

from cudabuiltins.emulator.core.accesses import put_element, require_certain_bytes
from cudabuiltins.emulator.core.addressing import (
    begin_access,
    locate_at,
    locate_first,
    locate_other,
    move_to_block,
    prepare_to_write,
)
from cudabuiltins.emulator.core.atomics import merge_bytes
from cudabuiltins.emulator.core.bits import (
    ALL_BITS,
    bit,
    lanes_equal_to,
    low_bits,
)
from cudabuiltins.emulator.core.boxes import Box, check_period, load_box, read_box, store_box
from cudabuiltins.emulator.core.c import (
    address,
    array,
    cast,
    cfunc,
    first_lane,
    i32,
    i64,
    memset,
    ref,
    u8,
    u32,
    u64,
)
from cudabuiltins.emulator.core.copies import finish_copy, refuse_if_swapped
from cudabuiltins.emulator.core.mbarriers import add_bytes, advance, used_mbarrier
from cudabuiltins.emulator.core.state import Cluster, Warp
from cudabuiltins.emulator.operations import (
    PART_SHIFT,
    Code,
    Combine,
    Flag,
    Misuse,
    Op,
    Space,
)

BULK_LIMIT = (1 << 20) - 16


@cfunc
def copy_bulk(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    room = array(Box, 1)
    box: ref[Box] = address(room[0])
    while lanes:
        lane = first_lane(lanes)
        lanes &= ~repeating_lanes(cluster, warp, op, lane)
        if op.flags & Flag.TENSOR:
            read_box(cluster, warp, op, lane, box)
        else:
            box.size = box.delivered = cast(i32, warp.row(op.c)[lane])
            if box.size & 15 or not 0 <= box.size <= BULK_LIMIT:
                cluster.listener.refuse(Misuse.BULK_SIZE, warp, op, bit(lane), (box.size, BULK_LIMIT))
            if op.code == Code.BULK_LOAD:
                refuse_if_swapped(cluster, warp, op, bit(lane))
        begin_access(cluster.access, warp, op, box.size, 128 if op.flags & Flag.TENSOR else 16)
        if box.size:
            locate_first(cluster, cluster.access, bit(lane))
        if op.flags & Flag.TENSOR:
            check_period(cluster, box)
        if op.code == Code.BULK_LOAD:
            deliver_to_each(cluster, lane, box)
        elif box.size:
            store_bulk(cluster, lane, box)


@cfunc
def repeating_lanes(cluster: Cluster, warp: Warp, op: ref[Op], lane: i64) -> u32:
    """A lane, and those that would store the very same bytes. CUTLASS has a whole warp issue a store."""
    if op.code == Code.BULK_LOAD or op.mode != Combine.EXCHANGE:
        return bit(lane)
    lanes = lanes_equal_to(warp.row(op.b), warp.row(op.b)[lane], ALL_BITS)
    lanes &= lanes_equal_to(warp.row(op.a), warp.row(op.a)[lane], low_bits(32))
    lanes &= lanes_equal_to(warp.row(op.c), warp.row(op.c)[lane], low_bits(32))
    for at in range(op.count):
        values = warp.row(cluster.grid.lists[op.first + at])
        lanes &= lanes_equal_to(values, values[lane], low_bits(32))
    return lanes


@cfunc
def listed_value(cluster: Cluster, at: i64, lane: i64) -> u64:
    access = cluster.access
    return access.warp.row(cluster.grid.lists[access.op.first + at])[lane]


@cfunc
def deliver_to_each(cluster: Cluster, lane: i64, box: ref[Box]) -> None:
    """Each block that receives the bytes has them counted on its own mbarrier, or on its pair's."""
    to, signal, op = cluster.access, cluster.signal, cluster.access.op
    begin_access(signal, to.warp, op, 8, 8)
    locate_other(cluster, signal, op.e, Space.CLUSTER if op.flags & Flag.PAIR else op.space, bit(lane))
    pairing: i64 = 1 if op.flags & Flag.PAIR else 0
    signalled = signal.low >> PART_SHIFT
    if not op.flags & Flag.MULTICAST:
        if box.size and (to.low >> PART_SHIFT ^ signalled) & ~pairing:
            cluster.listener.refuse(Misuse.MBARRIER_ELSEWHERE, to.warp, op, bit(lane), (True,))
        deliver(cluster, lane, box)
        return
    ranks = cast(u32, listed_value(cluster, 0, lane))
    while ranks:
        rank: i64 = first_lane(ranks)
        ranks &= ranks - 1
        move_to_block(cluster, to, rank)
        move_to_block(cluster, signal, rank & ~pairing | signalled & pairing)
        deliver(cluster, lane, box)


@cfunc
def deliver(cluster: Cluster, lane: i64, box: ref[Box]) -> None:
    to, signal = cluster.access, cluster.signal
    mbarrier = used_mbarrier(cluster, signal)
    add_bytes(cluster, signal, mbarrier, -box.delivered)
    if box.size:
        to.mbarrier = cluster.second_access.mbarrier = mbarrier
        if to.op.code == Code.SIGNALLED_STORE:
            put_registers(cluster, lane)
        elif to.op.flags & Flag.TENSOR:
            load_box(cluster, box)
        else:
            load_range(cluster, lane)
        finish_copy(cluster, to)
    advance(cluster, signal, mbarrier)


@cfunc
def load_range(cluster: Cluster, lane: i64) -> None:
    """The bytes that it is told to leave out become zeros."""
    to, source, op = cluster.access, cluster.second_access, cluster.access.op
    left, right = listed_value(cluster, 1, lane) & 15, listed_value(cluster, 2, lane) & 15
    start = to.warp.row(op.b)[lane]
    if left or right:
        memset(to.region.data + to.low, 0, to.size)
    size = to.size - cast(i64, left + right)
    if size <= 0:
        return
    begin_access(source, to.warp, op, size, 1 if left and not start & 15 else 16)
    locate_at(
        cluster,
        source,
        start + left,
        Space.SHARED if op.flags & Flag.BETWEEN_BLOCKS else Space.GLOBAL,
        to.lanes,
    )
    cluster.listener.read(source)
    require_certain_bytes(cluster, source.region, source.low, source.size)
    merge_bytes(op, to.region.data + to.low + left, source.region.data + source.low, source.size, False)


@cfunc
def store_bulk(cluster: Cluster, lane: i64, box: ref[Box]) -> None:
    source, op = cluster.access, cluster.access.op
    cluster.listener.read(source)
    if op.flags & Flag.TENSOR:
        store_box(cluster, box)
        return
    require_certain_bytes(cluster, source.region, source.low, source.size)
    if not op.flags & Flag.MASKED:
        store_range(cluster, lane, 0, box.size)
        return
    for at in range(box.size):
        if listed_value(cluster, 0, lane) >> (at & 15) & 1:
            store_range(cluster, lane, at, 1)


@cfunc
def store_range(cluster: Cluster, lane: i64, start: i64, size: i64) -> None:
    source, to, op = cluster.access, cluster.second_access, cluster.access.op
    begin_access(to, source.warp, op, size, 1 if start & 15 else 16)
    locate_at(cluster, to, source.warp.row(op.b)[lane] + start, Space.GLOBAL, source.lanes)
    prepare_to_write(cluster, to)
    merge_bytes(op, to.region.data + to.low, source.region.data + source.low + start, size, True)
    finish_copy(cluster, to)


@cfunc
def store_and_signal(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    """After the mask of blocks, the list has the register of each element."""
    room = array(Box, 1)
    room[0].size = room[0].delivered = op.size
    for lane in range(32):
        if lanes >> lane & 1:
            begin_access(cluster.access, warp, op, op.size, op.size)
            locate_first(cluster, cluster.access, bit(lane))
            deliver_to_each(cluster, lane, address(room[0]))


@cfunc
def put_registers(cluster: Cluster, lane: i64) -> None:
    to, op, data = cluster.access, cluster.access.op, array(u8, 16)
    for at in range(op.count - 1):
        put_element(address(data[at * (op.width >> 3)]), op.width, listed_value(cluster, at + 1, lane))
    merge_bytes(op, to.region.data + to.low, data, to.size, False)
