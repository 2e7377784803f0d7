"""Brings the lanes of a collective operation together, though they may be in different arms of a branch."""

from cudabuiltins.emulator.core.barriers import arrive_at_barrier
from cudabuiltins.emulator.core.bits import ALL_LANES, bit
from cudabuiltins.emulator.core.c import address, cast, cfunc, exceptval, first_lane, i64, ref, u32, u64
from cudabuiltins.emulator.core.matrices import multiply_matrices, rearrange
from cudabuiltins.emulator.core.state import Cluster, Warp
from cudabuiltins.emulator.core.warps import poll_members, shuffle
from cudabuiltins.emulator.operations import Code, Op
from cudabuiltins.emulator.stops import Unsupported


@cfunc
def execute_collective(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    if lanes != ALL_LANES and op.code in (Code.CONVERGE, Code.REARRANGE, Code.MULTIPLY_MATRICES):
        raise Unsupported("a matrix instruction needs all 32 lanes of a warp", op.instruction)
    if op.code != Code.WARP_BARRIER:
        cluster.listener.converge(warp, lanes)
    if op.code == Code.MULTIPLY_MATRICES:
        multiply_matrices(cluster, warp, op)
    elif op.code == Code.REARRANGE:
        rearrange(cluster, warp, op)
    elif op.code == Code.SHUFFLE:
        shuffle(cluster, warp, op, lanes)
    elif op.code != Code.CONVERGE:
        poll_members(cluster, warp, op, lanes)


@cfunc
@exceptval(check=False)
def meeting_key(warp: Warp, op: ref[Op], lane: i64) -> u64:
    """What two lanes must agree on to meet: the kind of operation, and its mask or its barrier."""
    return op.twin << 32 | warp.row(op.b if op.code == Code.BLOCK_BARRIER else op.e)[lane] & ALL_LANES


@cfunc
def release_parked(cluster: Cluster, warp: Warp) -> None:
    """Execute each operation that all of its live members are waiting at."""
    ops, rest = cluster.grid.ops, warp.parked
    while rest:
        first = first_lane(rest)
        op: ref[Op] = address(ops[warp.places[first]])
        key = meeting_key(warp, op, first)
        group: u32 = 0
        for lane in range(first, 32):
            if rest >> lane & 1 and meeting_key(warp, address(ops[warp.places[lane]]), lane) == key:
                group |= bit(lane)
        rest &= ~group
        members = warp.alive if op.code == Code.BLOCK_BARRIER else warp.alive & cast(u32, key)
        if members & ~group:
            continue
        warp.parked &= ~group
        for lane in range(32):
            warp.places[lane] += group >> lane & 1
        if op.code == Code.BLOCK_BARRIER:
            arrive_at_barrier(cluster, warp, op)
        else:
            execute_collective(cluster, warp, op, group)
