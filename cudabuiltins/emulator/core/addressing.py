"""Finds the bytes that addresses name. A wrong address halts the launch, as it would on a GPU."""

from cudabuiltins.emulator.core.bits import ALL_BITS, ALL_LANES, bit, fill_lanes, low_bits
from cudabuiltins.emulator.core.c import (
    array,
    bint,
    cast,
    cfunc,
    exceptval,
    first_lane,
    i32,
    i64,
    pointer,
    ref,
    u32,
    u64,
)
from cudabuiltins.emulator.core.regions import JOURNAL_PAGE, Region
from cudabuiltins.emulator.core.state import Access, Cluster, Warp, window_of
from cudabuiltins.emulator.operations import PART_SHIFT, RANK_SHIFT, Misuse, Op, Space


@cfunc
def begin_access(access: Access, warp: Warp, op: ref[Op], size: i64, alignment: i64) -> None:
    access.warp, access.op = warp, op
    access.size, access.alignment = size, alignment


@cfunc
def locate_first(cluster: Cluster, access: Access, lanes: u32) -> None:
    """Locate an operation's own address, which is in `a`."""
    op = access.op
    locate(cluster, access, access.warp.row(op.a), op.offset, low_bits(op.bits), op.space, lanes)
    is_at_home = op.home == access.region.space
    check_bounds(cluster, access, op.low if is_at_home else -1, op.high)


@cfunc
def locate_other(cluster: Cluster, access: Access, register: i64, space: i64, lanes: u32) -> None:
    """Locate a further address, which has 64 bits and no offset."""
    locate(cluster, access, access.warp.row(register), 0, ALL_BITS, space, lanes)
    check_bounds(cluster, access, -1, 0)


@cfunc
def locate_at(cluster: Cluster, access: Access, given: u64, space: i64, lane_bit: u32) -> None:
    """Locate one lane's access at an address that is in no register."""
    addresses = array(u64, 32)
    fill_lanes(addresses, given, ALL_LANES)
    locate(cluster, access, addresses, 0, ALL_BITS, space, ALL_LANES)
    access.lanes = lane_bit
    check_bounds(cluster, access, -1, 0)


@cfunc
def move_to_block(cluster: Cluster, access: Access, rank: i64) -> None:
    """Make it an access to the same place in another block."""
    if rank >= cluster.grid.blocks:
        cluster.listener.refuse(Misuse.NO_PEER, access.warp, access.op, access.lanes, (rank,))
    distance = rank - (access.low >> PART_SHIFT) << PART_SHIFT
    access.low += distance
    access.high += distance
    for lane in range(32):
        access.offsets[lane] += distance


@cfunc
def locate(
    cluster: Cluster, access: Access, bases: pointer[u64], offset: u64, kept: u64, space: i64, lanes: u32
) -> None:
    """Fill in the access for the first lane, and for all others that point into the same region."""
    first: u64 = bases[first_lane(lanes)] + offset & kept
    region = region_for(cluster, access, first, space, lanes)
    start: u64 = region.base if first >> 32 else 0
    if first - start >> 31:
        distance = cast(i64, first - start) if first >> 32 else cast(i32, first)
        refuse_access(cluster, access, Misuse.OVERRUN, bit(first_lane(lanes)), region, distance)
    offsets = cast(pointer[u32], access.offsets)
    all_bits: u64 = 0
    if lanes == ALL_LANES:
        for lane in range(32):
            distance = (bases[lane] + offset & kept) - start
            offsets[lane] = cast(u32, distance)
            all_bits |= distance
    if lanes != ALL_LANES or all_bits >> 31:
        for lane in range(32):
            distance = (bases[lane] + offset & kept) - start
            if cast(u64, distance) >> 31:
                lanes &= ~bit(lane)
            offsets[lane] = cast(u32, distance if lanes >> lane & 1 else first - start)
    access.region, access.lanes, access.space = region, lanes, space


@cfunc
def region_for(cluster: Cluster, access: Access, given: u64, space: i64, lanes: u32) -> Region:
    if space == Space.CLUSTER:
        space = Space.SHARED
    if not given >> 32 and space != Space.GENERIC and space != Space.GLOBAL:
        # A call's parameters are in local memory. A kernel's always have generic addresses.
        return cluster.region_at(access.warp, window_of(Space.LOCAL if space == Space.PARAM else space))
    region = cluster.region_at(access.warp, given)
    if region is None:
        looks_shared = (
            0 < given & (1 << RANK_SHIFT) - 1 < cluster.grid.shared_size
            and given >> RANK_SHIFT < cluster.grid.blocks
        )
        kind = Misuse.WRONG_SPACE if looks_shared else Misuse.NO_REGION
        cluster.listener.refuse(kind, access.warp, access.op, lanes, (given, space, None))
    if space != Space.GENERIC and space != region.space:
        cluster.listener.refuse(Misuse.WRONG_SPACE, access.warp, access.op, lanes, (given, space, region))
    if space == Space.SHARED:
        cluster.listener.misuse(Misuse.GENERIC_AS_SHARED, access.warp, access.op, lanes, ())
    return region


