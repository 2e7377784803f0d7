"""Says who waits for what, when no thread can go on."""

import numpy as np

from cudabuiltins.emulator.block import BLOCKED, DONE, Block
from cudabuiltins.emulator.faults import Array, Fault, Halt


def _who(threads: Array) -> str:
    first, last = int(threads[0]), int(threads[-1])
    if len(threads) == 1:
        return f"thread {first}"
    return (
        f"threads {first} to {last}"
        if last - first + 1 == len(threads)
        else f"{len(threads)} threads from {first}"
    )


def deadlock(block: Block) -> Halt:
    alive = np.flatnonzero(block.state != DONE)
    polling = (block.polled[1] >= 0) & (block.state != BLOCKED)
    places = np.where(polling, block.polled[1], block.pc - (block.state == BLOCKED))
    groups = {pc: alive[places[alive] == pc] for pc in np.unique(places[alive]).tolist()}
    faults = [_stuck_on_mbarrier(block, pc, threads) for pc, threads in groups.items() if polling[threads[0]]]
    if faults:
        fault = min(faults, key=lambda each: each.rule == "deadlock")
    else:
        pc, threads = next(iter(groups.items()))
        cure = "make every thread that the barrier or the warp operation counts on reach it"
        fault = Fault(
            "deadlock", f"deadlock: the rest never join {_who(threads)} here", cure, pc, int(threads[0])
        )
    fault.others += tuple(
        (pc, f"this holds up {_who(threads)}") for pc, threads in groups.items() if pc != fault.pc
    )
    return block.faults.halt(fault, groups[fault.pc])


def _stuck_on_mbarrier(block: Block, pc: int, threads: Array) -> Fault:
    thread = int(threads[0])
    offset = int(block.polled[0, thread])
    barrier = block.barriers[offset]
    name = block.memory.shared.locate(offset)[0]
    start = f"deadlock: phase {barrier.phase} of the mbarrier `{name}` holds up {_who(threads)}"
    made, arrived = (
        (barrier.made_at, "it is initialised here"),
        (barrier.arrived_at, "the last arrival is here"),
    )
    untouched = barrier.pending == barrier.expected and not barrier.bytes
    if barrier.bytes and not barrier.pending:
        amount = (
            f"expects {barrier.bytes} bytes more" if barrier.bytes > 0 else f"got {-barrier.bytes} bytes more"
        )
        message = f"{start}; it {amount} than {'arrived' if barrier.bytes > 0 else 'it expected'}"
        others = (
            (barrier.expected_at, "the bytes are expected here"),
            (barrier.copied_at, "bytes arrive from here"),
        )
        return Fault(
            "wrong-byte-count", message, "make `expect_tx` count exactly the bytes copied", pc, thread, others
        )
    if untouched and barrier.seen[thread] < barrier.phase:
        message = f"{start}, which missed phase {barrier.phase - 1}: the wait names the wrong parity"
        return Fault(
            "wrong-parity",
            message,
            "wait for parity 0 first, then flip it for each phase",
            pc,
            thread,
            (arrived,),
        )
    if not untouched or (barrier.phase == 0 and barrier.arrived_at != barrier.made_at):
        message = f"{start}; it lacks {barrier.pending} of its {barrier.expected} arrivals"
        cure = "make the count and the arrivals agree; `cp.async.mbarrier.arrive` counts only with `.noinc`"
        return Fault("wrong-arrival-count", message, cure, pc, thread, (arrived, made))
    cure = "arrive on it; a first wait that should pass on a fresh barrier names parity 1"
    return Fault("deadlock", f"{start}, and nothing arrives", cure, pc, thread, (made,))
