"""Finds the bytes that addresses name. A wrong address halts the launch, as it would on a GPU."""

from cudabuiltins.emulator.core.bits import ALL_BITS, ALL_LANES, bit, low_bits
from cudabuiltins.emulator.core.c import (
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
from cudabuiltins.emulator.core.state import Access, Block, Warp, window_of
from cudabuiltins.emulator.operations import Misuse, Op, Space


@cfunc
def begin_access(access: Access, warp: Warp, op: ref[Op], size: i64, alignment: i64) -> None:
    access.warp, access.op = warp, op
    access.size, access.alignment = size, alignment


@cfunc
def locate_first(block: Block, access: Access, lanes: u32) -> None:
    """Locate an operation's own address, which is in `a`."""
    op = access.op
    locate(block, access, access.warp.row(op.a), op.offset, low_bits(op.bits), op.space, lanes)
    is_at_home = op.home == access.region.space
    check_bounds(block, access, op.low if is_at_home else -1, op.high)


@cfunc
def locate_other(block: Block, access: Access, register: i64, space: i64, lanes: u32) -> None:
    """Locate a further address, which has 64 bits and no offset."""
    locate(block, access, access.warp.row(register), 0, ALL_BITS, space, lanes)
    check_bounds(block, access, -1, 0)


@cfunc
def locate(
    block: Block, access: Access, bases: pointer[u64], offset: u64, kept: u64, space: i64, lanes: u32
) -> None:
    """Fill in the access for the first lane, and for all others that point into the same region."""
    first: u64 = bases[first_lane(lanes)] + offset & kept
    region = region_for(block, access, first, space, lanes)
    start: u64 = region.base if first >> 32 else 0
    if first - start >> 31:
        distance = cast(i64, first - start) if first >> 32 else cast(i32, first)
        refuse_access(block, access, Misuse.OVERRUN, bit(first_lane(lanes)), region, distance)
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
    access.region, access.lanes = region, lanes


@cfunc
def region_for(block: Block, access: Access, given: u64, space: i64, lanes: u32) -> Region:
    if not given >> 32 and space != Space.GENERIC and space != Space.GLOBAL:
        # A call's parameters are in local memory. A kernel's always have generic addresses.
        return block.region_at(access.warp, window_of(Space.LOCAL if space == Space.PARAM else space))
    region = block.region_at(access.warp, given)
    if region is None:
        looks_shared = 0 < given < block.shared.size
        kind = Misuse.WRONG_SPACE if looks_shared else Misuse.NO_REGION
        block.listener.refuse(kind, access.warp, access.op, lanes, (given, space, None))
    if space != Space.GENERIC and space != region.space:
        block.listener.refuse(Misuse.WRONG_SPACE, access.warp, access.op, lanes, (given, space, region))
    if space == Space.SHARED:
        block.listener.misuse(Misuse.GENERIC_AS_SHARED, access.warp, access.op, lanes, ())
    return region


@cfunc
def check_bounds(block: Block, access: Access, start: i64, end: i64) -> None:
    """Hold the accesses to the variable from `start` to `end`, or with a start of -1 to any."""
    offsets, region = cast(pointer[i32], access.offsets), access.region
    least, most = offsets[0], offsets[0]
    all_bits: i32 = 0
    for lane in range(32):
        least, most = min(least, offsets[lane]), max(most, offsets[lane])
        all_bits |= offsets[lane]
    access.low, access.high = least, most + access.size
    if is_outside(block, region, least, access.high, start, end) or all_bits & access.alignment - 1:
        check_each_lane(block, access, start, end)
    if region.space == Space.LOCAL:
        for lane in range(32):
            offsets[lane] += lane * region.size


@cfunc
def is_outside(block: Block, region: Region, low: i64, high: i64, start: i64, end: i64) -> bint:
    if start >= 0:
        return low < start or high > min(end, region.size)
    if region.space != Space.SHARED:
        return high > region.size
    variable = block.grid.variable_at(low)
    return not variable or high > variable.end


@cfunc
def check_each_lane(block: Block, access: Access, start: i64, end: i64) -> None:
    outside: u32 = 0
    misaligned: u32 = 0
    for lane in range(32):
        offset: i64 = access.offsets[lane]
        if is_outside(block, access.region, offset, offset + access.size, start, end):
            outside |= bit(lane) & access.lanes
        if offset & access.alignment - 1:
            misaligned |= bit(lane) & access.lanes
    if misaligned:
        facts = (access.region, access.offsets[first_lane(misaligned)], access.alignment, start)
        block.listener.refuse(Misuse.MISALIGNED, access.warp, access.op, misaligned, facts)
    if outside:
        offset = access.offsets[first_lane(outside)]
        facts = (access.region, offset, access.size, start)
        block.listener.refuse(Misuse.OVERRUN, access.warp, access.op, outside, facts)


@cfunc
def refuse_access(block: Block, access: Access, kind: i32, lanes: u32, region: Region, offset: i64) -> None:
    block.listener.refuse(kind, access.warp, access.op, lanes, (region, offset, access.size, -1))


@cfunc
@exceptval(check=False)
def is_common(region: Region) -> bint:
    """Whether other threads can write it, so that its accesses are events."""
    return region.space == Space.SHARED or region.space == Space.GLOBAL


@cfunc
def prepare_to_write(block: Block, access: Access) -> None:
    region = access.region
    if region.space == Space.CONST or region.space == Space.PARAM:
        refuse_access(block, access, Misuse.READ_ONLY, access.lanes, region, access.low)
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
def note_change(block: Block, region: Region) -> None:
    block.changes += 1
    if region.space == Space.GLOBAL:
        block.grid.changes += 1
