"""Shuffles, votes and reductions within a warp. They move values, and publish no write.

The value is in `a` and the mask of members in `e`. A second result goes to the register in the list.
"""

from cudabuiltins.emulator.core.atomics import combined
from cudabuiltins.emulator.core.bits import (
    ALL_LANES,
    copy_lanes,
    fill_lanes,
    lanes_equal_to,
    low_bits,
    true_lanes,
)
from cudabuiltins.emulator.core.c import (
    array,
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
from cudabuiltins.emulator.core.doubts import clear_doubts, doubts_of, require_certain, set_doubts, spread
from cudabuiltins.emulator.core.labels import Labels
from cudabuiltins.emulator.core.state import Cluster, Warp
from cudabuiltins.emulator.operations import Code, Mode, Op


@cfunc
def shuffle(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    sources, moved = array(i32, 32), array(u64, 32)
    amounts, limits, is_valid = warp.row(op.b), warp.row(op.c), array(u64, 32)
    for lane in range(32):
        amount: i64 = amounts[lane] & 31
        segment: i64 = limits[lane] >> 8 & 31
        last: i64 = lane & segment | cast(i64, limits[lane] & 31) & ~segment
        if op.mode == Mode.UP:
            source = lane - amount
        elif op.mode == Mode.DOWN:
            source = lane + amount
        else:
            source = lane ^ amount if op.mode == Mode.BUTTERFLY else lane & segment | amount & ~segment
        is_valid[lane] = source >= last if op.mode == Mode.UP else source <= last
        sources[lane] = source if is_valid[lane] else lane
        moved[lane] = warp.row(op.a)[sources[lane]]
    copy_lanes(warp.row(op.d), moved, lanes)
    copy_lanes(warp.row(cluster.grid.lists[op.first]), is_valid, lanes)
    if warp.doubts:
        require_certain(cluster.grid.labels, warp, op.b, lanes)
        require_certain(cluster.grid.labels, warp, op.c, lanes)
        for lane in range(32):
            moved[lane] = doubts_of(warp, op.a)[sources[lane]]
        set_doubts(warp, op.d, moved, lanes)
        clear_doubts(warp, cluster.grid.lists[op.first], lanes)


@cfunc
def poll_members(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    """Lanes with different masks form different groups."""
    masks = warp.row(op.e)
    while lanes:
        mask = masks[first_lane(lanes)]
        callers = lanes & lanes_equal_to(masks, mask, ALL_LANES)
        lanes &= ~callers
        members = cast(u32, callers & mask) or callers  # A caller outside its own mask takes no part.
        if op.code == Code.VOTE:
            fill_lanes(warp.row(op.d), outcome(op, true_lanes(warp.row(op.a)) & members, members), callers)
        elif op.code == Code.REDUCE:
            fill_lanes(warp.row(op.d), reduced(op, warp.row(op.a), members), callers)
        elif op.code == Code.MATCH:
            match_values(warp, op, members)
        elif op.code == Code.ELECT:
            fill_lanes(warp.row(op.d), first_lane(members), callers)
        else:
            cluster.listener.synchronise(warp, op, members)
        if warp.doubts:
            pool_doubts(cluster.grid.labels, warp, op, members)


@cfunc
@exceptval(check=False)
def outcome(op: ref[Op], votes: u32, members: u32) -> u64:
    if op.mode == Mode.BALLOT:
        return votes
    if op.mode == Mode.ANY:
        return votes != 0
    return votes == members or (op.mode == Mode.UNIFORM and votes == 0)


@cfunc
@exceptval(check=False)
def reduced(op: ref[Op], values: pointer[u64], members: u32) -> u64:
    result = values[first_lane(members)]
    for lane in range(first_lane(members) + 1, 32):
        if members >> lane & 1:
            result = combined(op, result, values[lane], False)
    return result


@cfunc
def match_values(warp: Warp, op: ref[Op], members: u32) -> None:
    values, rest = warp.row(op.a), members
    while rest:
        alike = members & lanes_equal_to(values, values[first_lane(rest)], low_bits(op.bits))
        rest &= ~alike
        fill_lanes(warp.row(op.d), alike if op.mode == Mode.ANY or alike == members else 0, alike)


@cfunc
def pool_doubts(labels: Labels, warp: Warp, op: ref[Op], members: u32) -> None:
    label: u64 = 0
    result = array(u64, 32)
    for lane in range(32):
        if members >> lane & 1:
            label = labels.merged(label, doubts_of(warp, op.a)[lane])
    fill_lanes(result, spread(label, low_bits(op.width)), ALL_LANES)
    set_doubts(warp, op.d, result, members)
