"""The mbarrier instructions."""

from collections.abc import Callable, Iterator

import numpy as np

from cudabuiltins.emulator.block import POLLING, RUNNING, Block
from cudabuiltins.emulator.decoding import Action, Decoder, Flow, Step, executes
from cudabuiltins.emulator.faults import Array, Fault, Mask, Unsupported
from cudabuiltins.emulator.handlers.accesses import place_of
from cudabuiltins.emulator.mbarriers import Barrier
from cudabuiltins.isa.operations import MBARRIER_LIMIT

#: A state holds its phase's number, and below that the pending count.
_PHASE_SHIFT = 24


def addressed(
    block: Block, space: str, addresses: Array, threads: Array, pc: int
) -> Iterator[tuple[int, Array]]:
    """Each barrier's offset, with the threads that name it."""
    for buffer, offsets, some, _ in block.locate(space, addresses, threads, 8, 8, pc):
        if buffer.space != "shared":
            message = f"an mbarrier must be in shared memory, but this one is in `{buffer.name}`"
            raise block.halt("barrier-not-shared", message, "declare the barrier `__shared__`", pc, some)
        yield from ((offset, some[offsets == offset]) for offset in sorted(set(offsets.tolist())))


def barrier_at(block: Block, offset: int, threads: Array, pc: int) -> Barrier:
    barrier = block.barriers.get(offset)
    cure = "have one thread run `mbarrier.init`, and put `__syncthreads()` between that and any other use"
    if barrier is None:
        message = (
            f"the mbarrier at {block.memory.shared.describe(offset)} is used, and nothing has initialised it"
        )
        raise block.halt("uninitialised-barrier", message, cure, pc, threads)
    early = threads[block.clocks.known[threads, barrier.maker[0]] < barrier.maker[1]]
    if len(early):
        message = "the mbarrier is used with no barrier after its initialisation"
        others = ((barrier.made_at, f"thread {barrier.maker[0]} initialises it here"),)
        block.faults.add(Fault("uninitialised-barrier", message, cure, pc, int(early[0]), others), early)
    return barrier


def changed(block: Block, barrier: Barrier) -> None:
    block.progress += 1
    if barrier.advance():
        block.state[block.state == POLLING] = RUNNING


def add_bytes(block: Block, barrier: Barrier, count: int, thread: int, pc: int) -> None:
    """A negative count is bytes that have arrived."""
    if count < 0 and not barrier.observed:
        message = f"{-count} bytes arrive after the barrier's phase is complete, so it expected too few"
        cure = "make `expect_tx` count the bytes of all of the phase's copies, and not their elements"
        others = ((barrier.expected_at, "the bytes are expected here"),)
        raise block.faults.halt(Fault("wrong-byte-count", message, cure, pc, thread, others))
    barrier.bytes += count
    if abs(barrier.bytes) > MBARRIER_LIMIT:
        message = (
            f"the barrier's transaction count reaches {barrier.bytes}, past its limit of {MBARRIER_LIMIT}"
        )
        raise block.halt(
            "transaction-count-out-of-range", message, "spread it over several phases", pc, np.array([thread])
        )
    if count < 0:
        barrier.copied_at = pc
    else:
        barrier.expected_at = pc


def arrive(block: Block, barrier: Barrier, threads: Array, count: int, pc: int) -> None:
    if count > barrier.pending or (count and not barrier.observed):
        message = f"more threads arrive than the {barrier.expected} that a phase of the barrier expects"
        cure = "initialise it with the number of arrivals in one phase, `.noinc` ones included"
        others = ((barrier.made_at, "the barrier is initialised here"),)
        raise block.faults.halt(Fault("wrong-arrival-count", message, cure, pc, int(threads[-1]), others))
    barrier.pending -= count
    barrier.arrived_at = pc
    changed(block, barrier)
    if block.recorder:
        block.recorder.note("arrive on mbarrier", pc, threads)


def each_barrier(d: Decoder, at: int, act: Callable[[int, Array], None]) -> Action:
    space, addresses = place_of(d, d.operands[at])
    d.take("b64")

    def step(mask: Mask) -> None:
        for offset, threads in addressed(d.block, space, addresses(mask), d.block.active(mask), d.pc):
            act(offset, threads)

    return step


def _write_some(d: Decoder, threads: Array, values: Array | int) -> None:
    whole, mask = np.zeros(d.block.size, np.int64), np.zeros(d.block.size, bool)
    whole[threads], mask[threads] = values, True
    d.writer(d.operands[0])(whole, mask)


