"""What each lane of a warp knows to have happened."""

from collections import deque

from cudabuiltins.emulator.checks.clocks import (
    BULK_READ,
    BULK_WRITTEN,
    CHANNEL,
    CHANNEL_BITS,
    COPIED,
    GLOBAL_FENCE,
    MET,
    NOTHING,
    PLAIN,
    SHARED_FENCE,
    Clock,
    Gathering,
    Link,
    merged_clock,
)
from cudabuiltins.emulator.checks.lane_clocks import LaneClocks
from cudabuiltins.emulator.checks.searches import Search, search_from
from cudabuiltins.emulator.checks.streams import GROUPS, Stream
from cudabuiltins.emulator.core.bits import ALL_LANES, bit, words_equal_to
from cudabuiltins.emulator.core.c import (
    NULL,
    array,
    bint,
    cclass,
    cfunc,
    exceptval,
    final,
    first_lane,
    i32,
    i64,
    pointer,
    ref,
    struct,
    u32,
)
from cudabuiltins.emulator.operations import Flag, Op, Space

MOST_SIGNALS = 64


@struct
class Stamp:
    """An access, as shadow memory remembers it.

    It is done for whoever knows these lanes to have reached its time.
    """

    actor: u32
    lanes: u32
    time: u32
    op: u32
    cluster: u32
    warp: u32
    flags: u32


@final
@cclass
class Fenced:
    """What each lane knew and had done at its last fence, which a relaxed write then publishes."""

    known: LaneClocks
    done: LaneClocks

    def __init__(self) -> None:
        self.known, self.done = LaneClocks(), LaneClocks()

    @cfunc
    def reset(self) -> None:
        self.known.assign(ALL_LANES, NOTHING)
        self.done.assign(ALL_LANES, NOTHING)

    @cfunc
    def note(self, lanes: u32, known: LaneClocks, done: Clock) -> None:
        self.known.learn_each(lanes, known)
        self.done.assign(lanes, done)

    @cfunc
    def release(self, lanes: u32, to: Gathering) -> None:
        """Lanes that passed a fence together still publish only their own writes."""
        to.include(self.known.union(lanes))
        done = self.done.union(lanes)
        for at in range(done.count):
            entry = done.entries[at]
            to.add(
                entry.actor, entry.time, entry.lanes if entry.actor & CHANNEL == MET else entry.lanes & lanes
            )


