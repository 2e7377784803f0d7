"""Finds accesses that are not ordered with a copy.

Data moves at once when a copy is issued, so the output is what a lucky GPU would give. Each 4 bytes then
remember the copy that wrote them, as an actor and a time, and an access is sound only if its thread's clock
has reached that time. Accesses that came first are logged until a whole-block barrier orders them.

Not found: races between ordinary accesses within a warp or in global memory, races between blocks, and
faults on paths that this launch does not take.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cudabuiltins.emulator.clocks import Clocks
from cudabuiltins.emulator.faults import Array, Fault, Faults, Key
from cudabuiltins.emulator.memory import Buffer

_MOST_SOURCES = 512
#: An access of less than a cell, and one that is meant to meet others: an atomic or a volatile one.
NARROW, ATOMIC = 1, 2


@dataclass(eq=False)
class Touch:
    """One instruction's accesses to one buffer, with a row of cells for each thread."""

    buffer: Buffer
    cells: Array
    threads: Array
    pc: int
    manner: int = 0  # `NARROW` and `ATOMIC`
    #: The last block in which all its cells were seen to be written. A loop's touches are used again.
    written_in: object = None

    @cached_property
    def key(self) -> object:
        return self.pc, self.cells[:, 0].tobytes(), self.threads.tobytes()

    @cached_property
    def issuers(self) -> Array:
        """The instruction and the thread of each cell, in one word."""
        return self.threads.repeat(self.cells.shape[1]) << 32 | self.pc

    @cached_property
    def clashes(self) -> bool:
        return len(self.threads) > 1 and len(set(self.cells[:, 0].tolist())) < len(self.threads)


class Copy(NamedTuple):
    """One thread's copy."""

    pc: int
    thread: int
    actor: int
    time: int


class _Sources(NamedTuple):
    pc: int
    threads: Array
    actors: Array
    times: Array
    starts: Array
    ends: Array


class _Shadow:
    def __init__(self, buffer: Buffer) -> None:
        cells = len(buffer.data) // 4
        #: The copy that last wrote each cell; a time of 0 means none.
        self.actor, self.time = np.zeros((2, cells), np.int32)
        self.issuer = np.zeros(cells, np.int64)
        self.pc, self.thread = self.issuer.view(np.int32).reshape(-1, 2).T
        #: The ordinary store that last wrote it, likewise.
        self.storer, self.stored, self.store_pc, self.manner = np.zeros((4, cells), np.int32)
        #: False where every thread is known to be ordered after that copy.
        self.unsettled = np.zeros(cells, bool)
        self.copied = self.has_stores = False


def cells_of(offsets: Array, length: int) -> Array:
    first: Array = (offsets >> 2)[:, None]
    return first if length <= 4 else first + np.arange(length >> 2)