@executes("mbarrier")
def mbarrier(d: Decoder) -> Step | Action:
    name, relaxed = d.words.pop(0), d.take("release acquire relaxed") == "relaxed"
    d.take("cta cluster")
    if name == "pending_count":
        return d.pure(lambda state: state & (1 << _PHASE_SHIFT) - 1, *d.readers(d.kind()))
    if name in ("init", "inval"):
        return _life(d, name)
    if name in ("expect_tx", "complete_tx"):
        return _transaction(d, 1 if name == "expect_tx" else -1)
    if name in ("arrive", "arrive_drop", "test_wait", "try_wait"):
        d.writer(d.operands[0])
        return _arrival(d, name == "arrive_drop", relaxed) if name.startswith("arrive") else _wait(d, relaxed)
    raise Unsupported("this mbarrier instruction is not modelled")


def _life(d: Decoder, name: str) -> Action:
    block, counts = d.block, d.readers("s32")

    def act(offset: int, threads: Array) -> None:
        block.barriers.pop(offset, None)
        if name == "inval":
            return
        thread, count = int(threads[-1]), int(counts[0]()[threads[-1]])
        if not 1 <= count <= MBARRIER_LIMIT:
            message = f"the barrier's expected count is {count}, outside the range 1 to {MBARRIER_LIMIT}"
            raise block.halt(
                "barrier-count-out-of-range", message, "pass the arrivals of one phase", d.pc, threads
            )
        column = block.clocks.column(("barrier", offset))
        barrier = block.barriers[offset] = Barrier(
            count, column, d.pc, block.size, int(block.clocks.known[:, column].max())
        )
        barrier.maker = (thread, int(block.clocks.now[thread]))
        block.ordering.written[offset >> 2 : (offset >> 2) + 2] = True

    return each_barrier(d, 0, act)


def _transaction(d: Decoder, sign: int) -> Action:
    block, count = d.block, d.reader(d.operands[1], "u32")

    def act(offset: int, threads: Array) -> None:
        barrier = barrier_at(block, offset, threads, d.pc)
        add_bytes(block, barrier, sign * int(count()[threads].sum()), int(threads[0]), d.pc)
        changed(block, barrier)

    return each_barrier(d, 0, act)


def _arrival(d: Decoder, drops: bool, relaxed: bool) -> Action:
    block, expects = d.block, d.take("expect_tx")
    d.take("noComplete")
    amount = d.reader(d.operands[2] if len(d.operands) > 2 else 1, "u32")

    def act(offset: int, threads: Array) -> None:
        barrier, amounts = barrier_at(block, offset, threads, d.pc), amount()[threads].astype(np.int64)
        counts = np.ones_like(amounts) if expects else amounts
        _write_some(
            d,
            threads,
            barrier.phase << _PHASE_SHIFT | np.maximum(barrier.pending - counts.cumsum() + counts, 0),
        )
        if expects:
            add_bytes(block, barrier, int(amounts.sum()), int(threads[0]), d.pc)
        if not relaxed:
            barrier.gather(block.clocks.release(threads))
        barrier.expected -= int(counts.sum()) * drops
        arrive(block, barrier, threads, int(counts.sum()), d.pc)

    return each_barrier(d, 1, act)


def _wait(d: Decoder, relaxed: bool) -> Step:
    block, by_parity = d.block, d.take("parity")
    named = d.reader(d.operands[2], "u32" if by_parity else "u64")

    def act(offset: int, threads: Array) -> None:
        barrier = barrier_at(block, offset, threads, d.pc)
        phases = named()[threads] if by_parity else named()[threads] >> _PHASE_SHIFT
        over = phases & 1 != barrier.phase & 1
        passed, failed = threads[over], threads[~over]
        _write_some(d, threads, over)
        block.state[failed] = POLLING
        block.polled[:, failed] = [[offset], [d.pc]]
        if not len(passed):
            return
        if not relaxed or block.has_fences:
            block.clocks.acquire(passed, barrier.released)
        barrier.stale[passed] = np.where(barrier.seen[passed] == barrier.phase, d.pc, -1)
        barrier.seen[passed], barrier.observed, barrier.waited_at = barrier.phase, True, d.pc
        block.polled[:, passed] = -1
        if block.recorder:
            block.recorder.note(f"wait on mbarrier (phases complete: {barrier.phase})", d.pc, passed)

    return Step(each_barrier(d, 1, act), Flow.CONTROL)