@cfunc
def check_bounds(cluster: Cluster, access: Access, start: i64, end: i64) -> None:
    """Hold the accesses to the variable from `start` to `end`, or with a start of -1 to any."""
    offsets, region = cast(pointer[i32], access.offsets), access.region
    parts, has_parts = array(i32, 32), region.space == Space.SHARED and cluster.grid.blocks > 1
    if has_parts:
        take_ranks_off(cluster, access, parts)
    least, most = offsets[0], offsets[0]
    all_bits: i32 = 0
    for lane in range(32):
        least, most = min(least, offsets[lane]), max(most, offsets[lane])
        all_bits |= offsets[lane]
    access.low, access.high = least, most + access.size
    if is_outside(cluster, region, least, access.high, start, end) or all_bits & access.alignment - 1:
        check_each_lane(cluster, access, start, end)
    if region.space == Space.LOCAL:
        for lane in range(32):
            offsets[lane] += lane * region.size
    if has_parts:
        access.low, access.high = offsets[0] + parts[0], 0
        for lane in range(32):
            offsets[lane] += parts[lane]
            access.low = min(access.low, offsets[lane])
            access.high = max(access.high, offsets[lane] + access.size)


@cfunc
def take_ranks_off(cluster: Cluster, access: Access, parts: pointer[i32]) -> None:
    """Give each lane the start of its block's part.

    An address in the block's own space has no rank to heed.
    """
    for lane in range(32):
        rank: i64 = access.offsets[lane] >> RANK_SHIFT
        if rank < cluster.grid.blocks:
            access.offsets[lane] &= (1 << RANK_SHIFT) - 1
        parts[lane] = (access.warp.block.rank if access.space == Space.SHARED else rank) << PART_SHIFT


@cfunc
def is_outside(cluster: Cluster, region: Region, low: i64, high: i64, start: i64, end: i64) -> bint:
    if start >= 0:
        return low < start or high > min(end, region.size)
    if region.space != Space.SHARED:
        return high > region.size
    variable = cluster.grid.variable_at(low)
    return not variable or high > variable.end


@cfunc
def check_each_lane(cluster: Cluster, access: Access, start: i64, end: i64) -> None:
    outside: u32 = 0
    misaligned: u32 = 0
    for lane in range(32):
        offset: i64 = access.offsets[lane]
        if is_outside(cluster, access.region, offset, offset + access.size, start, end):
            outside |= bit(lane) & access.lanes
        if offset & access.alignment - 1:
            misaligned |= bit(lane) & access.lanes
    if misaligned:
        facts = (access.region, access.offsets[first_lane(misaligned)], access.alignment, start)
        cluster.listener.refuse(Misuse.MISALIGNED, access.warp, access.op, misaligned, facts)
    if outside:
        offset = access.offsets[first_lane(outside)]
        facts = (access.region, offset, access.size, start)
        cluster.listener.refuse(Misuse.OVERRUN, access.warp, access.op, outside, facts)


@cfunc
def refuse_access(
    cluster: Cluster, access: Access, kind: i32, lanes: u32, region: Region, offset: i64
) -> None:
    cluster.listener.refuse(kind, access.warp, access.op, lanes, (region, offset, access.size, -1))


@cfunc
@exceptval(check=False)
def is_common(region: Region) -> bint:
    """Whether other threads can write it, so that its accesses are events."""
    return region.space == Space.SHARED or region.space == Space.GLOBAL


@cfunc
def prepare_to_write(cluster: Cluster, access: Access) -> None:
    region = access.region
    if region.space == Space.CONST or region.space == Space.PARAM:
        refuse_access(cluster, access, Misuse.READ_ONLY, access.lanes, region, access.low)
    if region.space == Space.LOCAL:
        access.warp.local_used = max(access.warp.local_used, access.high)
    if region.space != Space.GLOBAL:
        return
    if access.high - access.low <= JOURNAL_PAGE:
        region.preserve(access.low, access.high)
        return
    for lane in range(32):
        region.preserve(access.offsets[lane], access.offsets[lane] + access.size)


@cfunc
def note_change(cluster: Cluster, region: Region) -> None:
    cluster.changes += 1
    if region.space == Space.GLOBAL:
        cluster.grid.changes += 1
