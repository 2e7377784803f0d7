"""Named barriers. The number is in `b`, the count of threads in `c`, and a reduction's predicate in `a`."""

from cudabuiltins.emulator.core.bits import ALL_LANES, bit, fill_lanes, lanes_equal_to, low_bits, true_lanes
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
from cudabuiltins.emulator.core.state import NAMED_BARRIERS, Block, Meeting, Warp
from cudabuiltins.emulator.operations import Flag, Misuse, Mode, Op, Phase


@cfunc
def arrive_at_barrier(block: Block, warp: Warp, op: ref[Op]) -> None:
    """All live lanes of a warp are at the barrier."""
    lane = first_lane(warp.alive)
    number, wanted = cast(u32, warp.row(op.b)[lane]), cast(u32, warp.row(op.c)[lane])
    if number >= NAMED_BARRIERS:
        block.listener.refuse(Misuse.BARRIER_NUMBER, warp, op, warp.alive, (number,))
    if wanted & 31:
        block.listener.refuse(Misuse.BARRIER_COUNT, warp, op, warp.alive, (wanted,))
    dissenting = (
        warp.alive & ~lanes_equal_to(warp.row(op.c), wanted, ALL_LANES) if op.flags & Flag.VARIABLE else 0
    )
    if dissenting:
        facts = (cast(u32, warp.row(op.c)[first_lane(dissenting)]), wanted, op.instruction)
        block.listener.refuse(Misuse.BARRIER_MISMATCH, warp, op, dissenting, facts)
    meeting: ref[Meeting] = address(block.meetings[number])
    if not meeting.opener:
        meeting.opener, meeting.wanted = op, wanted
    elif not agrees(block, meeting, op, wanted):
        facts = (wanted, meeting.wanted, meeting.opener.instruction)
        block.listener.refuse(Misuse.BARRIER_MISMATCH, warp, op, warp.alive, facts)
    meeting.arrived += 32
    if is_reduction(op):
        meeting.voters += count_ones(warp.alive)
        meeting.votes += count_ones(true_lanes(warp.row(op.a)) & warp.alive)
    if op.mode != Mode.ARRIVE:
        meeting.waiting |= bit(warp.number)
        warp.is_at_barrier = True
    block.listener.arrive_at(number, warp)
    dismiss_if_complete(block, number)


@cfunc
@exceptval(check=False)
def is_reduction(op: ref[Op]) -> bint:
    return op.mode != Mode.SYNC and op.mode != Mode.ARRIVE


@cfunc
def agrees(block: Block, meeting: ref[Meeting], op: ref[Op], wanted: i64) -> bint:
    everyone = 32 * len(block.warps)
    return (wanted or everyone) == (meeting.wanted or everyone) and is_reduction(op) == is_reduction(
        meeting.opener
    )


@cfunc
def dismiss_if_complete(block: Block, number: i64) -> None:
    meeting: ref[Meeting] = address(block.meetings[number])
    op = meeting.opener
    if meeting.arrived < (meeting.wanted or 32 * count_ones(block.live_warps)):
        return
    result: u64 = meeting.votes
    if op.mode != Mode.COUNT:
        result = meeting.votes == meeting.voters if op.mode == Mode.ALL else meeting.votes > 0
    warp: Warp
    for warp in block.warps:
        if meeting.waiting >> warp.number & 1:
            warp.is_at_barrier = False
            warp.phase = Phase.NEITHER
            if is_reduction(op):
                fill_lanes(warp.row(op.d), result, warp.alive)
    everyone = cast(u32, low_bits(len(block.warps))) if meeting.wanted else block.live_warps
    block.listener.dismiss(number, op, meeting.waiting, meeting.waiting == everyone)
    memset(meeting, 0, sizeof(Meeting))


@cfunc
def retire(block: Block, warp: Warp, lanes: u32) -> None:
    """A thread that has exited counts as having arrived at every barrier that is for the whole block."""
    block.listener.exit(warp, lanes)
    block.changes += 1
    warp.alive &= ~lanes
    if warp.alive:
        return
    block.live_warps &= ~bit(warp.number)
    if not block.live_warps:
        block.listener.finish()
        return
    for number in range(NAMED_BARRIERS):
        if block.meetings[number].opener:
            dismiss_if_complete(block, number)
