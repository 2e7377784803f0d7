"""Moves a box of a tensor, a row at a time. Shared memory holds its rows densely, and then swizzled."""

from cudabuiltins.emulator.core.accesses import require_certain_bytes
from cudabuiltins.emulator.core.addressing import begin_access, locate_at, prepare_to_write
from cudabuiltins.emulator.core.atomics import merge_bytes
from cudabuiltins.emulator.core.bits import (
    ALL_BITS,
    bit,
    lanes_equal_to,
)
from cudabuiltins.emulator.core.c import (
    address,
    array,
    bint,
    cast,
    cfunc,
    exceptval,
    first_lane,
    i32,
    i64,
    memcpy,
    pointer,
    ref,
    sizeof,
    struct,
    u8,
    u16,
    u32,
    u64,
)
from cudabuiltins.emulator.core.copies import finish_copy
from cudabuiltins.emulator.core.state import Access, Cluster, Warp
from cudabuiltins.emulator.core.swizzles import Swizzle, period_of, swizzled
from cudabuiltins.emulator.operations import (
    MAP_SIZE,
    Code,
    Combine,
    Format,
    Misuse,
    Op,
    Space,
)
from cudabuiltins.emulator.tensor_maps import KINDS, Problem, check_map

LONGEST_ROW = 256 * 8
NAN_FILL = 0x7FF7


@struct
class MapFields:
    """As `tensor_maps` packs them."""

    start: u64
    unused: u32
    last_axis: u8
    kind: u8
    interleave: u8
    swizzle: u8
    atomicity: u8
    fills_nan: u8
    is_edited: u8
    strides = array(u64, 4)
    sizes = array(u32, 5)
    box = array(u32, 5)
    steps = array(u32, 5)


@struct
class Box:
    #: The bytes that it takes in shared memory, and those that an mbarrier counts.
    size: i64
    delivered: i64
    fields: MapFields
    swizzle: Swizzle
    bits: i64
    #: How many bytes of a row go into 16 of shared memory.
    packed: i64
    rows: i64
    #: The bytes of a row, and the first and the end of those that lie within the tensor.
    row_size: i64
    first: i64
    end: i64
    corner = array(i64, 5)
    counts = array(i64, 5)


@cfunc
def locate_map(cluster: Cluster, warp: Warp, op: ref[Op], lane: i64) -> Access:
    access = cluster.second_access
    begin_access(access, warp, op, MAP_SIZE, 1)
    locate_at(cluster, access, warp.row(op.b)[lane], Space.GENERIC, bit(lane))
    return access


