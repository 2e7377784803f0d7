"""`cp.async`. Data moves when a copy is issued, so the output is what a lucky GPU would give.

The shared address is in `a`, the global one in `b`, and the size to read in `c`.
"""

from cudabuiltins.emulator.core.addressing import (
    begin_access,
    locate_first,
    locate_other,
    note_change,
)
from cudabuiltins.emulator.core.bits import lanes_equal_to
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
from cudabuiltins.emulator.core.state import Access, Cluster, Warp
from cudabuiltins.emulator.operations import BUFFER_START, REGION_SHIFT, Misuse, Op, Space


@cfunc
def copy_async(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    to, size = cluster.access, op.size
    refuse_if_swapped(cluster, warp, op, lanes)
    begin_access(to, warp, op, size, size)
    while lanes:
        locate_first(cluster, to, lanes)
        lanes &= ~to.lanes
        whole_lanes = to.lanes & lanes_equal_to(warp.row(op.c), size, 0xFFFFFFFF)
        fetch(cluster, whole_lanes, size)
        if whole_lanes != to.lanes:
            fetch_parts(cluster, to.lanes & ~whole_lanes)
        finish_copy(cluster, to)


@cfunc
def refuse_if_swapped(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    to, source = warp.row(op.a)[first_lane(lanes)], warp.row(op.b)[first_lane(lanes)]
    if to & BUFFER_START and (
        0 < source < cluster.grid.shared_size or source >> REGION_SHIFT == Space.SHARED
    ):
        cluster.listener.refuse(Misuse.SWAPPED, warp, op, lanes, ())


@cfunc
def fetch(cluster: Cluster, lanes: u32, size: i64) -> None:
    """Read the same number of bytes for each of these lanes."""
    to, source = cluster.access, cluster.second_access
    begin_access(source, to.warp, to.op, size, to.size)
    while lanes:
        locate_other(cluster, source, to.op.b, Space.GLOBAL, lanes)
        lanes &= ~source.lanes
        cluster.listener.read(source)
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
def fetch_parts(cluster: Cluster, lanes: u32) -> None:
    """Fill with zeros what is not read. With a `src_size` of 0, the source may be anything."""
    to = cluster.access
    sizes = to.warp.row(to.op.c)
    while lanes:
        size: i64 = cast(i32, sizes[first_lane(lanes)])
        alike = lanes & lanes_equal_to(sizes, size, 0xFFFFFFFF)
        lanes &= ~alike
        if not 0 <= size <= to.size:
            cluster.listener.misuse(Misuse.SRC_SIZE, to.warp, to.op, alike, (size, to.size))
        for lane in range(32):
            if alike >> lane & 1:
                memset(to.region.data + to.offsets[lane], 0, to.size)
        if size > 0:
            fetch(cluster, alike, min(size, to.size))


@cfunc
def finish_copy(cluster: Cluster, to: Access) -> None:
    if to.region.doubts:
        for lane in range(32):
            if to.lanes >> lane & 1:
                memset(to.region.doubts + to.offsets[lane], 0, to.size)
    to.changed = to.lanes
    note_change(cluster, to.region)
    cluster.listener.write(to)
