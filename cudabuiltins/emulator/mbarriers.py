"""The state of one mbarrier."""

import numpy as np

from cudabuiltins.emulator.clocks import joined
from cudabuiltins.emulator.faults import Array


class Barrier:
    def __init__(self, expected: int, column: int, pc: int, threads: int, earlier: int) -> None:
        """`earlier` is the time that a barrier at the same address had reached."""
        self.expected = self.pending = expected
        self.bytes = 0
        self.phase = 0
        self.column, self.earlier = column, earlier
        #: The instructions that made it, and that last arrived, expected bytes, brought bytes and waited.
        self.made_at = self.arrived_at = self.expected_at = self.copied_at = self.waited_at = pc
        self.gathering = self.released = np.zeros(0, np.int32)
        #: The thread that initialised it, and that thread's time then.
        self.maker = (0, 0)
        #: Whether any thread has seen the last phase complete.
        self.observed = True
        #: For each thread, how many phases its own waits have seen, and a wait that saw no new one.
        self.seen = np.zeros(threads, np.int64)
        self.stale = np.full(threads, -1)

    @property
    def time(self) -> int:
        """The time that its column has once the current phase is complete."""
        return self.earlier + self.phase + 1

    def gather(self, clock: Array) -> None:
        self.gathering = joined(self.gathering, clock)

    def advance(self) -> bool:
        """Complete the phase if nothing is outstanding."""
        if self.pending or self.bytes:
            return False
        own = np.zeros(self.column + 1, np.int32)
        own[self.column] = self.time
        self.released = joined(self.gathering, own)
        self.phase += 1
        self.pending, self.observed = self.expected, False
        return True
