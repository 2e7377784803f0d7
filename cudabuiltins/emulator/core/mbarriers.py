"""The mbarrier operations. The address is in `a`, and a count, a parity or a state in `b`.

The blocks that a multicast reaches are in `c`.
"""

from cudabuiltins.emulator.core.addressing import begin_access, locate_first, move_to_block, refuse_access
from cudabuiltins.emulator.core.bits import ALL_BITS, ALL_LANES, bit, fill_lanes, fill_words, lanes_equal_to
from cudabuiltins.emulator.core.c import cast, cfunc, count_ones, first_lane, i32, i64, pointer, ref, u32, u64
from cudabuiltins.emulator.core.state import Access, Cluster, Mbarrier, Warp
from cudabuiltins.emulator.operations import PART_SHIFT, Code, Flag, Misuse, Mode, Op, Space

MBARRIER_LIMIT = (1 << 20) - 1
#: A state holds its phase's number, whether it came from `.noComplete`, and the pending count.
PHASE_SHIFT = 24
NO_COMPLETE_STATE = 1 << 23


@cfunc
def use_mbarriers(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    """The lanes that name the same mbarrier act on it together."""
    access = cluster.signal
    begin_access(access, warp, op, 8, 8)
    addresses = warp.row(op.a)
    while lanes:
        locate_first(
            cluster, access, lanes & lanes_equal_to(addresses, addresses[first_lane(lanes)], ALL_BITS)
        )
        lanes &= ~access.lanes
        if access.region.space != Space.SHARED:
            refuse_access(cluster, access, Misuse.MBARRIER_SPACE, access.lanes, access.region, access.low)
        is_own = access.low >> PART_SHIFT == warp.block.rank
        if not is_own and op.code in (Code.MBARRIER_INIT, Code.MBARRIER_INVALIDATE, Code.MBARRIER_WAIT):
            cluster.listener.refuse(Misuse.MBARRIER_ELSEWHERE, warp, op, access.lanes, (False,))
        if op.code == Code.MBARRIER_INIT:
            initialise(cluster, access)
        elif op.code == Code.MBARRIER_INVALIDATE:
            mbarrier_at(cluster, access)
            del cluster.mbarriers[access.low]
            write_as_one(cluster, access)
        elif op.code == Code.MBARRIER_WAIT:
            try_wait(cluster, access, used_mbarrier(cluster, access))
        elif op.flags & Flag.MULTICAST:
            ranks = cast(u32, warp.row(op.c)[first_lane(access.lanes)])
            while ranks:
                move_to_block(cluster, access, first_lane(ranks))
                ranks &= ranks - 1
                count_on(cluster, access, used_mbarrier(cluster, access))
        else:
            count_on(cluster, access, used_mbarrier(cluster, access))


@cfunc
def mbarrier_at(cluster: Cluster, access: Access) -> Mbarrier:
    if access.low not in cluster.mbarriers:
        refuse_access(cluster, access, Misuse.MBARRIER_ABSENT, access.lanes, access.region, access.low)
    return cast(Mbarrier, cluster.mbarriers[access.low])


@cfunc
def used_mbarrier(cluster: Cluster, access: Access) -> Mbarrier:
    mbarrier = mbarrier_at(cluster, access)
    cluster.listener.use(access, mbarrier)
    return mbarrier


@cfunc
def write_as_one(cluster: Cluster, access: Access) -> None:
    """Libraries have all lanes of a warp run one `mbarrier.init`."""
    access.lanes = access.changed = bit(first_lane(access.lanes))
    cluster.changes += 1
    cluster.listener.write(access)


@cfunc
def initialise(cluster: Cluster, access: Access) -> None:
    count: i64 = cast(i32, access.warp.row(access.op.b)[first_lane(access.lanes)])
    if not 1 <= count <= MBARRIER_LIMIT:
        cluster.listener.refuse(
            Misuse.MBARRIER_COUNT, access.warp, access.op, access.lanes, (count, MBARRIER_LIMIT)
        )
    mbarrier = Mbarrier()
    mbarrier.offset = access.low
    mbarrier.expected = mbarrier.pending = count
    mbarrier.made_at = mbarrier.arrived_at = mbarrier.waited_at = access.op.instruction
    mbarrier.expected_at = mbarrier.copied_at = access.op.instruction
    write_as_one(cluster, access)
    cluster.mbarriers[access.low] = mbarrier
    cluster.listener.make(access, mbarrier)


@cfunc
def count_on(cluster: Cluster, access: Access, mbarrier: Mbarrier) -> None:
    op, amounts = access.op, access.warp.row(access.op.b)
    total: i64 = 0
    for lane in range(32):
        if access.lanes >> lane & 1:
            total += cast(u32, amounts[lane])
    if op.code == Code.MBARRIER_BYTES:
        add_bytes(cluster, access, mbarrier, total if op.flags & Flag.EXPECT_BYTES else -total)
    elif op.flags & Flag.EXPECT_BYTES:
        add_bytes(cluster, access, mbarrier, total)
        arrive(cluster, access, mbarrier, count_ones(access.lanes))
    else:
        arrive(cluster, access, mbarrier, total)
    advance(cluster, access, mbarrier)


@cfunc
def add_bytes(cluster: Cluster, access: Access, mbarrier: Mbarrier, count: i64) -> None:
    """A negative count is of bytes that have arrived."""
    if count < 0:
        cluster.listener.deliver(access, mbarrier, -count)
        mbarrier.copied_at = access.op.instruction
    else:
        mbarrier.announced += count
        mbarrier.expected_at = access.op.instruction
    mbarrier.balance += count
    if not -MBARRIER_LIMIT <= mbarrier.balance <= MBARRIER_LIMIT:
        facts = (mbarrier.balance, MBARRIER_LIMIT)
        cluster.listener.refuse(Misuse.BYTES_OUT_OF_RANGE, access.warp, access.op, access.lanes, facts)


@cfunc
def arrive(cluster: Cluster, access: Access, mbarrier: Mbarrier, count: i64) -> None:
    warp, op = access.warp, access.op
    if count > mbarrier.pending:
        cluster.listener.refuse(Misuse.EXTRA_ARRIVAL, warp, op, access.lanes, (mbarrier,))
    if op.flags & Flag.NO_COMPLETE and count == mbarrier.pending and not mbarrier.balance:
        cluster.listener.misuse(Misuse.COMPLETED, warp, op, access.lanes, (mbarrier,))
    cluster.listener.arrive_on(access, mbarrier, count)
    state: u64 = mbarrier.phase << PHASE_SHIFT | (NO_COMPLETE_STATE if op.flags & Flag.NO_COMPLETE else 0)
    for lane in range(32):
        if access.lanes >> lane & 1:
            own: i64 = 1 if op.flags & Flag.EXPECT_BYTES else cast(u32, warp.row(op.b)[lane])
            warp.row(op.d)[lane] = state | mbarrier.pending
            mbarrier.pending -= own
    if op.flags & Flag.DROP:
        mbarrier.expected -= count
    mbarrier.arrived_at = op.instruction


@cfunc
def advance(cluster: Cluster, access: Access, mbarrier: Mbarrier) -> None:
    """Complete the phase if nothing is outstanding."""
    cluster.changes += 1
    if mbarrier.pending or mbarrier.balance:
        return
    cluster.listener.complete(access, mbarrier)
    mbarrier.phase += 1
    mbarrier.pending = mbarrier.expected
    mbarrier.last_announced, mbarrier.announced = mbarrier.announced, 0
    access.warp.resting = 0  # Lanes that wait for this phase must not fall behind their own warp.


@cfunc
def try_wait(cluster: Cluster, access: Access, mbarrier: Mbarrier) -> None:
    warp, op = access.warp, access.op
    shift = 0 if op.flags & Flag.PARITY else PHASE_SHIFT
    failed = access.lanes & lanes_equal_to(warp.row(op.b), mbarrier.phase << shift, cast(u64, 1) << shift)
    if op.mode:
        odd = mbarrier.odd_waiters[warp.number] ^ (ALL_LANES if op.mode == Mode.FROM_ODD else 0)
        failed = access.lanes & (odd if mbarrier.phase & 1 else ~odd)
    passed = access.lanes & ~failed
    mbarrier.odd_waiters[warp.number] ^= passed
    if failed:
        cluster.grid.actions[cast(pointer[Op], op) - cluster.grid.ops] -= count_ones(failed)
        fill_lanes(warp.row(op.d), False, failed)
        fill_words(warp.failed_wait, op.instruction + 1, failed)
        fill_words(warp.awaited, mbarrier.offset, failed)
        warp.polled |= failed
        warp.failures += 1
    if passed:
        fill_lanes(warp.row(op.d), True, passed)
        fill_words(warp.failed_wait, 0, passed)
        warp.polled &= ~passed
        mbarrier.waited_at = op.instruction
        access.lanes = passed
        cluster.listener.observe(access, mbarrier)


@cfunc
def count_pending(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    states = warp.row(op.a)
    plain = lanes & lanes_equal_to(states, 0, NO_COMPLETE_STATE)
    if plain:
        cluster.listener.misuse(Misuse.PLAIN_STATE, warp, op, plain, ())
    for lane in range(32):
        if lanes >> lane & 1:
            warp.row(op.d)[lane] = states[lane] & MBARRIER_LIMIT