@final
@cclass
class Knowledge:
    warp: u32
    cluster: u32
    present: u32
    now: u32
    #: When all live lanes last executed a collective operation. The reads before it have delivered their
    #: values.
    met: u32
    known: LaneClocks
    copies: Stream
    bulk: Stream
    products: Stream
    #: How many products its warpgroup has issued, and its own time at each of the last ones.
    product_count: u32
    product_times = array(u32, GROUPS)
    #: What is known once the last product is complete, and that of each committed group with its last
    #: product.
    last_product: Clock
    _committed_products: deque[tuple[int, Clock]]
    #: A bit for each block of the cluster that it knows to have started.
    started: u32
    #: A lane's last fence for its block, and its last for the whole device.
    fenced_near: Fenced
    fenced_far: Fenced
    #: What relaxed reads have found, which a fence then acquires.
    seen_near: LaneClocks
    seen_far: LaneClocks
    has_fenced: bint
    #: Whether some lane has acquired a flag since all last met.
    has_acquired: bint
    #: The time and the operation of its last arrivals on mbarriers, and of its last waits that passed.
    signals: deque[tuple[int, int]]
    _scratch: Gathering
    _searches: dict[Link, Search]

    def __init__(self, warp: u32, present: u32, scratch: Gathering, searches: dict[Link, Search]) -> None:
        self.warp = warp
        self.present = present
        self.products, self._committed_products = Stream(), deque()
        self.signals = deque(maxlen=MOST_SIGNALS)
        self._scratch = scratch
        self._searches = searches
        self.known, self.copies, self.bulk = LaneClocks(), Stream(), Stream()
        self.fenced_near, self.fenced_far = Fenced(), Fenced()
        self.seen_near, self.seen_far = LaneClocks(), LaneClocks()

    @cfunc
    def reset(self, cluster: u32) -> None:
        self.cluster, self.now, self.met = cluster, 1, 0
        self.known.assign(ALL_LANES, NOTHING)
        self.seen_near.assign(ALL_LANES, NOTHING)
        self.seen_far.assign(ALL_LANES, NOTHING)
        if self.has_fenced:
            self.fenced_near.reset()
            self.fenced_far.reset()
        self.has_fenced = self.has_acquired = False
        self.signals.clear()
        self.copies.reset()
        self.bulk.reset()
        self.products.reset()
        self._committed_products.clear()
        self.product_count, self.last_product, self.started = 0, NOTHING, bit(self.warp >> 5)

    @cfunc
    def learn_done(self, channel: u32) -> None:
        """All that the warp has issued in a channel is complete."""
        self._scratch.reset()
        self._scratch.add(self.actor(channel), self.tick(), ALL_LANES)
        self.known.learn(ALL_LANES, self._scratch.clock())

    @cfunc
    def commit_products(self, lanes: u32) -> None:
        self.products.commit(lanes, self.product_count)
        self._committed_products.append((self.product_count, self.last_product))

    @cfunc
    def wait_for_products(self, lanes: u32, op: ref[Op], op_number: u32) -> None:
        self.products.wait(lanes, self.product_count, op, op_number)
        done = self.products.times.done[first_lane(lanes)]
        while self._committed_products and self._committed_products[0][0] <= done:
            self.known.learn(ALL_LANES, self._committed_products.popleft()[1])

    @cfunc
    def narrowed(self, clock: Clock, rank: i32) -> Clock:
        self._scratch.reset()
        self._scratch.include_narrowly(clock, rank)
        return self._scratch.clock()

    @cfunc
    @exceptval(check=False)
    def actor(self, channel: u32) -> u32:
        return self.warp << CHANNEL_BITS | channel

    @cfunc
    @exceptval(check=False)
    def tick(self) -> u32:
        """The time of all that the warp has done. What it does next is later."""
        self.now += 1
        return self.now - 1

    @cfunc
    def release(self, lanes: u32, to: Gathering) -> None:
        """Pass on all that these lanes know and have done."""
        to.include(self.known.union(lanes))
        if self.met and lanes != self.present:
            to.add(self.actor(MET), self.met, ALL_LANES)
        self._release_own(lanes, to)

    @cfunc
    def _release_own(self, lanes: u32, to: Gathering) -> None:
        to.add(self.actor(PLAIN), self.tick(), lanes)
        if self.copies.is_used:
            self._release_times(COPIED, self.copies.times.done, lanes, to)
        if self.bulk.is_used:
            self._release_times(BULK_READ, self.bulk.times.read, lanes, to)
            self._release_times(BULK_WRITTEN, self.bulk.times.done, lanes, to)

    @cfunc
    def _release_times(self, channel: u32, times: pointer[u32], lanes: u32, to: Gathering) -> None:
        while lanes:
            time = times[first_lane(lanes)]
            alike = lanes & words_equal_to(times, time)
            lanes &= ~alike
            if time:
                to.add(self.actor(channel), time, alike)

    @cfunc
    def snapshot(self, lanes: u32) -> Clock:
        self._scratch.reset()
        self.release(lanes, self._scratch)
        return self._scratch.clock()

    @cfunc
    def converge(self, lanes: u32, alive: u32) -> None:
        if (
            self.has_acquired
        ):  # Cooperative groups have one lane take a flag, and tell the others by a shuffle.
            self.known.assign(lanes, self.known.union(lanes))
        if lanes == alive:
            self.met, self.has_acquired = self.tick(), False
            return
        self._scratch.reset()
        self._scratch.add(self.actor(MET), self.tick(), lanes)
        self.known.learn(lanes, self._scratch.clock())

    @cfunc
    def learn_progress(self, lanes: u32, clock: Clock) -> None:
        self._scratch.reset()
        self._scratch.include_progress(clock)
        self.known.learn(lanes, self._scratch.clock())

    @cfunc
    def fence(self, lanes: u32, flags: i64) -> None:
        if flags & Flag.ACQUIRE:
            self.has_acquired = True
            self.known.learn_each(lanes, self.seen_near)
            if flags & Flag.DEVICE_WIDE:
                self.known.learn_each(lanes, self.seen_far)
        if flags & Flag.RELEASE:
            self._scratch.reset()
            self._scratch.add(self.actor(MET), self.met, ALL_LANES)
            self._release_own(lanes, self._scratch)
            self.has_fenced = True
            self.fenced_near.note(lanes, self.known, self._scratch.clock())
            if flags & Flag.DEVICE_WIDE:
                self.fenced_far.note(lanes, self.known, self._scratch.clock())

    @cfunc
    def published(self, fenced: Fenced, lanes: u32) -> Clock:
        self._scratch.reset()
        fenced.release(lanes, self._scratch)
        return self._scratch.clock()

    @cfunc
    def fence_proxies(self, lanes: u32, space: i64) -> None:
        """All ordinary accesses that these lanes know of are ordered before later bulk copies."""
        clock = self.snapshot(lanes)
        self._scratch.reset()
        for at in range(clock.count):
            entry = clock.entries[at]
            if entry.actor & CHANNEL <= COPIED and space != Space.GLOBAL:
                self._scratch.add(entry.actor + SHARED_FENCE, entry.time, entry.lanes)
            if entry.actor & CHANNEL <= COPIED and space != Space.SHARED:
                self._scratch.add(entry.actor + GLOBAL_FENCE, entry.time, entry.lanes)
        if clock.remote is not None and space != Space.SHARED and not clock.remote.is_fenced:
            link = Link()
            link.older, link.is_fenced = clock.remote, True
            self._scratch.include(merged_clock(NOTHING, NULL, 0, link))
        self.known.learn(lanes, self._scratch.clock())

    @cfunc
    def unordered(self, old: ref[Stamp], lane: i64, fence: u32) -> u32:
        """Those lanes of an earlier access that this lane is not ordered after."""
        lanes, clock = old.lanes, self.known.of(lane)
        if old.cluster == self.cluster:
            if old.actor >> CHANNEL_BITS == self.warp and not fence:
                lanes &= ~self._own(old, lane)
            if lanes:
                lanes = clock.unordered(old.actor, lanes, old.time, fence)
        if lanes and clock.remote is not None:
            search = search_from(clock.remote, self._searches)
            return search.unordered(old.cluster, old.actor, lanes, old.time, fence)
        return lanes

    @cfunc
    @exceptval(check=False)
    def _own(self, old: ref[Stamp], lane: i64) -> u32:
        """The lanes of this warp whose access a lane knows of without any clock."""
        channel = old.actor & CHANNEL
        if channel == PLAIN or channel == MET:
            return ALL_LANES if channel == MET and old.time <= self.met else bit(lane)
        if channel == COPIED:
            reached = self.copies.times.done[lane]
        elif channel > BULK_WRITTEN:
            reached = 0
        else:
            reached = self.bulk.times.read[lane] if channel == BULK_READ else self.bulk.times.done[lane]
        return bit(lane) if old.time <= reached else 0
