"""Runs a grid's clusters in order, each to its end unless it waits for another.

One that waits stays resident while the next ones start, up to as many as the largest GPU can hold.
"""

from collections.abc import Callable

from cudabuiltins.emulator.device.cluster import Cluster, State
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Block, Grid
from cudabuiltins.emulator.stops import Unsupported

#: No GPU has more multiprocessors, nor more threads or blocks on one.
_PROCESSORS, _THREADS_EACH, _BLOCKS_EACH = 192, 2048, 32
#: How many instructions a cluster issues before the scheduler has a look.
_SLICE = 500_000
_MOST_RESIDENT_BYTES = 4 << 30


class Deadlock(Exception):
    def __init__(self, block: Block, unstarted: int = 0) -> None:
        self.block = block
        #: How many blocks have no room to start, if it may be waiting for them.
        self.unstarted = unstarted


class Scheduler:
    def __init__(
        self, linked: Linked, grid: Grid, new_cluster: Callable[[], Cluster], limit: int, seed: int
    ) -> None:
        self._linked = linked
        self._grid = grid
        self._new_cluster = new_cluster
        self._limit = limit
        self._seed = seed
        #: The clusters to run are those from `next` up to `end`.
        self.next, self.end = 0, linked.blocks
        self.finished = 0
        self.has_waited = False
        #: It is called between any two stretches of work, and may lower `end`.
        self.on_pause: Callable[[], None] = lambda: None
        self._clusters: list[Cluster] = []
        self._free: list[Cluster] = []
        self._waiting: list[Cluster] = []
        #: The instructions issued since a cluster last ended, and the changes of global memory at the last
        #: sweep.
        self._issued = self._swept = self._vain_sweeps = 0
        self._room = _PROCESSORS * min(_THREADS_EACH // linked.threads, _BLOCKS_EACH)

    @property
    def executed(self) -> int:
        return sum(cluster.block.executed for cluster in self._clusters)

    def run(self) -> None:
        while self._waiting or self.next < self.end:
            if not self._can_start() or (
                self._advance(self._started()) and self._waiting and self._grid.changes != self._swept
            ):
                self._sweep()

    def _can_start(self) -> bool:
        return self.next < self.end and len(self._waiting) < self._room

    def _started(self) -> Cluster:
        if not self._free:
            size = 8 * self._linked.program.registers.count * self._linked.threads
            if size * len(self._clusters) > _MOST_RESIDENT_BYTES:
                raise Unsupported(
                    "the registers of the blocks that wait for others have passed the limit of 4 GiB"
                )
            self._clusters.append(self._new_cluster())
            self._free.append(self._clusters[-1])
        cluster = self._free.pop()
        cluster.start(self.next, self._linked.specials_of(self.next), self._seed)
        self.next += 1
        return cluster

    def _advance(self, cluster: Cluster) -> bool:
        """Run a cluster until it ends or waits, and tell whether it ended."""
        state, block = State.RUNNING, cluster.block
        while state is State.RUNNING:
            state = cluster.advance(min(_SLICE, self._limit))
            self._issued += block.issued
            block.issued_earlier += block.issued
            block.issued = 0
            if state is State.DEADLOCKED:
                raise Deadlock(block)
            if self._issued > self._limit and state is not State.FINISHED:
                raise self._past_limit(block)
            self.has_waited |= state is State.WAITING
            self.on_pause()
        if state is State.WAITING:
            self._waiting.append(cluster)
            return False
        self._free.append(cluster)
        self.finished += 1
        self._issued = 0
        return True

    def _past_limit(self, block: Block) -> Unsupported:
        warp = max(block.warps, key=lambda each: (each.can_run(), each.alive))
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
        ended = [self._advance(cluster) for cluster in waiting]
        is_vain = not any(ended) and self._grid.changes == self._swept and not self._can_start()
        self._vain_sweeps = self._vain_sweeps + 1 if is_vain else 0
        is_due = self._vain_sweeps.bit_count() == 1
        if is_due and all(cluster.is_stalled() for cluster in self._waiting):
            raise Deadlock(self._waiting[0].block, self.end - self.next)
