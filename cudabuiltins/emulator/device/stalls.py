"""Tells whether a block that changes nothing will ever get out of its loops.

It will not if it comes back to the same state. That state leaves out the registers that decide nothing, such
as the count and the clock of a wait that backs off.
"""

from functools import cache
from itertools import groupby
from typing import NamedTuple

from cudabuiltins.emulator.decode.dataflow import read_by, written_by
from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.native.loading import Cluster, run_rounds
from cudabuiltins.emulator.operations import FIRST_EFFECT, SINK, Code, Op, Space

#: In the first this many rounds every lane has had a turn, and in the second a state is expected to come
#: back.
_FAIR_ROUNDS, _MOST_ROUNDS = 24, 128
_HARMLESS = (Code.CLOCK, Code.SLEEP, Code.BRANCH)
_NO_LOOP = 1 << 40


class _Step(NamedTuple):
    """One instruction of a loop."""

    start: int
    ops: list[Op]
    reads: set[int]
    writes: set[int]

    @property
    def end(self) -> int:
        return self.start + len(self.ops)

    @property
    def is_guarded(self) -> bool:
        return any(op.guard >= 0 for op in self.ops)

    @property
    def has_effect(self) -> bool:
        return any(op.code >= FIRST_EFFECT and op.code not in _HARMLESS for op in self.ops)

    @property
    def targets(self) -> list[int]:
        return [op.offset for op in self.ops if op.code == Code.BRANCH]

    @property
    def successors(self) -> list[int]:
        """Where it may go on. For a jump, which may go anywhere, it is empty."""
        return [] if any(op.code == Code.JUMP for op in self.ops) else [self.end, *self.targets]


class Stalls:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._deciding = cache(self._find_deciding)

    def is_stalled(self, cluster: Cluster) -> bool:
        """It runs the block on for some rounds to see."""
        seed, cluster.seed = cluster.seed, 0
        try:
            return self._repeats(cluster)
        finally:
            cluster.seed = seed

    def _repeats(self, cluster: Cluster) -> bool:
        for warp in cluster.warps:
            warp.loop_start, warp.loop_end = _NO_LOOP, 0
        if not all(_is_quiet(cluster) for _ in range(2 * _FAIR_ROUNDS)):
            return False
        first = self._state(cluster)
        for count in range(_MOST_ROUNDS):
            if not _is_quiet(cluster):
                return False
            if count >= _FAIR_ROUNDS and self._state(cluster) == first:
                return True
        return False

    def _state(self, cluster: Cluster) -> list[tuple[int, int, int]]:
        loops = ((warp, warp.loop_start, warp.loop_end) for warp in cluster.warps)
        return [(start, end, warp.fingerprint(self._deciding(start, end))) for warp, start, end in loops]

    def reads_global_memory(self, cluster: Cluster) -> bool:
        """Whether another block might end the loops that this one was found in."""
        ops = (op for warp in cluster.warps for op in self._program.ops[warp.loop_start : warp.loop_end])
        return any(
            op.code in (Code.LOAD, Code.ATOMIC) and op.space in (Space.GLOBAL, Space.GENERIC) for op in ops
        )

    def _find_deciding(self, start: int, end: int) -> list[int]:
        """The registers on which the effects and the exits of a stretch of operations depend."""
        steps = self._steps(start, end)
        # For each step, the registers that matter as it begins; and the ends of the steps that matter.
        needed: dict[int, set[int]] = {step.start: set() for step in steps}
        mattering: set[int] = set()
        size = -1
        while size < (size := len(mattering) + sum(map(len, needed.values()))):
            for step in reversed(steps):
                later = set[int]().union(*(needed.get(each, ()) for each in step.successors or needed))
                if step.has_effect or step.writes & later or _decides(step, mattering, start, end):
                    mattering.add(step.end)
                needed[step.start] |= later if step.is_guarded else later - step.writes
                needed[step.start] |= step.reads if step.end in mattering else set()
        return sorted(set[int]().union(*needed.values()))

    def _steps(self, start: int, end: int) -> list[_Step]:
        lists = self._program.lists
        unnamed = {SINK, *self._program.registers.temporaries}
        steps = []
        for _, group in groupby(self._program.ops[start:end], lambda op: op.instruction):
            ops = list(group)
            reads = {register for op in ops for register in read_by(op, lists)} - unnamed
            writes = {register for op in ops for register in written_by(op, lists)} - unnamed
            steps.append(_Step(start, ops, reads, writes))
            start += len(ops)
        return steps


def _decides(step: _Step, mattering: set[int], start: int, end: int) -> bool:
    """Whether a branch leaves the loop, or passes over a step that matters."""
    if not step.targets:
        return False
    [target] = step.targets
    if not start <= target < end or step.end == end:
        return True
    last = target if target >= step.end else end
    return any(step.end < place <= last for place in mattering)


def _is_quiet(cluster: Cluster) -> bool:
    """Run one round, and tell whether it changed nothing."""
    changes = cluster.changes
    return run_rounds(cluster, 0, 0) and cluster.changes == changes
