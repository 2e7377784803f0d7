"""One pass over some blocks of a launch, with its own checks."""

from cudabuiltins.emulator.causes.faults import Faults, Origin
from cudabuiltins.emulator.causes.judge import Judge
from cudabuiltins.emulator.device.cluster import Cluster
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.printing import Printer
from cudabuiltins.emulator.device.scheduler import Deadlock, Scheduler
from cudabuiltins.emulator.launch import Effort
from cudabuiltins.emulator.native.loading import Block, Checks, Grid, History, Recording, Region
from cudabuiltins.emulator.stops import Halt
from cudabuiltins.emulator.timeline import Recorder


class Attempt:
    def __init__(
        self,
        linked: Linked,
        origins: list[Origin],
        effort: Effort,
        shadowed: set[Region],
        recorder: Recorder | None,
    ) -> None:
        self.faults, self.printer = Faults(origins), Printer()
        grid = self._grid = linked.new_grid(self.printer)
        linked.device.forget_accesses()
        self.history = History(linked.program.has_copies, shadowed, effort.finds_races)
        self._clusters = _Clusters(linked, grid, self.history, self.faults, recorder)
        self.scheduler = Scheduler(linked, grid, self._clusters.new, effort.max_instructions, effort.seed)

    def run(self) -> None:
        """It raises `Halt` after a fault that leaves nothing to go on with."""
        try:
            self.scheduler.run()
        except Deadlock as deadlock:
            self._clusters.judges[deadlock.block].deadlock(deadlock.unstarted)
            raise Halt from None
        self.faults.note_harm(self._grid.labels.harmful, self._grid.labels.absorbed)


class _Clusters:
    """Makes each cluster that is to be resident, with its checks."""

    def __init__(
        self, linked: Linked, grid: Grid, history: History, faults: Faults, recorder: Recorder | None
    ) -> None:
        self._linked = linked
        self._grid = grid
        self._history = history
        self._faults = faults
        self._recorder = recorder
        self.judges: dict[Block, Judge] = {}

    def new(self) -> Cluster:
        checks = (Recording if self._recorder else Checks)(
            self._grid, self._history, self._linked.uses_reserved
        )
        if self._recorder and isinstance(checks, Recording):
            checks.watch(self._recorder, self._recorder.block, self._recorder.thread)
        block = Block(self._grid, checks, self._linked.presets)
        self.judges[block] = Judge(self._linked, self._faults, block)
        checks.report_to(self.judges[block])
        return Cluster(block, self._linked.stalls)
