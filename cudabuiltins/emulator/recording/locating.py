"""Finds the steps at which faults show, so that the next run can record just what lies around them."""

from collections import deque
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.native.loading import Inquiry, Mbarrier, Recording
from cudabuiltins.emulator.operations import Op
from cudabuiltins.emulator.recording.numbering import StepCounter
from cudabuiltins.emulator.recording.words import has_met
from cudabuiltins.emulator.stops import Enough

_MOST_CANDIDATES = 256


class Occurrence(NamedTuple):
    #: Steps and accesses are numbered from 1.
    step: int
    access: int | None = None
    lanes: int = 0
    size: int = 0
    offsets: tuple[int, ...] = ()


class FaultSteps(NamedTuple):
    later: Occurrence
    #: For a race, the other access, and the first byte that the two share.
    earlier: Occurrence | None = None
    offset: int | None = None


class FaultLocator(StepCounter):
    def reset(self) -> None:
        super().reset()
        self.located: dict[Fault, FaultSteps] = {}
        self._candidates = {
            fault: deque[Occurrence](maxlen=_MOST_CANDIDATES) for fault in self.watched.faults
        }

    def synchronise(self, checks: Recording, warp: int, op: Op, mbarrier: Mbarrier | None) -> None:
        for fault in self._met(checks, warp, op):
            self._enter(fault, FaultSteps(Occurrence(self.steps)))

    def access(self, checks: Recording, stamp: dict[str, int], offset: int, is_step: bool) -> None:
        warp, op = stamp["warp"], self.linked.program.ops[stamp["op"]]
        for fault in self._met(checks, warp, op):
            self._enter(fault, self._with_earlier(fault, self._occurrence(checks)))
        for fault, candidates in self._candidates.items():
            if fault.race and (fault.race.earlier, fault.race.earlier_thread >> 5) == (op.instruction, warp):
                candidates.append(self._occurrence(checks))

    def _occurrence(self, checks: Recording) -> Occurrence:
        return Occurrence(self.steps, self.accesses, checks.noted_lanes, *checks.noted_pieces())

    def _met(self, checks: Recording, warp: int, op: Op) -> list[Fault]:
        here = (
            each
            for each in self._candidates
            if (each.instruction, each.thread >> 5) == (op.instruction, warp)
        )
        return [each for each in here if has_met(self.linked, Inquiry(checks), each)]

    def _enter(self, fault: Fault, found: FaultSteps) -> None:
        self.located[fault] = found
        del self._candidates[fault]
        if not self._candidates:
            raise Enough

    def _with_earlier(self, fault: Fault, later: Occurrence) -> FaultSteps:
        """The bytes of the fault's own lane are tried first."""
        lane = (later.lanes & (1 << (fault.thread & 31)) - 1).bit_count()  # Among those that take part.
        for earlier in reversed(self._candidates[fault]):
            for own in (*later.offsets[lane : lane + 1], *later.offsets):
                for other in earlier.offsets:
                    if own < other + earlier.size and other < own + later.size:
                        return FaultSteps(later, earlier, max(own, other))
        return FaultSteps(later)
