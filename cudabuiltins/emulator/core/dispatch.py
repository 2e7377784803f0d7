"""Hands each operation to its family."""

from cudabuiltins.emulator.core.accesses import load, store
from cudabuiltins.emulator.core.atomics import atomic
from cudabuiltins.emulator.core.barriers import arrive_at_barrier, retire
from cudabuiltins.emulator.core.bits import bit, copy_lanes, fill_lanes, fill_words, low_bits
from cudabuiltins.emulator.core.c import (
    array,
    bint,
    cast,
    cfunc,
    exceptval,
    first_lane,
    i64,
    pointer,
    ref,
    u32,
    u64,
)
from cudabuiltins.emulator.core.collectives import release_parked
from cudabuiltins.emulator.core.copies import copy_async, copy_bulk
from cudabuiltins.emulator.core.floats import compute_floats, compute_singles
from cudabuiltins.emulator.core.integers import compute_integers
from cudabuiltins.emulator.core.mbarriers import count_pending, use_mbarriers
from cudabuiltins.emulator.core.state import Block, Warp
from cudabuiltins.emulator.operations import FIRST_CONTROL, Code, Flag, Misuse, Op
from cudabuiltins.emulator.stops import Unsupported

#: The longest `nanosleep`. The clock counts one cycle a nanosecond.
LONGEST_SLEEP = 1_000_000


@cfunc
def compute(warp: Warp, op: ref[Op], lanes: u32) -> None:
    values, result = array(u64, 32), warp.row(op.d)
    a, b, c = warp.row(op.a), warp.row(op.b), warp.row(op.c)
    if op.code > Code.SINGLE:
        compute_floats(op, result, a, b, c, lanes)
        return
    out = result if lanes == warp.alive else cast(pointer[u64], values)
    if op.code == Code.SINGLE:
        compute_singles(op, out, a, b, c)
    else:
        compute_integers(op, out, a, b, c)
    if out != result:
        copy_lanes(result, out, lanes)


@cfunc
def take_effect(block: Block, warp: Warp, op: ref[Op], lanes: u32) -> None:
    code = op.code
    if code == Code.LOAD:
        load(block, warp, op, lanes)
    elif code == Code.STORE:
        store(block, warp, op, lanes)
    elif code == Code.COPY:
        copy_async(block, warp, op, lanes)
    elif code == Code.ATOMIC:
        atomic(block, warp, op, lanes)
    elif code == Code.COMMIT:
        block.listener.commit(warp, op, lanes)
    elif code == Code.WAIT:
        block.listener.wait(warp, op, lanes)
    elif code == Code.FENCE or code == Code.PROXY_FENCE:
        block.listener.fence(warp, op, lanes)
    elif code == Code.PENDING_COUNT:
        count_pending(block, warp, op, lanes)
    elif code == Code.CLOCK:  # It leaps ever further, so that a long delay takes few steps.
        warp.clock += 1 + min(warp.clock >> 14, LONGEST_SLEEP)
        fill_lanes(warp.row(op.d), warp.clock, lanes)
    elif code == Code.SLEEP:
        warp.clock += min(cast(u32, warp.row(op.a)[first_lane(lanes)]), LONGEST_SLEEP)
    elif code == Code.ACTIVE_MASK:
        fill_lanes(warp.row(op.d), lanes, lanes)
    else:
        call_out(block, warp, op, lanes)


@cfunc
def call_out(block: Block, warp: Warp, op: ref[Op], lanes: u32) -> None:
    a, b = warp.row(op.a), warp.row(op.b)
    if op.code == Code.REFUSE:
        raise Unsupported(block.grid.reasons[op.mode], op.instruction)
    block.access.op = op
    if op.code == Code.TRAP:
        block.listener.refuse(Misuse.TRAP, warp, op, lanes, (a[first_lane(lanes)],))
    for lane in range(32):
        if lanes >> lane & 1:
            warp.row(op.d)[lane] = cast(
                i64, block.grid.printer(block, 32 * warp.number + lane, a[lane], b[lane])
            )


@cfunc
def take_control(block: Block, warp: Warp, op: ref[Op], lanes: u32) -> None:
    """An operation after which the warp's lanes are scheduled anew. Their places are already past it."""
    code = op.code
    if code == Code.BLOCK_BARRIER and lanes == warp.alive and not op.flags & Flag.VARIABLE:
        arrive_at_barrier(block, warp, op)
    elif code == Code.BLOCK_BARRIER or code < FIRST_CONTROL:
        fill_words(warp.places, warp.places[first_lane(lanes)] - 1, lanes)
        warp.parked |= lanes
        release_parked(block, warp)
    elif code == Code.EXIT:
        retire(block, warp, lanes)
        release_parked(block, warp)
    elif code == Code.JUMP:
        jump(block, warp, op, lanes)
    elif code == Code.BULK_LOAD or code == Code.BULK_STORE:
        copy_bulk(block, warp, op, lanes)
    else:
        use_mbarriers(block, warp, op, lanes)


@cfunc
def jump(block: Block, warp: Warp, op: ref[Op], lanes: u32) -> None:
    targets = block.grid.lists + op.first
    for lane in range(32):
        if not lanes >> lane & 1:
            continue
        number: u64 = (warp.row(op.a)[lane] & low_bits(op.bits)) - op.offset
        if number >= op.count or targets[number] < 0:
            block.listener.refuse(Misuse.BAD_JUMP, warp, op, bit(lane), ())
        note_loop(warp, targets[number], warp.places[lane])
        warp.places[lane] = targets[number]


@cfunc
@exceptval(check=False)
def note_loop(warp: Warp, target: i64, end: i64) -> bint:
    """Whether a jump from before `end` goes backward."""
    if target >= end:
        return False
    warp.loop_start, warp.loop_end = min(warp.loop_start, target), max(warp.loop_end, end)
    return True
