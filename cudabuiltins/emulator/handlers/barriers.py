"""Block, named and warp barriers."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cudabuiltins.emulator.block import BLOCKED, DONE, PARKED, RUNNING, Block
from cudabuiltins.emulator.clocks import joined
from cudabuiltins.emulator.decoding import Decoder, Flow, Step, executes
from cudabuiltins.emulator.faults import Array, Mask, Unsupported

_REDUCTIONS: dict[str, Callable[[Array], object]] = {"popc": np.sum, "and": np.all, "or": np.any}


@dataclass
class Meeting:
    arrived: Array
    #: The threads that it is for, or if any warps will do, how many threads those make.
    wanted: Array | int
    clock: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    waiting: list[tuple[Array, Callable[[Array], None]]] = field(default_factory=list)
    votes: list[Array] = field(default_factory=list)


def _meet(block: Block, key: object, wanted: Array | int, threads: Array) -> Meeting:
    meeting = block.meetings.setdefault(key, Meeting(np.zeros(block.size, bool), wanted))
    assert isinstance(meeting, Meeting)
    meeting.arrived[threads] = True
    meeting.clock = joined(meeting.clock, block.clocks.release(threads))
    return meeting


def _dismiss_if_complete(block: Block, key: object) -> None:
    meeting = block.meetings[key]
    assert isinstance(meeting, Meeting)
    present = meeting.arrived | (block.state == DONE)
    if isinstance(meeting.wanted, int):
        starts = np.arange(0, block.size, 32)
        warps = np.logical_and.reduceat(present, starts) & np.logical_or.reduceat(meeting.arrived, starts)
        if 32 * warps.sum() < meeting.wanted:
            return
    elif not present[meeting.wanted].all():
        return
    del block.meetings[key]
    block.progress += 1
    for threads, after in meeting.waiting:
        block.clocks.acquire(threads, meeting.clock)
        block.state[threads] = RUNNING
        after(np.concatenate(meeting.votes or [threads]))
    if meeting.waiting and sum(len(threads) for threads, _ in meeting.waiting) == np.count_nonzero(
        block.state != DONE
    ):
        block.ordering.settle(block.clocks.known[meeting.waiting[0][0][0]])


def retire(block: Block, threads: Array) -> None:
    """A thread that has exited counts as having arrived at every barrier."""
    block.state[threads] = DONE
    block.state[block.state == PARKED] = RUNNING
    block.progress += 1
    for key in list(block.meetings):
        _dismiss_if_complete(block, key)


@executes("bar barrier")
def barrier(d: Decoder) -> Step:
    block = d.block
    if d.take("cluster"):
        raise Unsupported("clusters are not modelled")
    if d.take("warp") and d.take("sync"):
        return _warp_barrier(d)
    d.take("cta")
    d.take("aligned")
    how, operands = d.take("sync arrive red"), list(d.operands)
    reduce = _REDUCTIONS[d.take("popc and or")] if how == "red" else None
    write, vote = (
        (d.writer(operands.pop(0)), d.reader(operands.pop(), "pred")) if reduce and d.kind() else (None, None)
    )
    number, *count = (d.reader(term, "u32") for term in operands)

    def step(mask: Mask) -> None:
        active = block.active(mask)
        numbers = number()[active]
        for each in set(numbers.tolist()):
            arrive(each, active[numbers == each])

    def arrive(key: int, threads: Array) -> None:
        def after(votes: Array) -> None:
            if write and reduce:
                write(np.full(block.size, reduce(votes)), np.isin(block.everyone, threads))
            if block.recorder:
                block.recorder.note("barrier", d.pc, threads)

        wanted = int(count[0]()[threads[0]]) if count else 0
        if 0 < wanted < len(threads):  # More warps are here than it takes: they pass in turns.
            arrive(key, threads[:wanted])
            arrive(key, threads[wanted:])
            return
        meeting = _meet(block, key, wanted or block.everyone, threads)
        meeting.votes += [vote()[threads]] if vote else []
        if how != "arrive":
            block.state[threads] = BLOCKED
            meeting.waiting.append((threads, after))
        _dismiss_if_complete(block, key)

    def at_once() -> int:
        if block.meetings or block.recorder:
            return 0
        block.progress += 1
        block.ordering.settle(block.clocks.synchronise())
        return 1

    usual = how == "sync" and not count and isinstance(operands[0], int)
    return Step(step, Flow.CONTROL, at_once=at_once if usual else None)


def _warp_barrier(d: Decoder) -> Step:
    block, members = d.block, d.reader(d.operands[0], "u32")

    def step(mask: Mask) -> None:
        active = block.active(mask)
        groups = active >> 5 << 32 | members()[active]
        for group in set(groups.tolist()):
            threads = active[groups == group]
            lanes = (group >> 32 << 5) + np.flatnonzero(group >> np.arange(32) & 1)
            block.state[threads] = BLOCKED
            _meet(block, ("warp", group), lanes[lanes < block.size], threads).waiting.append(
                (threads, lambda _: None)
            )
            _dismiss_if_complete(block, ("warp", group))
        if block.recorder:
            block.recorder.note("warp barrier", d.pc, active)

    return Step(step, Flow.CONTROL)
