"""One pass over some clusters of a launch, with its own checks."""

from collections.abc import Container
from typing import NamedTuple, Protocol

from cudabuiltins.emulator.causes.faults import Faults
from cudabuiltins.emulator.causes.judge import Judge
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.printing import Printer
from cudabuiltins.emulator.device.resident import Resident
from cudabuiltins.emulator.device.scheduler import Deadlock, Scheduler
from cudabuiltins.emulator.launch import Effort
from cudabuiltins.emulator.native.loading import (
    Checks,
    Cluster,
    Grid,
    History,
    Mbarrier,
    Recording,
    Region,
    Stages,
    Suspects,
)
from cudabuiltins.emulator.stops import Halt


class Recorder(Protocol):
    """`Recording` tells it what some threads of a cluster do."""

    #: The warps in which any lane will do, and one thread to follow.
    warps: Container[int]
    thread: int | None
    #: Whether `note_copy` is to be told of every thread's copies.
    needs_stages: bool

    def reset(self) -> None: ...

    def note(self, checks: Recording, thread: int, op_number: int, mbarrier: Mbarrier | None) -> None: ...

    def note_access(self, checks: Recording, thread: int, stamp: dict[str, int], offset: int) -> None: ...

    def note_copy(
        self, stamp: dict[str, int], batch: object, offsets: set[int], size: int, mbarrier: Mbarrier | None
    ) -> None: ...


class Probes(NamedTuple):
    """What an attempt looks at, beyond its checks."""

    #: The cluster whose stages are followed, and in which a recorder listens.
    cluster: int = 0
    recorder: Recorder | None = None
    suspects: Suspects | None = None


class Attempt:
    def __init__(self, linked: Linked, effort: Effort, shadowed: set[Region], probes: Probes) -> None:
        self.faults, self.printer = Faults(linked.kernel.origins), Printer()
        self.linked = linked
        grid = self.grid = linked.new_grid(self.printer)
        linked.device.forget_accesses()
        self.history = History(linked.program.has_copies, shadowed, effort.finds_races, probes.suspects)
        if linked.program.has_copies and effort.finds_races:
            self.history.follow_stages(probes.cluster, Stages(grid, len(linked.program.ops)))
        self._residents = _Residents(linked, grid, self.history, self.faults, probes)
        self.scheduler = Scheduler(linked, grid, self._residents.new, effort.max_instructions, effort.seed)

    def run(self) -> None:
        """It raises `Halt` after a fault that leaves nothing to go on with."""
        try:
            self.scheduler.run()
        except Deadlock as deadlock:
            self._residents.judges[deadlock.cluster].deadlock(deadlock.unstarted)
            raise Halt from None
        self.faults.note_harm(self.grid.labels.harmful, self.grid.labels.absorbed)

    def actions(self) -> list[int]:
        """How often each of the kernel's counted operations was done."""
        return self.grid.actions_at(self.linked.kernel.counted)


class _Residents:
    """Makes each cluster that is to be resident, with its checks."""

    def __init__(self, linked: Linked, grid: Grid, history: History, faults: Faults, probes: Probes) -> None:
        self._linked = linked
        self._grid = grid
        self._history = history
        self._faults = faults
        self._recorder, self._watched = probes.recorder, probes.cluster
        self.judges: dict[Cluster, Judge] = {}

    def new(self) -> Resident:
        checks = (Recording if self._recorder else Checks)(
            self._grid, self._history, self._linked.uses_reserved
        )
        if self._recorder and isinstance(checks, Recording):
            checks.watch(self._recorder, self._watched)
        cluster = Cluster(self._grid, checks, self._linked.presets)
        self.judges[cluster] = Judge(self._linked, self._faults, cluster)
        checks.report_to(self.judges[cluster])
        return Resident(cluster, self._linked.stalls)