class Ordering:
    def __init__(self, clocks: Clocks, faults: Faults, shared: Buffer, bulk: bool) -> None:
        self._clocks, self._faults, self._shared, self._bulk = clocks, faults, shared, bulk
        self._shadows: dict[Buffer, _Shadow] = {}
        self._sources: dict[Buffer, list[_Sources]] = {}
        self._log: dict[object, tuple[Touch, Array, str]] = {}
        #: The cells in the log, apart from those of its newest touches.
        self._logged = np.zeros(len(shared.data) // 4, bool)
        self._newest: set[Touch] = set()
        self._done = b""  # what all threads knew of the copies at the last whole-block barrier
        self._stored = False  # to shared memory, since the last whole-block barrier
        self.written = np.zeros(len(shared.data) // 4, bool)
        #: Says why a copy is not complete for a thread that reads it, as the fault to report.
        self.diagnose: Callable[[Copy, int, int, str], Fault]

    def _shadow(self, buffer: Buffer) -> _Shadow:
        if buffer not in self._shadows:
            self._shadows[buffer] = _Shadow(buffer)
        return self._shadows[buffer]

    def _unordered(self, touch: Touch) -> list[tuple[Copy, Array, int]]:
        """Each copy instruction that these accesses are not ordered after, with the cells and a witness."""
        shadow = self._shadows.get(touch.buffer)
        if shadow is None or not shadow.copied or 1 not in shadow.unsettled.take(touch.cells).tobytes():
            return []
        early = self._clocks.known[touch.threads[:, None], shadow.actor.take(touch.cells)] < shadow.time.take(
            touch.cells
        )
        if not early.any():
            return []
        found = []
        for pc in np.unique(shadow.pc[touch.cells][early]):
            hit = early & (shadow.pc[touch.cells] == pc)
            at = int(hit.argmax())
            cell = touch.cells.flat[at]
            found.append(
                (
                    Copy(
                        *(int(each[cell]) for each in (shadow.pc, shadow.thread, shadow.actor, shadow.time))
                    ),
                    hit,
                    at,
                )
            )
        return found

    @staticmethod
    def _witness(touch: Touch, at: int) -> tuple[int, str]:
        return int(touch.threads[at // touch.cells.shape[1]]), touch.buffer.describe(
            4 * int(touch.cells.flat[at])
        )

    def read(self, touch: Touch) -> list[tuple[Key, Array]]:
        """Judge a read. It returns each fault with the cells whose value it leaves in doubt."""
        doubts = []
        for copy, hit, at in self._unordered(touch):
            thread, place = self._witness(touch, at)
            doubts.append(
                (
                    self._faults.add(self.diagnose(copy, thread, touch.pc, place), touch.threads[hit.any(1)]),
                    hit,
                )
            )
        if touch.buffer is self._shared and not self._is_written(touch):
            written = self.written.take(touch.cells)
            thread, place = self._witness(touch, int(written.argmin()))
            cure = "write it first; a copy with a `src_size` of 0 writes zeros, and a skipped one nothing"
            fault = Fault(
                "unwritten-read", f"{place} is read, and nothing has written it", cure, touch.pc, thread
            )
            doubts.append((self._faults.add(fault, touch.threads[~written.all(1)]), ~written))
        if touch.buffer is self._shared and self._stored and not touch.manner & ATOMIC:
            doubts += self._stale(touch)
        return doubts

    def _is_written(self, touch: Touch) -> bool:
        if touch.written_in is not self and self.written.take(touch.cells).all():
            touch.written_in = self
        return touch.written_in is self

    def _is_logged(self, touch: Touch) -> bool:
        while self._newest:
            self._logged[self._newest.pop().cells] = True
        return bool(self._log and np.count_nonzero(self._logged.take(touch.cells)))

    def _stale(self, touch: Touch) -> list[tuple[Key, Array]]:
        """Reads of what another warp stored, with no barrier in between."""
        shadow, cells, threads = self._shadow(touch.buffer), touch.cells, touch.threads[:, None]
        storers = shadow.storer.take(cells)
        hit = (self._clocks.known[threads, storers] < shadow.stored.take(cells)) & (storers ^ threads > 31)
        hit &= shadow.manner.take(cells) & (ATOMIC | touch.manner) == 0
        if not hit.any():
            return []
        at = int(hit.argmax())
        thread, place = self._witness(touch, at)
        message = f"{place} is read with no barrier after thread {storers.flat[at]} wrote it"
        others = ((int(shadow.store_pc[cells.flat[at]]), "it is written here"),)
        fault = Fault("shared-race", message, "put a barrier between the two", touch.pc, thread, others)
        return [(self._faults.add(fault, touch.threads[hit.any(1)]), hit)]

    def remember(self, touch: Touch, verb: str) -> None:
        if touch.buffer is self._shared:
            if touch.key not in self._log:
                self._newest.add(touch)
            self._log[touch.key] = (touch, self._clocks.now.take(touch.threads), verb)

    def store(self, touch: Touch, offsets: Array, length: int) -> None:
        for copy, hit, at in self._unordered(touch):
            thread, place = self._witness(touch, at)
            message = f"{place} is written while a copy to it may be in flight"
            cure = "wait for the copy first, with a barrier after the wait if another thread issued it"
            fault = Fault(
                "write-in-flight", message, cure, touch.pc, thread, ((copy.pc, "the copy is issued here"),)
            )
            self._faults.add(fault, touch.threads[hit.any(1)])
        self._changes(touch, offsets, offsets + length)
        if touch.buffer is self._shared:
            if not touch.manner & ATOMIC and self._is_logged(touch):
                self._refills(touch, by_copy=False)
            self.written[touch.cells] = self._stored = True
        self.remember(touch, "written")
        if self._bulk or touch.buffer is self._shared:
            shadow = self._shadow(touch.buffer)
            shadow.has_stores = True
            shadow.manner[touch.cells] = touch.manner
            shadow.storer[touch.cells], shadow.store_pc[touch.cells] = touch.threads[:, None], touch.pc
            shadow.stored[touch.cells] = self._clocks.now[touch.threads, None]

    def _changes(self, touch: Touch, starts: Array, ends: Array) -> None:
        """Judge a write against the copies that read those bytes."""
        sources = self._sources.get(touch.buffer)
        low, high = (starts.min(), ends.max()) if sources else (0, 0)
        for source in sources or ():
            near = np.flatnonzero(
                (source.starts < high) & (source.ends > low) & (source.ends > source.starts)
            )
            if not len(near):
                continue
            hit = (starts[:, None] < source.ends[near]) & (ends[:, None] > source.starts[near])
            hit &= self._clocks.known[touch.threads[:, None], source.actors[near]] < source.times[near]
            if hit.any():
                row = int(hit.any(1).argmax())
                place = touch.buffer.describe(int(starts[row]))
                message = f"{place} is changed while a copy may still be reading it"
                cure = "first wait for the copy (`.read` will do for a bulk store), then put a barrier"
                others = ((source.pc, "the copy that reads it is issued here"),)
                fault = Fault("source-changed", message, cure, touch.pc, int(touch.threads[row]), others)
                self._faults.add(fault, touch.threads[hit.any(1)])

    def copy_from(
        self, buffer: Buffer, pc: int, threads: Array, actors: Array, times: Array, starts: Array, ends: Array
    ) -> None:
        sources = self._sources.setdefault(buffer, [])
        sources.append(_Sources(pc, threads, actors, times, starts, ends))
        if len(sources) > _MOST_SOURCES:
            del sources[: _MOST_SOURCES // 2]

    def bulk_read(self, touch: Touch) -> None:
        """A bulk copy reads through another proxy, so ordinary stores must first pass a fence."""
        shadow, known, thread = self._shadow(touch.buffer), self._clocks.known, int(touch.threads[0])
        cells = touch.cells[0]
        storers, times = shadow.storer[cells], shadow.stored[cells]
        unordered, unfenced = (known[thread, first + storers] < times for first in (0, self._clocks.fenced))
        if unfenced.any():
            cell = int(cells[(unordered if unordered.any() else unfenced).argmax()])
            place, storer = touch.buffer.describe(4 * cell), shadow.storer[cell]
            rule, between = (
                ("source-changed", "barrier") if unordered.any() else ("missing-proxy-fence", "proxy fence")
            )
            message = f"a bulk copy reads {place}, with no {between} after thread {storer} wrote it"
            cure = "have the writers run `fence.proxy.async`, then a barrier, before the copy is issued"
            others = ((int(shadow.store_pc[cell]), "it is written here"),)
            self._faults.add(Fault(rule, message, cure, touch.pc, thread, others))

    def copy_to(self, touch: Touch, actors: Array, times: Array, combines: bool = False) -> None:
        """With `combines` it is a reduction, of which several may be in flight to one place."""
        shadow, cells = self._shadow(touch.buffer), touch.cells
        if self._sources.get(touch.buffer):
            self._changes(touch, 4 * cells[:, 0], 4 * cells[:, -1] + 4)
        earlier = [] if combines else self._unordered(touch)
        flat, width = cells.ravel(), cells.shape[1]
        shadow.actor[flat], shadow.time[flat] = actors.astype(np.int32).repeat(width), times.repeat(width)
        shadow.issuer[flat] = touch.issuers
        shadow.unsettled[flat] = shadow.copied = True
        if touch.clashes:  # Two threads of this very instruction.
            clashing = (shadow.issuer.take(flat) != touch.issuers).reshape(cells.shape)
            at = int(clashing.argmax())
            earlier.append((Copy(touch.pc, int(shadow.thread[cells.flat[at]]), 0, 0), clashing, at))
        for copy, hit, at in earlier:
            thread, place = self._witness(touch, at)
            message = f"two copies to {place} may be in flight at once"
            cure = "give each copy its own bytes, or complete the first before the second is issued"
            others = ((copy.pc, f"thread {copy.thread} issues the other one here"),)
            self._faults.add(
                Fault("overlapping-copies", message, cure, touch.pc, thread, others),
                touch.threads[hit.any(1)],
            )
        if touch.buffer is self._shared:
            if touch.written_in is not self:
                self.written[flat], touch.written_in = True, self
            if shadow.has_stores:
                shadow.stored[flat] = 0
            if self._is_logged(touch):
                self._refills(touch, by_copy=True)

    def _refills(self, touch: Touch, by_copy: bool) -> None:
        issuer = np.full(len(self._logged), -1, np.int32)
        issuer[touch.cells] = touch.threads[:, None]
        for old, times, verb in self._log.values():
            issuers = issuer[old.cells]
            if not by_copy:
                if verb != "read" or old.manner & (ATOMIC | touch.manner):
                    continue
                issuers = np.where(issuers ^ old.threads[:, None] > 31, issuers, -1)
            hit = (issuers >= 0) & (self._clocks.known[issuers, old.threads[:, None]] < times[:, None])
            if hit.any():
                at = int(hit.argmax())
                user, place = self._witness(old, at)
                rule, what = (
                    ("refill-while-read", "a copy refills") if by_copy else ("shared-race", "a store changes")
                )
                message = f"{what} {place} while it may still be {verb} by thread {user}"
                cure = "put a barrier between the last use of the stage and what refills it"
                others = ((old.pc, f"it is {verb} here"),)
                self._faults.add(
                    Fault(rule, message, cure, touch.pc, int(issuers.flat[at]), others),
                    issuers[hit],
                )

    def settle(self, clock: Array) -> None:
        """Every thread has passed a barrier and knows this much."""
        self._log.clear()
        self._newest.clear()
        self._logged.fill(False)
        self._stored = False
        if (done := clock[self._clocks.threads :].tobytes()) == self._done:
            return
        self._done = done
        if shadow := self._shadows.get(self._shared):
            cells = shadow.unsettled.nonzero()[0]
            shadow.unsettled[cells] = clock.take(shadow.actor.take(cells)) < shadow.time.take(cells)
        for sources in self._sources.values():
            while sources and 1 not in (clock.take(sources[0].actors) < sources[0].times).tobytes():
                del sources[0]

    def in_flight(self) -> list[tuple[Copy, bool]]:
        """One copy of each instruction that nothing has waited for, and whether it reads shared memory."""
        clock = self._clocks.known.max(axis=0)
        found = {}
        for buffer, sources in self._sources.items():
            for each in sources:
                for at in np.flatnonzero(clock[each.actors] < each.times)[:1]:
                    copy = Copy(each.pc, int(each.threads[at]), int(each.actors[at]), int(each.times[at]))
                    found[each.pc] = (copy, buffer is self._shared)
        return list(found.values())
