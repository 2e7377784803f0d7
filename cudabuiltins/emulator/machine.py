"""Runs a grid, one block after another.

The threads at the lowest instruction run together until they branch apart, block or meet others. A thread
whose wait on an mbarrier fails steps aside until something changes. Findings do not depend on this
schedule, since they are judged by clocks.
"""

from collections.abc import Callable
from functools import cache
from itertools import product, takewhile
from math import prod

import numpy as np

from cudabuiltins.emulator import handlers
from cudabuiltins.emulator.block import DONE, PARKED, POLLING, RUNNING, Block
from cudabuiltins.emulator.deadlock import deadlock
from cudabuiltins.emulator.decoding import HANDLERS, Action, Decoder, Flow, Reader, Slots, Step
from cudabuiltins.emulator.faults import Array, Fault, Faults, Mask, Unsupported
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.memory import Memory
from cudabuiltins.emulator.program import Program
from cudabuiltins.emulator.timeline import Recorder
from cudabuiltins.model.results import Severity

#: How many instructions one block may issue.
MAX_STEPS = 500_000
#: Threads that spin on memory give way after this many, and a failed wait is retried this often in vain.
_TURN, _RETRIES = 2000, 100
Dimensions = tuple[int, int, int]


class Machine:
    def __init__(self, program: Program, launch: Launch, memory: Memory) -> None:
        self.program, self._launch = program, launch
        self.faults = Faults(program.origins)
        self.block = Block(program, prod(launch.block), memory, self.faults)
        self._slots = Slots(self.block, self._specials())
        self._code = [self._decode(pc) for pc in range(len(program.code))]
        self._code.append(
            (
                None,
                Step(
                    lambda mask: handlers.barriers.retire(self.block, self.block.active(mask)), Flow.CONTROL
                ),
            )
        )
        self._stretch = cache(self._plain_from)
        #: The instruction at hand, and how many all threads have executed.
        self.pc = self.executed = 0
        self._steps = 0
        self.recorder: Recorder | None = None

    def _specials(self) -> dict[str, Array]:
        threads, launch = self.block.everyone, self._launch
        lane, (x, y, _) = threads & 31, launch.block
        values: dict[str, Array | int] = {
            "tid.x": threads % x,
            "tid.y": threads // x % y,
            "tid.z": threads // (x * y),
        }
        for at, axis in enumerate("xyz"):
            values |= {
                f"ntid.{axis}": launch.block[at],
                f"nctaid.{axis}": launch.grid[at],
                f"ctaid.{axis}": 0,
            }
        values |= {"laneid": lane, "warpid": threads >> 5, "dynamic_smem_size": launch.smem}
        values |= {"lanemask_eq": 1 << lane, "lanemask_lt": (1 << lane) - 1, "lanemask_le": (2 << lane) - 1}
        values |= {"lanemask_ge": -(1 << lane), "lanemask_gt": -(2 << lane)}
        # Libraries read the time to back off, and the cluster's shape, which here is one block.
        values |= dict.fromkeys(("globaltimer", "clock", "clock64", "cluster_ctarank"), 0) | {
            "cluster_nctarank": 1
        }
        return {
            f"%{name}": (np.zeros_like(threads) + value).astype(np.uint32) for name, value in values.items()
        }

    def _decode(self, pc: int) -> tuple[Reader | None, Step]:
        """What is not modelled is refused only if a thread gets there."""
        placed = self.program.code[pc]
        decoder, guard = Decoder(self.block, self._slots, self.program.code, pc), None
        try:
            guard = decoder.reader(placed.instruction.guard, "pred") if placed.instruction.guard else None
            if placed.callee and guard:
                taken = guard
                return lambda: ~taken(), Step(lambda mask: None, Flow.BRANCH, placed.callee.starts[-1])
            if decoder.name not in HANDLERS:
                raise Unsupported("this instruction is not modelled")
            step = HANDLERS[decoder.name](decoder)
            if decoder.words:
                raise Unsupported(f"the modifier `.{decoder.words[0]}` is not modelled")
            return guard, step if isinstance(step, Step) else Step(step)
        except Unsupported as error:
            reason = str(error)
        except (LookupError, ValueError):
            reason = "its modifiers or operands are missing or not modelled"

        def refuse(_: Mask) -> None:
            raise Unsupported(f"`{placed.instruction.opcode}`: {reason}")

        return guard, Step(refuse)

    def _plain_from(self, pc: int) -> list[Action]:
        """The stretch of instructions from here on that have no guard and need no scheduling."""
        following = map(self._code.__getitem__, range(pc, len(self._code)))
        plain = takewhile(lambda each: each[0] is None and each[1].flow is Flow.PLAIN, following)
        return [step.action for _, step in plain]

    def run(
        self, watched: tuple[Dimensions, int] | None = None, progress: Callable[[], None] = lambda: None
    ) -> None:
        """With `watched`, that thread of that block is recorded."""
        block = self.block
        for z, y, x in product(*map(range, reversed(self._launch.grid))):
            block.reset()
            block.registers[:] = self._slots.initial
            for axis, index in zip("xyz", (x, y, z), strict=True):
                block.registers[self._slots.specials[f"%ctaid.{axis}"]] = np.full(
                    block.size, index, np.uint32
                )
            self.faults.enter((x, y, z))
            block.recorder = None
            if watched and watched[0] == (x, y, z):
                block.recorder = self.recorder = Recorder(
                    watched[1], block.memory.shared, block.clocks, self.faults
                )
            with np.errstate(all="ignore"):
                self._run_block()
            self._report_in_flight()
            progress()

    def _run_block(self) -> None:
        block = self.block
        self._steps = retries = turn = 0
        progress, floor = -1, -1
        while (block.state != DONE).any():
            running = block.state == RUNNING
            if not running.any():
                retries, progress = retries + 1 if progress == block.progress else 0, block.progress
                if retries > _RETRIES or not (block.state == POLLING).any():
                    raise deadlock(block)
                block.state[block.state == POLLING] = RUNNING
                continue
            places = block.pc[running]
            later = places[places > floor]
            if not len(later):
                floor, later = -1, places
            pc = int(later.min())
            movable = running | (block.state == PARKED)
            group = movable & (block.pc == pc)
            block.state[group] = RUNNING
            self._run_group(pc, group, set(block.pc[movable & ~group].tolist()))
            if self._steps - turn > _TURN:  # Let the threads further on have a go.
                turn, floor = self._steps, int(block.pc[group].max()) if floor < 0 else -1
                block.state[block.state == POLLING] = RUNNING
            if self._steps > MAX_STEPS:
                raise Unsupported(
                    f"a block has passed the limit of {MAX_STEPS} instructions; is this loop endless?"
                )

    def _run_group(self, pc: int, group: Array, others: set[int]) -> None:
        """Until the group has to go back to the scheduler. `others` holds the places of the other threads."""
        block, code, count = self.block, self._code, int(np.count_nonzero(group))
        whole: Mask = None if count == block.size else group
        steps, plain, collective = 0, Flow.PLAIN, Flow.COLLECTIVE  # Looking a member up is slow.
        stretch = self._stretch
        try:
            while True:
                if whole is None:
                    start = pc
                    for action in stretch(pc):
                        action(None)
                        pc += 1
                    steps += pc - start
                guard, (action, flow, target, members, at_once) = code[pc]
                steps += 1
                mask, active = whole, count
                if guard is not None:
                    mask = guard() if whole is None else guard() & whole
                    active = int(np.count_nonzero(mask))
                    mask = whole if active == count else mask
                if not active:
                    pass
                elif flow is plain:
                    action(mask)
                elif mask is None and at_once and (executed := at_once()):
                    pc, steps = pc + executed - 1, steps + executed - 1
                elif mask is None and flow is collective:
                    action(mask)
                elif flow is Flow.BRANCH and active == count and not others and steps < _TURN:
                    pc = target
                    continue
                else:
                    block.pc[group] = pc + 1
                    if flow is Flow.BRANCH:
                        block.pc[group if mask is None else mask] = target
                    elif members and mask is not None:
                        self._together(pc, mask, members(), action)
                    else:
                        action(mask)
                    return
                pc += 1
                if pc in others:
                    block.pc[group] = pc
                    return
        finally:
            self.pc = min(pc, len(self.program.code) - 1)
            self._steps += steps
            self.executed += steps * count

    def _together(self, pc: int, mask: Array, members: Array, action: Action) -> None:
        """A thread whose fellow lanes are still on their way waits for them here."""
        block = self.block
        absent = np.pad(~mask & (block.state != DONE), (0, -block.size % 32))
        late = mask & (
            np.packbits(absent, bitorder="little").view(np.uint32)[block.everyone >> 5] & members != 0
        )
        block.pc[late], block.state[late] = pc, PARKED
        if (ready := mask & ~late).any():
            action(ready)

    def _report_in_flight(self) -> None:
        for copy, from_shared in self.block.ordering.in_flight():
            message = "a copy is still in flight when the block exits"
            cure = "wait for it before the kernel ends, since the block's shared memory is then given away"
            severity = Severity.ERROR if from_shared else Severity.NOTE
            self.faults.add(Fault("in-flight-at-exit", message, cure, copy.pc, copy.thread, (), severity))
