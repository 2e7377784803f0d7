"""Loads and stores. An operation's list has the register of each element."""

from cudabuiltins.emulator.core.addressing import (
    begin_access,
    is_common,
    locate_at,
    locate_first,
    note_change,
    prepare_to_write,
)
from cudabuiltins.emulator.core.bits import (
    ALL_LANES,
    bit,
    copy_lanes,
    extended,
    low_bits,
    sign_of,
)
from cudabuiltins.emulator.core.c import (
    NULL,
    address,
    array,
    bint,
    cast,
    cfunc,
    exceptval,
    i32,
    i64,
    pointer,
    ref,
    u8,
    u16,
    u32,
    u64,
)
from cudabuiltins.emulator.core.doubts import clear_doubts, doubts_of, labelled_bits, set_doubts
from cudabuiltins.emulator.core.regions import Region
from cudabuiltins.emulator.core.state import Access, Cluster, Warp
from cudabuiltins.emulator.operations import ZERO, Flag, Op, Space


@cfunc
def load(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    access, registers = cluster.access, cluster.grid.lists + op.first
    begin_access(access, warp, op, op.size, op.size)
    while lanes:
        locate_first(cluster, access, lanes)
        lanes &= ~access.lanes
        access.is_doubted = False
        if is_common(access.region):
            cluster.listener.read(access)
        if op.flags & Flag.STRONG:
            warp.polled |= polling_lanes(cluster, access)
        for at in range(op.count):
            gather(access, access.region.data + at * (op.width >> 3), warp.row(registers[at]))
        if access.is_doubted or access.region.doubts or warp.doubts:
            load_doubts(access, registers)


@cfunc
def gather(access: Access, data: pointer[u8], register: pointer[u64]) -> None:
    values = array(u64, 32)
    offsets = cast(pointer[u32], access.offsets)
    width = access.op.width
    out = register if access.lanes == ALL_LANES else cast(pointer[u64], values)
    if width == 32:
        for lane in range(32):
            out[lane] = cast(pointer[u32], data + offsets[lane])[0]
    elif width == 64:
        for lane in range(32):
            out[lane] = cast(pointer[u64], data + offsets[lane])[0]
    else:
        for lane in range(32):
            out[lane] = element_at(data + offsets[lane], width)
    if access.op.flags & Flag.SIGNED:
        kept, sign = low_bits(width), sign_of(access.op, width)
        for lane in range(32):
            out[lane] = extended(out[lane], kept, sign)
    if out != register:
        copy_lanes(register, out, access.lanes)


@cfunc
@exceptval(check=False)
def element_at(place: pointer[u8], width: i64) -> u64:
    if width == 32:
        return cast(pointer[u32], place)[0]
    if width == 16:
        return cast(pointer[u16], place)[0]
    return cast(pointer[u64], place)[0] if width == 64 else place[0]


@cfunc
@exceptval(check=False)
def put_element(place: pointer[u8], width: i64, value: u64) -> bint:
    """Store a value, and tell whether that changed the memory."""
    old = element_at(place, width)
    if width == 32:
        cast(pointer[u32], place)[0] = value
    elif width == 16:
        cast(pointer[u16], place)[0] = value
    elif width == 64:
        cast(pointer[u64], place)[0] = value
    else:
        place[0] = value
    return old != value & low_bits(width)


@cfunc
def polling_lanes(cluster: Cluster, access: Access) -> u32:
    """A lane polls if it reads the place that it read here last time. The register `e` remembers that."""
    last = access.warp.row(access.op.e)
    polling: u32 = 0
    for lane in range(32):
        place = access.region.base + access.offsets[lane]
        if access.lanes >> lane & 1:
            polling |= cast(u32, last[lane] == place) << lane
            last[lane] = place
    if polling and access.region.space == Space.GLOBAL:
        cluster.global_polls += 1
    return polling


@cfunc
def load_doubts(access: Access, registers: pointer[i32]) -> None:
    warp, width, stored = access.warp, access.op.width, access.region.doubts
    labels = array(u64, 32)
    warp.allow_doubts()
    for at in range(access.op.count):
        if not (access.is_doubted or stored):
            clear_doubts(warp, registers[at], access.lanes)
            continue
        start = at * (width >> 3)
        for lane in range(32):
            fresh = element_at(address(access.doubts[32 * lane + start]), width) if access.is_doubted else 0
            old = element_at(stored + access.offsets[lane] + start, width) if stored else 0
            labels[lane] = fresh | old & ~labelled_bits(fresh)
        set_doubts(warp, registers[at], labels, access.lanes)


@cfunc
def store(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    access, registers = cluster.access, cluster.grid.lists + op.first
    begin_access(access, warp, op, op.size, op.size)
    while lanes:
        locate_first(cluster, access, lanes)
        lanes &= ~access.lanes
        prepare_to_write(cluster, access)
        access.changed = 0
        for at in range(op.count):
            access.changed |= scatter(
                access, access.region.data + at * (op.width >> 3), warp.row(registers[at])
            )
        if access.changed:
            note_change(cluster, access.region)
        if warp.doubts or access.region.doubts:
            store_doubts(cluster, access, registers)
        if is_common(access.region):
            cluster.listener.write(access)


@cfunc
@exceptval(check=False)
def scatter(access: Access, data: pointer[u8], values: pointer[u64]) -> u32:
    """Store one element of each lane, and return the lanes that changed the memory."""
    lanes = access.lanes
    width = access.op.width
    offsets = cast(pointer[u32], access.offsets)
    changed: u32 = 0
    if lanes == ALL_LANES and width == 32:
        for lane in range(32):
            changed |= cast(u32, put_element(data + offsets[lane], 32, values[lane])) << lane
        return changed
    for lane in range(32):
        if lanes >> lane & 1:
            changed |= cast(u32, put_element(data + offsets[lane], width, values[lane])) << lane
    return changed


@cfunc
def store_doubts(cluster: Cluster, access: Access, registers: pointer[i32]) -> None:
    """Global memory holds results. Shared and local memory pass a doubt on."""
    warp, region, width = access.warp, access.region, access.op.width
    for at in range(access.op.count):
        is_doubted = warp.doubts != NULL and warp.is_doubted[registers[at]] != 0
        labels = doubts_of(warp, registers[at]) if is_doubted else warp.row(ZERO)
        if is_doubted and region.space == Space.GLOBAL:
            for lane in range(32):
                if access.lanes >> lane & 1:
                    cluster.grid.labels.note_result(labels[lane] & low_bits(width))
        elif is_doubted or region.doubts:
            region.allow_doubts()
            scatter(access, region.doubts + at * (width >> 3), labels)


@cfunc
def require_certain_bytes(cluster: Cluster, region: Region, start: i64, size: i64) -> None:
    for at in range(size if region.doubts else 0):
        cluster.grid.labels.harm(region.doubts[start + at])


def read_text(cluster: Cluster, thread: i32, generic: u64, size: i64) -> bytes:
    """Load what the `printf` or the `assert` at hand prints. The bytes count as a result."""
    access = cluster.access
    begin_access(access, cluster.warp_at(thread >> 5), access.op, size, 1)
    locate_at(cluster, access, generic, Space.GENERIC, bit(thread & 31))
    if is_common(access.region):
        cluster.listener.read(access)
    start = access.offsets[thread & 31]
    require_certain_bytes(cluster, access.region, start, size)
    return (access.region.data + start)[:size]