@cfunc
def fence_maps(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    """A fence makes no access. CUTLASS gives it a null pointer in the warps that have no map."""
    addresses = warp.row(op.b)
    lanes &= ~lanes_equal_to(addresses, 0, ALL_BITS)
    while lanes:
        access = locate_map(cluster, warp, op, first_lane(lanes))
        access.lanes = lanes & lanes_equal_to(addresses, addresses[first_lane(lanes)], ALL_BITS)
        lanes &= ~access.lanes
        if access.region.space == Space.GLOBAL:
            cluster.listener.use_map(access)


@cfunc
def read_box(cluster: Cluster, warp: Warp, op: ref[Op], lane: i64, box: ref[Box]) -> None:
    access, fields = locate_map(cluster, warp, op, lane), address(box.fields)
    content = (access.region.data + access.low)[:MAP_SIZE]
    memcpy(fields, access.region.data + access.low, sizeof(MapFields))
    for axis in range(op.count - 1):
        box.corner[axis] = cast(i32, warp.row(cluster.grid.lists[op.first + 1 + axis])[lane])
    is_negative_store: bint = False
    for axis in range(op.count - 1):
        is_negative_store |= op.code == Code.BULK_STORE and box.corner[axis] < 0
    place = (access.region.space, access.region.base + access.low & 63)
    problem = check_map(content, place, op.count - 1, box.corner[0] & 127, is_negative_store, op.instruction)
    if problem:
        cluster.listener.refuse(Misuse.BAD_MAP, warp, op, bit(lane), (problem,))
    if access.region.space == Space.GLOBAL:
        cluster.listener.use_map(access)
    measure_box(box)
    if op.code == Code.BULK_STORE and op.mode != Combine.EXCHANGE and box.bits < 8:
        problem = Problem("no reduction takes elements of fewer than 8 bits")
        cluster.listener.refuse(Misuse.BAD_MAP, warp, op, bit(lane), (problem,))


@cfunc
def measure_box(box: ref[Box]) -> None:
    fields: ref[MapFields] = address(box.fields)
    kind = KINDS[fields.kind]
    box.bits, box.packed = kind.bits, kind.packed
    box.swizzle = Swizzle(
        16 << fields.swizzle, 16 << (fields.atomicity + 1 >> 1 if fields.swizzle == 3 else 0)
    )
    box.rows, box.row_size = 1, fields.box[0] * box.bits >> 3
    for axis in range(1, fields.last_axis + 1):
        box.counts[axis] = (fields.box[axis] + fields.steps[axis] - 1) // fields.steps[axis]
        box.rows *= box.counts[axis]
    box.first = min(max(-box.corner[0] * box.bits >> 3, 0), box.row_size)
    box.end = min(max((cast(i64, fields.sizes[0]) - box.corner[0]) * box.bits >> 3, box.first), box.row_size)
    box.delivered = box.rows * box.row_size
    box.size = box.delivered * 16 // box.packed


@cfunc
def check_period(cluster: Cluster, box: ref[Box]) -> None:
    access, period = cluster.access, period_of(box.swizzle)
    if box.size >= period and access.low & period - 1:
        cluster.listener.misuse(Misuse.OFF_PERIOD, access.warp, access.op, access.lanes, (access.low, period))


@cfunc
def locate_row(cluster: Cluster, box: ref[Box], row: i64) -> bint:
    """Make the second access that of a row's bytes within the tensor, if it has any."""
    fields: ref[MapFields] = address(box.fields)
    start: u64 = fields.start + (box.corner[0] * box.bits >> 3) + box.first
    for axis in range(1, fields.last_axis + 1):
        coordinate = box.corner[axis] + row % box.counts[axis] * fields.steps[axis]
        row //= box.counts[axis]
        if not 0 <= coordinate < fields.sizes[axis]:
            return False
        start += coordinate * fields.strides[axis - 1]
    if box.first == box.end:
        return False
    begin_access(cluster.second_access, cluster.access.warp, cluster.access.op, box.end - box.first, 1)
    locate_at(cluster, cluster.second_access, start, Space.GLOBAL, cluster.access.lanes)
    return True


@cfunc
@exceptval(check=False)
def chunk_offset(access: Access, box: ref[Box], row: i64, chunk: i64) -> i64:
    return swizzled(access.low + 16 * (row * (box.row_size // box.packed) + chunk), box.swizzle)


@cfunc
def load_box(cluster: Cluster, box: ref[Box]) -> None:
    to, source, halves = cluster.access, cluster.second_access, array(u16, LONGEST_ROW // 2)
    data, rounds = cast(pointer[u8], halves), cast(bint, KINDS[box.fields.kind].format == Format.TF32)
    for row in range(box.rows):
        is_inside = locate_row(cluster, box, row)
        if not is_inside or source.size < box.row_size:
            for at in range(box.row_size >> 1):
                halves[at] = NAN_FILL if box.fields.fills_nan else 0
        if is_inside:
            cluster.listener.read(source)
            memcpy(data + box.first, source.region.data + source.low, source.size)
        if rounds:
            round_to_tf32(cast(pointer[u32], data), box.row_size >> 2)
        for chunk in range(box.row_size // box.packed):
            memcpy(to.region.data + chunk_offset(to, box, row, chunk), data + chunk * box.packed, box.packed)


@cfunc
def round_to_tf32(words: pointer[u32], count: i64) -> None:
    for at in range(count):
        if words[at] >> 23 & 255 != 255:
            words[at] = words[at] + 0xFFF + (words[at] >> 13 & 1) & 0xFFFFE000


@cfunc
def store_box(cluster: Cluster, box: ref[Box]) -> None:
    """A reduction takes its type from the map."""
    source, to, data = cluster.access, cluster.second_access, array(u8, LONGEST_ROW)
    typed = array(Op, 1)
    memcpy(typed, source.op, sizeof(Op))
    typed[0].width = box.bits
    kind = KINDS[box.fields.kind]
    typed[0].source, typed[0].flags = kind.format, kind.flags
    if typed[0].source == Format.TF32:
        typed[0].source = Format.F32
    for row in range(box.rows):
        if not locate_row(cluster, box, row):
            continue
        for chunk in range((box.end + box.packed - 1) // box.packed):
            offset = chunk_offset(source, box, row, chunk)
            require_certain_bytes(
                cluster, source.region, offset, min(box.packed, box.end - chunk * box.packed)
            )
            memcpy(address(data[chunk * box.packed]), source.region.data + offset, box.packed)
        prepare_to_write(cluster, to)
        merge_bytes(address(typed[0]), to.region.data + to.low, data, to.size, True)
        finish_copy(cluster, to)
