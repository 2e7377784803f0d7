"""A cluster that has started, and whether it is getting anywhere."""

from enum import Enum, auto

from cudabuiltins.emulator.device.stalls import Stalls
from cudabuiltins.emulator.native.loading import Cluster, run_rounds

#: After this many rounds with no change, it is looked at for a stall. Each vain look doubles that.
_PATIENCE = 32
#: Waits on mbarriers that fail for this many rounds are a deadlock, even if their loops count toward a
#: timeout.
_LONGEST_WAIT = 1 << 16


class State(Enum):
    RUNNING = auto()
    #: It waits for another cluster to write global memory.
    WAITING = auto()
    DEADLOCKED = auto()
    FINISHED = auto()


class Resident:
    def __init__(self, cluster: Cluster, stalls: Stalls) -> None:
        self.cluster, self._stalls = cluster, stalls
        self._patience = _PATIENCE

    def start(self, number: int, specials: list[list[tuple[int, int]]], seed: int) -> None:
        self.cluster.start(number, specials)
        self.cluster.seed = seed and (seed * 0x9E3779B97F4A7C15 + number * 2) % 2**64 | 1
        self._patience = _PATIENCE

    def advance(self, instructions: int) -> State:
        cluster = self.cluster
        cluster.global_polls = 0
        if not run_rounds(cluster, instructions, self._patience):
            return State.DEADLOCKED if cluster.live_blocks else State.FINISHED
        is_idle = cluster.idle_rounds >= self._patience
        if cluster.global_polls and (is_idle or cluster.is_tired_of_polling()):
            cluster.idle_rounds = 0
            return State.WAITING
        return self._after_idling() if is_idle else State.RUNNING

    def _after_idling(self) -> State:
        cluster = self.cluster
        changes, failures = cluster.changes, [warp.failures for warp in cluster.warps]
        if self.is_stalled():
            cluster.idle_rounds = 0
            return State.WAITING if self._stalls.reads_global_memory(cluster) else State.DEADLOCKED
        self._patience *= 2
        running = (pair for pair in zip(cluster.warps, failures, strict=True) if pair[0].can_run())
        is_in_vain = cluster.changes == changes and all(warp.failures > before for warp, before in running)
        return State.DEADLOCKED if is_in_vain and self._patience > _LONGEST_WAIT else State.RUNNING

    def is_stalled(self) -> bool:
        return self._stalls.is_stalled(self.cluster)
