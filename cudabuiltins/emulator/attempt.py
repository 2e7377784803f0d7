"""One pass over some blocks of a launch, with its own checks."""

from typing import NamedTuple, Protocol

from cudabuiltins.emulator.causes.faults import Faults
from cudabuiltins.emulator.causes.judge import Judge
from cudabuiltins.emulator.device.cluster import Cluster
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.printing import Printer
from cudabuiltins.emulator.device.scheduler import Deadlock, Scheduler
from cudabuiltins.emulator.launch import Effort
from cudabuiltins.emulator.native.loading import (
    Block,
    Checks,
    Grid,
    History,
    Recording,
    Region,
    Stages,
    Suspects,
)
from cudabuiltins.emulator.stops import Halt


class Listening(Protocol):
    """`Recording` tells it what one thread does."""

    thread: int
    #: Whether `note_copy` is to be told of every thread's copies.
    needs_stages: bool

    def reset(self) -> None: ...

    def note(self, checks: Checks, op_number: int, phases: int) -> None: ...

    def note_access(self, checks: Checks, stamp: dict[str, int], offset: int) -> None: ...


class Probes(NamedTuple):
    """What an attempt looks at, beyond its checks."""

    #: The block whose stages are followed, and in which a recorder listens.
    block: int = 0
    recorder: Listening | None = None
    suspects: Suspects | None = None


class Attempt:
    def __init__(self, linked: Linked, effort: Effort, shadowed: set[Region], probes: Probes) -> None:
        self.faults, self.printer = Faults(linked.kernel.origins), Printer()
        self._counted = linked.kernel.counted
        grid = self.grid = linked.new_grid(self.printer)
        linked.device.forget_accesses()
        self.history = History(linked.program.has_copies, shadowed, effort.finds_races, probes.suspects)
        if linked.program.has_copies and effort.finds_races:
            self.history.follow_stages(probes.block, Stages(grid, len(linked.program.ops)))
        self._clusters = _Clusters(linked, grid, self.history, self.faults, probes)
        self.scheduler = Scheduler(linked, grid, self._clusters.new, effort.max_instructions, effort.seed)

    def run(self) -> None:
        """It raises `Halt` after a fault that leaves nothing to go on with."""
        try:
            self.scheduler.run()
        except Deadlock as deadlock:
            self._clusters.judges[deadlock.block].deadlock(deadlock.unstarted)
            raise Halt from None
        self.faults.note_harm(self.grid.labels.harmful, self.grid.labels.absorbed)

    def actions(self) -> list[int]:
        """How often each of the kernel's counted operations was done."""
        return self.grid.actions_at(self._counted)


class _Clusters:
    """Makes each cluster that is to be resident, with its checks."""

    def __init__(self, linked: Linked, grid: Grid, history: History, faults: Faults, probes: Probes) -> None:
        self._linked = linked
        self._grid = grid
        self._history = history
        self._faults = faults
        self._recorder, self._watched = probes.recorder, probes.block
        self.judges: dict[Block, Judge] = {}

    def new(self) -> Cluster:
        checks = (Recording if self._recorder else Checks)(
            self._grid, self._history, self._linked.uses_reserved
        )
        if self._recorder and isinstance(checks, Recording):
            checks.watch(self._recorder, self._watched, self._recorder.thread)
        block = Block(self._grid, checks, self._linked.presets)
        self.judges[block] = Judge(self._linked, self._faults, block)
        checks.report_to(self.judges[block])
        return Cluster(block, self._linked.stalls)
