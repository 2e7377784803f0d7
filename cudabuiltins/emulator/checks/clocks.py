"""Sparse vector clocks: what is known to have happened.

A warp has one counter of time, which stamps all that its lanes do. An actor is a warp in one of the channels
below, or an mbarrier. A clock's entry says that some lanes of an actor are done with everything up to a time.
Clocks never change, so the threads that know the same share one.
"""

from __future__ import annotations

from cudabuiltins.emulator.core.bits import ALL_LANES
from cudabuiltins.emulator.core.c import (
    array,
    bint,
    cast,
    cclass,
    cfunc,
    declare,
    exceptval,
    final,
    free,
    i32,
    malloc,
    memcmp,
    no_gc,
    pointer,
    sizeof,
    struct,
    trashcan,
    u32,
)

#: Ordinary writes; reads, and writes that a warp makes as one; and `cp.async` copies that are complete.
PLAIN, MET, COPIED = 0, 1, 2
#: Added to those three, these give what has also passed a proxy fence for a state space.
SHARED_FENCE, GLOBAL_FENCE = 3, 6
BULK_READ, BULK_WRITTEN = 9, 10
#: That a warp has got this far, which says nothing of memory.
EXECUTED = 11
#: Copies that are complete for another block, and were passed on with no more than that block's scope.
COPIED_NEARBY = 12
#: The work of the tensor cores, and a warp's own accesses to tensor memory.
MULTIPLIED, TENSOR_LOADED, TENSOR_STORED = 13, 14, 15
#: The phases of an mbarrier, and the versions of a tensor map. Its number takes the warp's place.
PHASES, MAPS = 16, 17
CHANNEL_BITS = 5
CHANNEL = (1 << CHANNEL_BITS) - 1
MOST_LOOSE = 256


@struct
class Entry:
    actor: u32
    time: u32
    lanes: u32


@final
@trashcan(True)
@cclass
class Link:
    """What is known of other clusters. Few accesses ask, so it stays a graph and is searched on demand."""

    older: Link | None
    newer: Link | None
    #: A clock that a cluster has released.
    clock: Clock | None
    cluster: u32
    is_fenced: bint


@final
@no_gc
@cclass
class Clock:
    #: By actor and then newest first. An actor's entries have no lane in common.
    entries: pointer[Entry]
    count: i32
    remote: Link | None

    def __dealloc__(self) -> None:
        free(self.entries)

    @cfunc
    @exceptval(check=False)
    def unknown(self, actor: u32, lanes: u32, time: u32) -> u32:
        """Those of an actor's lanes that are not known to have reached a time."""
        low, high = 0, self.count
        while low < high:
            middle = low + high >> 1
            if self.entries[middle].actor < actor:
                low = middle + 1
            else:
                high = middle
        while low < self.count and self.entries[low].actor == actor and self.entries[low].time >= time:
            lanes &= ~self.entries[low].lanes
            low += 1
        return lanes

    @cfunc
    @exceptval(check=False)
    def unordered(self, actor: u32, lanes: u32, time: u32, fence: u32) -> u32:
        """The same for an access, which with `fence` must have passed a proxy fence too."""
        lanes = self.unknown(actor + fence, lanes, time)
        if lanes and actor & CHANNEL == MET:
            return self.unknown(actor - MET + PLAIN + fence, lanes, time)
        return lanes

    @cfunc
    @exceptval(check=False)
    def has_seen(self, warp: u32, time: u32) -> bint:
        """Whether any lane of a warp is known to have got as far as a time."""
        actor = warp << CHANNEL_BITS
        lanes = self.unordered(actor | MET, ALL_LANES, time, 0)
        return self.unknown(actor | EXECUTED, lanes, time) != ALL_LANES

    @cfunc
    @exceptval(check=False)
    def has_seen_block(self, rank: i32) -> bint:
        for at in range(self.count):
            actor = self.entries[at].actor
            if actor >> CHANNEL_BITS + 5 == rank and actor & CHANNEL < PHASES:
                return True
        return False


NOTHING = declare(Clock, Clock())


@cfunc
@exceptval(check=False)
def precedes(a: Entry, b: Entry) -> bint:
    return a.actor < b.actor or (a.actor == b.actor and a.time > b.time)


