"""Vector clocks: what each thread knows to have happened.

Row t is thread t's knowledge, and each column is an actor. A thread is one, whose time steps at each
release. So is each thread's stream of non-bulk copies, whose time is the number of them that are complete:
a copy's write joins a thread's clock only when that thread, or one that it synchronises with, waits for it.
Bulk streams, mbarriers and the writes that have passed a proxy fence have columns in the same way.
"""

from typing import NamedTuple

import numpy as np

from cudabuiltins.emulator.faults import Array

#: How many of a thread's newest groups are remembered. The hardware counts no more.
GROUPS = 64


class Clocks:
    def __init__(self, threads: int, fences: bool) -> None:
        self.threads = threads
        self.copies, self.fenced = threads, 2 * threads  # the first of one column for each thread
        self.known = np.zeros((threads, threads * (2 + fences)), np.int32)
        self._columns: dict[object, int] = {}
        self.now = np.ones(threads, np.int32)
        np.fill_diagonal(self.known, 1)

    def column(self, actor: object) -> int:
        if actor not in self._columns:
            self._columns[actor] = self.known.shape[1]
            self.known = np.pad(self.known, ((0, 0), (0, 1)))
        return self._columns[actor]

    def release(self, threads: Array) -> Array:
        """All that these threads know. What they do next is later than that."""
        clock: Array = (self.known if len(threads) == self.threads else self.known[threads]).max(axis=0)
        self.now[threads] += 1
        self.known[threads, threads] = self.now[threads]
        return clock

    def acquire(self, threads: Array, clock: Array) -> None:
        known = self.known[:, : len(clock)]
        if len(threads) == self.threads:
            np.maximum(known, clock, out=known)
        else:
            known[threads] = np.maximum(known[threads], clock)

    def synchronise(self) -> Array:
        """Every thread releases and then acquires. It returns what all of them know."""
        clock: Array = self.known.max(axis=0)
        self.now = self.now + 1
        self.known[:] = clock
        self.known.reshape(-1)[:: len(clock) + 1] = self.now
        return clock

    def fence(self, threads: Array) -> None:
        self.known[threads, self.fenced : self.fenced + self.threads] = self.known[threads, : self.threads]
        self.release(threads)


def joined(a: Array, b: Array) -> Array:
    """Of two clocks, one of which may be older than some columns."""
    width = max(len(a), len(b))
    if not len(a):
        return b
    both: Array = np.maximum(
        *(each if len(each) == width else np.pad(each, (0, width - len(each))) for each in (a, b))
    )
    return both


class Wait(NamedTuple):
    pc: int
    allowed: int
    issued: int
    commits: int


class Stream:
    """Each thread's copies of one kind, numbered from 1, and its groups of them."""

    def __init__(self, threads: int) -> None:
        self.issued = np.zeros(threads, np.int32)
        self.commits = np.zeros(threads, np.int32)
        #: How many copies were handed to an mbarrier, and to which.
        self.handed, self.barrier = np.zeros(threads, np.int32), np.zeros(threads, np.int64)
        self._ends = np.zeros((GROUPS, threads), np.int32)
        self._waits = np.full((4, threads), -1, np.int32)

    def _index(self, threads: Array) -> Array | slice:
        return slice(None) if len(threads) == len(self.issued) else threads

    def issue(self, threads: Array) -> Array:
        some = self._index(threads)
        numbers: Array = self.issued[some] + 1
        self.issued[some] = numbers
        return numbers

    def commit(self, threads: Array) -> None:
        groups = self.commits[threads] = self.commits.take(threads) + 1
        self._ends[groups & GROUPS - 1, threads] = self.issued.take(threads)

    def wait(self, threads: Array, allowed: int, pc: int) -> Array:
        """How many of each thread's copies the wait completes."""
        allowed = allowed if 0 <= allowed < GROUPS else GROUPS - 1
        some = self._index(threads)
        commits = self.commits[some]
        self._waits[0, some], self._waits[1, some] = pc, allowed
        self._waits[2, some], self._waits[3, some] = self.issued[some], commits
        done: Array = self._ends[commits - allowed & GROUPS - 1, threads] * (commits > allowed)
        return done

    def last_wait(self, thread: int) -> Wait:
        return Wait(*self._waits[:, thread].tolist())

    def group_of(self, thread: int, number: int) -> int | None:
        """The group that holds a copy, if it is committed."""
        newest = int(self.commits[thread])
        groups = range(max(newest - GROUPS + 1, 1), newest + 1)
        return next((group for group in groups if self._ends[group % GROUPS, thread] >= number), None)
