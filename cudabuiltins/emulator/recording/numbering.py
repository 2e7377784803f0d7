"""Numbers the steps of some warps, in the same way each time that their cluster runs."""

from collections.abc import Container
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.native.loading import Mbarrier, Recording
from cudabuiltins.emulator.operations import Op
from cudabuiltins.emulator.recording.stages import StageMap
from cudabuiltins.emulator.recording.words import verb_of


class Watched(NamedTuple):
    """What a scene follows."""

    cluster: int
    #: All warps of its blocks, and those of them whose steps are shown.
    warps: list[int]
    shown_warps: list[int]
    faults: list[Fault]


class StepCounter:
    """A warp's accesses of one kind, from one line to one stage, make one step."""

    needs_stages = True
    thread: int | None = None

    def __init__(self, linked: Linked, watched: Watched) -> None:
        self.linked, self.watched, self.sites = linked, watched, Sites(linked.kernel)
        self.warps: Container[int] = watched.warps

    def reset(self) -> None:
        self.stages = StageMap()
        #: How many accesses have been made, and how many steps taken.
        self.accesses = self.steps = 0
        self._ongoing: dict[int, object] = {}

    def note_copy(
        self, stamp: dict[str, int], batch: object, offsets: set[int], size: int, mbarrier: Mbarrier | None
    ) -> None:
        self.stages.add(batch, offsets, size)

    def note(self, checks: Recording, thread: int, op_number: int, mbarrier: Mbarrier | None) -> None:
        warp = thread >> 5
        self._ongoing.pop(warp, None)
        self.steps += warp in self.watched.shown_warps
        self.synchronise(checks, warp, self.linked.program.ops[op_number], mbarrier)

    def note_access(self, checks: Recording, thread: int, stamp: dict[str, int], offset: int) -> None:
        warp, op = thread >> 5, self.linked.program.ops[stamp["op"]]
        origin = self.sites.origins[op.instruction]
        line = origin.chain[-1:] if origin.compiled_from or not origin.is_ptx else None
        sort = (verb_of(op, stamp), line, self.stages.at(offset))
        is_step = warp in self.watched.shown_warps and self._ongoing.get(warp) != sort
        self._ongoing[warp] = sort
        self.steps += is_step
        self.accesses += 1
        self.access(checks, stamp, offset, is_step)

    def synchronise(self, checks: Recording, warp: int, op: Op, mbarrier: Mbarrier | None) -> None:
        raise NotImplementedError

    def access(self, checks: Recording, stamp: dict[str, int], offset: int, is_step: bool) -> None:
        raise NotImplementedError
