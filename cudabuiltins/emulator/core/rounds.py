"""Runs a cluster in rounds, in each of which every warp has a turn.

Within a warp, the lanes at the lowest operation run together, so that lanes which have branched apart meet
again. Lanes that poll in vain step aside for the others, as from Volta on.
"""

from cudabuiltins.emulator.core.bits import bit, fill_words, true_lanes
from cudabuiltins.emulator.core.c import (
    address,
    bint,
    cast,
    cfunc,
    count_ones,
    exceptval,
    first_lane,
    i64,
    pointer,
    ref,
    u32,
    u64,
)
from cudabuiltins.emulator.core.collectives import execute_collective
from cudabuiltins.emulator.core.dispatch import compute, note_loop, take_control, take_effect
from cudabuiltins.emulator.core.doubts import follow_arithmetic, follow_effect
from cudabuiltins.emulator.core.labels import Labels
from cudabuiltins.emulator.core.state import APART, Cluster, Warp
from cudabuiltins.emulator.operations import FIRST_COLLECTIVE, FIRST_CONTROL, FIRST_EFFECT, Code, Op, Phase

#: After this many instructions a turn ends, at the next loop.
TURN = 2000
#: For this many turns, lanes wait for others of their warp to catch up. Then all get to run in every turn.
TURNS_IN_STEP = 16
NOWHERE = 1 << 30


def run_rounds(cluster: Cluster, instructions: i64, patience: i64) -> bool:
    """Run until about this many instructions are issued, or this many rounds have changed nothing.

    It returns False if no thread can run, as when all have ended.
    """
    last = cluster.issued + instructions
    warp: Warp
    while True:
        changes, can_run = cluster.changes, False
        for warp in cluster.warps:
            if warp.can_run():
                can_run = True
                if not cluster.seed or draw(cluster) & 1:
                    take_turn(cluster, warp)
        if not (can_run and cluster.live_blocks):
            return False
        cluster.idle_rounds = cluster.idle_rounds + 1 if cluster.changes == changes else 0
        if cluster.issued >= last or cluster.idle_rounds >= patience or cluster.is_tired_of_polling():
            return True


@cfunc
@exceptval(check=False)
def draw(cluster: Cluster) -> u64:
    """The next number of a linear congruential generator."""
    cluster.seed = cluster.seed * 6364136223846793005 + 1442695040888963407 | 1
    return cluster.seed >> 40


@cfunc
def take_turn(cluster: Cluster, warp: Warp) -> None:
    warp.resting = 0
    last = cluster.issued + TURN
    while not warp.is_at_barrier:
        runnable = warp.alive & ~warp.parked & ~warp.resting
        if not runnable:
            return
        lanes = lowest_lanes(warp, runnable)
        others = lowest_lanes(warp, runnable & ~lanes) if runnable != lanes else 0
        rival: i64 = warp.places[first_lane(others)] if others else NOWHERE
        if run_lanes(cluster, warp, lanes, rival, last) and cluster.issued < last:
            continue
        warp.turns_apart = warp.turns_apart + 1 if others or warp.resting else 0
        if warp.turns_apart <= TURNS_IN_STEP:
            return
        if cluster.issued >= last:
            warp.resting |= lanes
            last = cluster.issued + TURN


@cfunc
@exceptval(check=False)
def lowest_lanes(warp: Warp, among: u32) -> u32:
    places = cast(pointer[u32], warp.places)
    lowest, differences = places[first_lane(among)], cast(u32, 0)
    for lane in range(32):
        differences |= places[lane] ^ lowest
    if not differences:
        return among
    lanes: u32 = 0
    for lane in range(32):
        if among >> lane & 1 and places[lane] <= lowest:
            lanes = bit(lane) | (lanes if places[lane] == lowest else 0)
            lowest = places[lane]
    return lanes


@cfunc
def run_lanes(cluster: Cluster, warp: Warp, lanes: u32, rival: i64, last: i64) -> bint:
    """Run lanes until they part, wait or catch up with those at `rival`. False ends the warp's turn."""
    ops, actions, visitors = cluster.grid.ops, cluster.grid.actions, cluster.grid.visitors
    place: i64 = warp.places[first_lane(lanes)]
    threads, tells_steps = count_ones(lanes), cluster.grid.has_products
    while place < rival:
        op: ref[Op] = address(ops[place])
        active = lanes if op.guard < 0 else guarded_lanes(warp, op, lanes)
        if op.phase and op.phase != warp.phase and active and ends_turn(cluster, warp, op):
            fill_words(warp.places, place, lanes)
            return False
        cluster.issued += op.is_first
        cluster.executed += op.is_first * threads
        warp.clock += op.is_first
        place += 1
        if warp.doubts:
            follow_doubts(cluster.grid.labels, warp, op, lanes, active)
        if tells_steps and active:
            cluster.listener.step(warp, op)
        if op.code < FIRST_EFFECT:
            if active:
                compute(warp, op, active)
            continue
        actions[place - 1] += count_ones(active)
        visitors[place - 1] |= bit(warp.number) | cast(u64, lanes != warp.alive) << APART
        if not active:
            continue
        if op.code < FIRST_COLLECTIVE:
            take_effect(cluster, warp, op, active)
        elif op.code < FIRST_CONTROL and active == warp.alive:
            execute_collective(cluster, warp, op, active)
        elif op.code == Code.BRANCH:
            pauses = note_loop(warp, op.offset, place) and (warp.polled & active or cluster.issued >= last)
            if active != lanes or pauses:
                return part(warp, lanes, place, active, op.offset, pauses)
            place = op.offset
        else:
            fill_words(warp.places, place, lanes)
            take_control(cluster, warp, op, active)
            return True
    fill_words(warp.places, place, lanes)
    return True


@cfunc
@exceptval(check=False)
def guarded_lanes(warp: Warp, op: ref[Op], lanes: u32) -> u32:
    holds = true_lanes(warp.row(op.guard))
    return lanes & (~holds if op.negated else holds)


@cfunc
def follow_doubts(labels: Labels, warp: Warp, op: ref[Op], lanes: u32, active: u32) -> None:
    if op.code < FIRST_EFFECT:
        follow_arithmetic(labels, warp, op, lanes, active)
    else:
        follow_effect(labels, warp, op, lanes, active)


@cfunc
@exceptval(check=False)
def ends_turn(cluster: Cluster, warp: Warp, op: ref[Op]) -> bint:
    """Enter an operation's phase.

    Every warp gets to write before any reads, and to read before any writes again.
    """
    is_first_write = warp.phase == Phase.NEITHER and op.phase == Phase.WRITING
    warp.phase = op.phase
    return draw(cluster) & 1 if cluster.seed else not is_first_write


@cfunc
def part(warp: Warp, lanes: u32, place: i64, taken: u32, target: i64, pauses: bint) -> bint:
    fill_words(warp.places, place, lanes)
    fill_words(warp.places, target, taken)
    if pauses and warp.polled & taken:
        warp.resting |= taken
        warp.polled &= ~taken
    return True
