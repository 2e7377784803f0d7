"""Hands each operation to its family."""

from cudabuiltins.emulator.core.accesses import load, store
from cudabuiltins.emulator.core.atomics import atomic
from cudabuiltins.emulator.core.barriers import arrive_at_barrier, retire
from cudabuiltins.emulator.core.bits import bit, copy_lanes, fill_lanes, fill_words, low_bits
from cudabuiltins.emulator.core.boxes import fence_maps
from cudabuiltins.emulator.core.bulk import copy_bulk, store_and_signal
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
from cudabuiltins.emulator.core.clusters import (
    arrive_in_cluster,
    cancel_clusters,
    dismiss_cluster_if_complete,
    wait_in_cluster,
)
from cudabuiltins.emulator.core.collectives import release_parked
from cudabuiltins.emulator.core.copies import copy_async
from cudabuiltins.emulator.core.floats import compute_floats, compute_singles
from cudabuiltins.emulator.core.integers import compute_integers
from cudabuiltins.emulator.core.mbarriers import count_pending, use_mbarriers
from cudabuiltins.emulator.core.state import Cluster, Warp
from cudabuiltins.emulator.core.tensor_products import multiply_in_tensor_memory
from cudabuiltins.emulator.core.tensor_transfers import use_tensor_memory
from cudabuiltins.emulator.core.warpgroups import arrive_at_product, set_registers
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
def take_effect(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    code = op.code
    if code == Code.LOAD:
        load(cluster, warp, op, lanes)
    elif code == Code.STORE:
        store(cluster, warp, op, lanes)
    elif code == Code.COPY:
        copy_async(cluster, warp, op, lanes)
    elif code == Code.ATOMIC:
        atomic(cluster, warp, op, lanes)
    elif code == Code.COMMIT:
        cluster.listener.commit(warp, op, lanes)
    elif code == Code.WAIT:
        cluster.listener.wait(warp, op, lanes)
    elif code == Code.MAP_FENCE and not op.flags & Flag.RELEASE:
        fence_maps(cluster, warp, op, lanes)
    elif Code.FENCE <= code <= Code.TENSOR_WAIT:
        cluster.listener.fence(warp, op, lanes)
    elif code == Code.CANCEL:
        cancel_clusters(cluster, warp, op, lanes)
    elif code == Code.PENDING_COUNT:
        count_pending(cluster, warp, op, lanes)
    elif code == Code.CLOCK:  # It leaps ever further, so that a long delay takes few steps.
        warp.clock += 1 + min(warp.clock >> 14, LONGEST_SLEEP)
        fill_lanes(warp.row(op.d), warp.clock, lanes)
    elif code == Code.SLEEP:
        warp.clock += min(cast(u32, warp.row(op.a)[first_lane(lanes)]), LONGEST_SLEEP)
    elif code == Code.ACTIVE_MASK:
        fill_lanes(warp.row(op.d), lanes, lanes)
    else:
        call_out(cluster, warp, op, lanes)


@cfunc
def call_out(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    a, b = warp.row(op.a), warp.row(op.b)
    if op.code == Code.REFUSE:
        raise Unsupported(cluster.grid.reasons[op.mode], op.instruction)
    cluster.access.op = op
    if op.code == Code.TRAP:
        cluster.listener.refuse(Misuse.TRAP, warp, op, lanes, (a[first_lane(lanes)],))
    for lane in range(32):
        if lanes >> lane & 1:
            warp.row(op.d)[lane] = cast(
                i64, cluster.grid.printer(cluster, 32 * warp.index + lane, a[lane], b[lane])
            )


@cfunc
def take_control(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    """An operation after which the warp's lanes are scheduled anew. Their places are already past it."""
    code = op.code
    if code == Code.BLOCK_BARRIER and lanes == warp.alive and not op.flags & Flag.VARIABLE:
        arrive_at_barrier(cluster, warp, op)
    elif code == Code.BLOCK_BARRIER or code < FIRST_CONTROL:
        fill_words(warp.places, warp.places[first_lane(lanes)] - 1, lanes)
        warp.parked |= lanes
        release_parked(cluster, warp)
    elif code == Code.EXIT:
        retire(cluster, warp, lanes)
        dismiss_cluster_if_complete(cluster)
        release_parked(cluster, warp)
    elif code == Code.JUMP:
        jump(cluster, warp, op, lanes)
    elif code == Code.CLUSTER_ARRIVE:
        arrive_in_cluster(cluster, warp, op, lanes)
    elif code == Code.CLUSTER_WAIT:
        wait_in_cluster(cluster, warp, op, lanes)
    elif code == Code.SET_REGISTERS:
        set_registers(cluster, warp, op, lanes)
    elif code == Code.GROUP_MULTIPLY:
        arrive_at_product(cluster, warp, op)
    elif code == Code.TENSOR_MULTIPLY:
        multiply_in_tensor_memory(cluster, warp, op, lanes)
    elif code < Code.TENSOR_MULTIPLY:
        use_tensor_memory(cluster, warp, op, lanes)
    elif code == Code.BULK_LOAD or code == Code.BULK_STORE:
        copy_bulk(cluster, warp, op, lanes)
    elif code == Code.SIGNALLED_STORE:
        store_and_signal(cluster, warp, op, lanes)
    else:
        use_mbarriers(cluster, warp, op, lanes)


@cfunc
def jump(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    targets = cluster.grid.lists + op.first
    for lane in range(32):
        if not lanes >> lane & 1:
            continue
        number: u64 = (warp.row(op.a)[lane] & low_bits(op.bits)) - op.offset
        if number >= op.count or targets[number] < 0:
            cluster.listener.refuse(Misuse.BAD_JUMP, warp, op, bit(lane), ())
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
