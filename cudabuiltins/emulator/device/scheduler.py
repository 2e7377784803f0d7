"""Runs a grid's clusters in order, each to its end unless it waits for another.

One that waits stays resident while the next ones start, up to as many as the largest GPU can hold.
"""

from collections.abc import Callable

from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.resident import Resident, State
from cudabuiltins.emulator.native.loading import Cluster, Grid
from cudabuiltins.emulator.stops import Unsupported

#: No GPU has more multiprocessors, nor more threads or blocks on one.
_PROCESSORS, _THREADS_EACH, _BLOCKS_EACH = 192, 2048, 32
#: How many instructions a cluster issues before the scheduler has a look.
_SLICE = 500_000
_MOST_RESIDENT_BYTES = 4 << 30


class Deadlock(Exception):
    def __init__(self, cluster: Cluster, unstarted: int = 0) -> None:
        self.cluster = cluster
        #: How many blocks have no room to start, if it may be waiting for them.
        self.unstarted = unstarted


class Scheduler:
    def __init__(
        self, linked: Linked, grid: Grid, new_resident: Callable[[], Resident], limit: int, seed: int
    ) -> None:
        self._linked = linked
        self._grid = grid
        self._new_resident = new_resident
        self._limit = limit
        self._seed = seed
        #: The clusters to run are those from `next` up to `end`.
        self.next, self.end = 0, linked.clusters
        self.finished = 0
        self.has_waited = False
        #: It is called between any two stretches of work, and may lower `end`.
        self.on_pause: Callable[[], None] = lambda: None
        self._residents: list[Resident] = []
        self._free: list[Resident] = []
        self._waiting: list[Resident] = []
        #: The instructions issued since a cluster last ended, and the changes of global memory at the last
        #: sweep.
        self._issued = self._swept = self._vain_sweeps = 0
        self._room = (
            _PROCESSORS * min(_THREADS_EACH // linked.threads, _BLOCKS_EACH) // linked.launch.cluster_size
        )

    @property
    def executed(self) -> int:
        return sum(resident.cluster.executed for resident in self._residents)

    def run(self) -> None:
        self._grid.canceller = self._cancel
        try:
            self._run_all()
        finally:
            self._grid.canceller = None  # It holds this scheduler, which holds the clusters' memory.

    def _run_all(self) -> None:
        while self._waiting or self.next < self.end:
            if not self._can_start() or (
                self._advance(self._started()) and self._waiting and self._grid.changes != self._swept
            ):
                self._sweep()

    def _cancel(self) -> tuple[int, int]:
        """Give the next cluster of the present run to one that is running."""
        if self.next >= min(self.end, self._linked.end_of_run(self.next)):
            return 0, 0
        x, y, z = self._linked.launch.block_at(self.next, 0)
        self.next += 1
        self.finished += 1
        return x | y << 32, z | 1 << 32

    def _can_start(self) -> bool:
        return self.next < self.end and len(self._waiting) < self._room

    def _started(self) -> Resident:
        if not self._free:
            size = (
                8
                * self._linked.program.registers.count
                * self._linked.threads
                * self._linked.launch.cluster_size
            )
            if size * len(self._residents) > _MOST_RESIDENT_BYTES:
                raise Unsupported(
                    "the registers of the blocks that wait for others have passed the limit of 4 GiB"
                )
            self._residents.append(self._new_resident())
            self._free.append(self._residents[-1])
        resident = self._free.pop()
        resident.start(self.next, self._linked.specials_of(self.next), self._seed)
        self.next += 1
        return resident

    def _advance(self, resident: Resident) -> bool:
        """Run a cluster until it ends or waits, and tell whether it ended."""
        state, cluster = State.RUNNING, resident.cluster
        while state is State.RUNNING:
            state = resident.advance(min(_SLICE, self._limit))
            self._issued += cluster.issued
            cluster.issued_earlier += cluster.issued
            cluster.issued = 0
            if state is State.DEADLOCKED:
                raise Deadlock(cluster)
            if self._issued > self._limit and state is not State.FINISHED:
                raise self._past_limit(cluster)
            self.has_waited |= state is State.WAITING
            self.on_pause()
        if state is State.WAITING:
            self._waiting.append(resident)
            return False
        self._free.append(resident)
        self.finished += 1
        self._issued = 0
        return True

    def _past_limit(self, cluster: Cluster) -> Unsupported:
        warp = max(cluster.warps, key=lambda each: (each.can_run(), each.alive))
        ops = self._linked.program.ops
        place = min(warp.lane_state(lane)[0] for lane in range(32) if warp.alive >> lane & 1)
        reason = (
            f"no block has ended within the limit of {self._limit:,} instructions; raise `--max-instructions`"
        )
        return Unsupported(f"{reason}, unless this loop is endless", ops[place].instruction)

    def _sweep(self) -> None:
        """Let each waiting cluster look again."""
        self._swept = self._grid.changes
        waiting, self._waiting = self._waiting, []
        ended = [self._advance(resident) for resident in waiting]
        is_vain = not any(ended) and self._grid.changes == self._swept and not self._can_start()
        self._vain_sweeps = self._vain_sweeps + 1 if is_vain else 0
        is_due = self._vain_sweeps.bit_count() == 1
        if is_due and all(resident.is_stalled() for resident in self._waiting):
            raise Deadlock(
                self._waiting[0].cluster, (self.end - self.next) * self._linked.launch.cluster_size
            )
