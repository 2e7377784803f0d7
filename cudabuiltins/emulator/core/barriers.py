"""Named barriers. The number is in `b`, the count of threads in `c`, and a reduction's predicate in `a`."""

from cudabuiltins.emulator.core.bits import (
    ALL_LANES,
    bit,
    fill_lanes,
    fill_words,
    lanes_equal_to,
    low_bits,
    true_lanes,
)
from cudabuiltins.emulator.core.c import (
    address,
    bint,
    cast,
    cfunc,
    count_ones,
    exceptval,
    first_lane,
    i64,
    memset,
    ref,
    sizeof,
    u32,
    u64,
)
from cudabuiltins.emulator.core.state import NAMED_BARRIERS, Block, Cluster, Meeting, Warp
from cudabuiltins.emulator.operations import Flag, Misuse, Mode, Op, Phase


@cfunc
def arrive_at_barrier(cluster: Cluster, warp: Warp, op: ref[Op]) -> None:
    """All live lanes of a warp are at the barrier."""
    lane = first_lane(warp.alive)
    number, wanted = cast(u32, warp.row(op.b)[lane]), cast(u32, warp.row(op.c)[lane])
    if number >= NAMED_BARRIERS:
        cluster.listener.refuse(Misuse.BARRIER_NUMBER, warp, op, warp.alive, (number,))
    if wanted & 31:
        cluster.listener.refuse(Misuse.BARRIER_COUNT, warp, op, warp.alive, (wanted,))
    dissenting = (
        warp.alive & ~lanes_equal_to(warp.row(op.c), wanted, ALL_LANES) if op.flags & Flag.VARIABLE else 0
    )
    if dissenting:
        facts = (cast(u32, warp.row(op.c)[first_lane(dissenting)]), wanted, op.instruction)
        cluster.listener.refuse(Misuse.BARRIER_MISMATCH, warp, op, dissenting, facts)
    meeting: ref[Meeting] = address(warp.block.meetings[number])
    if not meeting.opener:
        meeting.opener, meeting.wanted = op, wanted
    elif not agrees(cluster, meeting, op, wanted):
        facts = (wanted, meeting.wanted, meeting.opener.instruction)
        cluster.listener.refuse(Misuse.BARRIER_MISMATCH, warp, op, warp.alive, facts)
    meeting.arrived += 32
    if is_reduction(op):
        meeting.voters += count_ones(warp.alive)
        meeting.votes += count_ones(true_lanes(warp.row(op.a)) & warp.alive)
    if op.mode != Mode.ARRIVE:
        meeting.waiting |= bit(warp.number)
        warp.is_at_barrier = True
    cluster.listener.arrive_at(number, warp)
    dismiss_if_complete(cluster, warp.block, number)


@cfunc
@exceptval(check=False)
def is_reduction(op: ref[Op]) -> bint:
    return op.mode != Mode.SYNC and op.mode != Mode.ARRIVE


@cfunc
def agrees(cluster: Cluster, meeting: ref[Meeting], op: ref[Op], wanted: i64) -> bint:
    everyone = 32 * cluster.warps_each
    return (wanted or everyone) == (meeting.wanted or everyone) and is_reduction(op) == is_reduction(
        meeting.opener
    )


@cfunc
def dismiss_if_complete(cluster: Cluster, block: Block, number: i64) -> None:
    meeting: ref[Meeting] = address(block.meetings[number])
    op = meeting.opener
    if meeting.arrived < (meeting.wanted or 32 * count_ones(block.live_warps)):
        return
    result: u64 = meeting.votes
    if op.mode != Mode.COUNT:
        result = meeting.votes == meeting.voters if op.mode == Mode.ALL else meeting.votes > 0
    for at in range(cluster.warps_each):
        if meeting.waiting >> at & 1:
            warp = cluster.warp_at(32 * block.rank + at)
            warp.is_at_barrier = False
            warp.phase = Phase.NEITHER
            if is_reduction(op):
                fill_lanes(warp.row(op.d), result, warp.alive)
    everyone = cast(u32, low_bits(cluster.warps_each)) if meeting.wanted else block.live_warps
    cluster.listener.dismiss(block.rank, number, op, meeting.waiting, meeting.waiting == everyone)
    memset(meeting, 0, sizeof(Meeting))


@cfunc
def retire(cluster: Cluster, warp: Warp, lanes: u32) -> None:
    """A thread that has exited counts as having arrived at every barrier that is for the whole block."""
    cluster.listener.exit(warp, lanes)
    cluster.changes += 1
    warp.alive &= ~lanes
    if warp.alive:
        return
    block = warp.block
    block.live_warps &= ~bit(warp.number)
    if not block.live_warps:
        if block.allocated:
            cluster.listener.misuse(
                Misuse.LEAKED, warp, block.allocator, 1, (32 * count_ones(block.allocated),)
            )
        cluster.live_blocks -= 1
        cluster.listener.finish(block.rank, not cluster.live_blocks)
        return
    for number in range(NAMED_BARRIERS):
        if warp.block.meetings[number].opener:
            dismiss_if_complete(cluster, warp.block, number)


@cfunc
def try_again_later(warp: Warp, lanes: u32) -> None:
    """Have these lanes stay at the operation that they have just come past."""
    fill_words(warp.places, warp.places[first_lane(lanes)] - 1, lanes)
    warp.resting |= lanes