@cfunc
def merged_clock(known: Clock, others: pointer[Entry], count: i32, remote: Link | None) -> Clock:
    """A clock with further entries, which are in order. It is the same object if they add nothing."""
    clock: Clock = Clock.__new__(Clock)
    out = clock.entries = cast(pointer[Entry], malloc((known.count + count + 1) * sizeof(Entry)))
    if not out:
        raise MemoryError
    own, other, length = 0, 0, 0
    covered: u32 = 0
    while own < known.count or other < count:
        if other == count or (own < known.count and precedes(known.entries[own], others[other])):
            entry = known.entries[own]
            own += 1
        else:
            entry = others[other]
            other += 1
        is_same_actor = length > 0 and out[length - 1].actor == entry.actor
        covered = covered if is_same_actor else 0
        entry.lanes &= ~covered
        covered |= entry.lanes
        if is_same_actor and out[length - 1].time == entry.time:
            out[length - 1].lanes |= entry.lanes
        elif entry.lanes:
            out[length] = entry
            length += 1
    clock.count, clock.remote = length, remote
    return known if is_same_clock(clock, known) else clock


@cfunc
@exceptval(check=False)
def is_same_clock(a: Clock, b: Clock) -> bint:
    if a.count != b.count or a.remote is not b.remote:
        return False
    return memcmp(a.entries, b.entries, a.count * sizeof(Entry)) == 0


@cfunc
def joined(a: Clock, b: Clock) -> Clock:
    if a is b or b is NOTHING:
        return a
    if a is NOTHING:
        return b
    both = merged_clock(a, b.entries, b.count, joined_links(a.remote, b.remote))
    return b if is_same_clock(both, b) else both


@cfunc
def joined_links(older: Link | None, newer: Link | None) -> Link | None:
    if is_within(newer, older, 3):
        return older
    if is_within(older, newer, 3):
        return newer
    link = Link()
    link.older, link.newer = older, newer
    return link


@cfunc
@exceptval(check=False)
def is_within(inner: Link | None, outer: Link | None, depth: i32) -> bint:
    """A quick look that keeps the graph from growing in a loop."""
    if inner is None or inner is outer:
        return True
    if outer is None or not depth:
        return False
    return is_within(inner, outer.newer, depth - 1) or is_within(inner, outer.older, depth - 1)


@final
@cclass
class Gathering:
    """Builds a clock from many arrivals, each in a time that does not depend on the others."""

    _base: Clock
    _last: Clock
    _loose = array(Entry, MOST_LOOSE)
    _count: i32

    def __init__(self) -> None:
        self.reset()

    @cfunc
    def reset(self) -> None:
        self._base = self._last = NOTHING
        self._count = 0

    @cfunc
    def include(self, clock: Clock) -> None:
        if clock is not self._last:
            self._base, self._last = joined(self._base, clock), clock

    @cfunc
    def add(self, actor: u32, time: u32, lanes: u32) -> None:
        if self._count == MOST_LOOSE:
            self.clock()
        entry, at = Entry(actor, time, lanes), self._count
        while at and precedes(entry, self._loose[at - 1]):
            self._loose[at] = self._loose[at - 1]
            at -= 1
        self._loose[at] = entry
        self._count += 1

    @cfunc
    def include_progress(self, clock: Clock) -> None:
        """Take from a clock only how far each warp has got."""
        for at in range(clock.count):
            channel = clock.entries[at].actor & CHANNEL
            if channel == PLAIN or channel == MET or channel == EXECUTED:
                self.add(clock.entries[at].actor - channel + EXECUTED, clock.entries[at].time, ALL_LANES)

    @cfunc
    def include_narrowly(self, clock: Clock, rank: i32) -> None:
        """Take a clock that has come to a block with too narrow a scope.

        Other blocks' reads and asynchronous work count as done. Their ordinary writes are not published.
        """
        for at in range(clock.count):
            entry = clock.entries[at]
            channel, is_foreign = entry.actor & CHANNEL, entry.actor >> CHANNEL_BITS + 5 != rank
            if is_foreign and (channel == PLAIN or channel == COPIED):
                entry.actor += (MET if channel == PLAIN else COPIED_NEARBY) - channel
            self.add(entry.actor, entry.time, entry.lanes)

    @cfunc
    def clock(self) -> Clock:
        if self._count:
            self._base = merged_clock(self._base, self._loose, self._count, self._base.remote)
            self._count = 0
        return self._base
