"""Answers what plain Python asks of a cluster's checks, to name a cause or to draw a timeline."""

from typing import Any

from cudabuiltins.emulator.checks.clocks import (
    BULK_READ,
    CHANNEL,
    CHANNEL_BITS,
    COPIED,
    COPIED_NEARBY,
    MET,
    MULTIPLIED,
    PHASES,
    PLAIN,
)
from cudabuiltins.emulator.checks.knowledge import Knowledge, Stamp
from cudabuiltins.emulator.checks.listening import Checks
from cudabuiltins.emulator.checks.phases import Phases
from cudabuiltins.emulator.checks.streams import GROUPS, Stream
from cudabuiltins.emulator.checks.tallies import Tally
from cudabuiltins.emulator.core.c import address, cast, cclass, cfunc, count_ones, final, first_lane, i32
from cudabuiltins.emulator.core.state import Mbarrier


@final
@cclass
class Inquiry:
    _checks: Checks

    def __init__(self, checks: Checks) -> None:
        self._checks = checks

    def knows(self, thread: i32, access: Stamp) -> bool:
        knowledge: Knowledge = self._checks.warps[thread >> 5]
        return not knowledge.unordered(address(access), thread & 31, 0)

    def count_knowing(self, access: Stamp, rank: i32 = -1) -> int:
        """How many threads of one block, or else of the cluster, are ordered after an access."""
        count = 0
        knowledge: Knowledge
        for knowledge in self._checks.warps:
            if knowledge is not None and (rank < 0 or knowledge.warp >> 5 == rank):
                for lane in range(count_ones(knowledge.present)):
                    count += not knowledge.unordered(address(access), lane, 0)
        return count

    def knows_narrowly(self, thread: i32, write: Stamp) -> bool:
        """Whether a thread would be ordered after another block's write, if the scopes had reached."""
        channel = write.actor & CHANNEL
        write.actor += (
            MET if channel == PLAIN else COPIED_NEARBY if channel == COPIED else channel
        ) - channel
        return self.knows(thread, write)

    def as_issued(self, product: Stamp) -> Stamp:
        """A warpgroup's product, with the time that its first warp had."""
        product.time = cast(Knowledge, self._checks.warps[product.warp]).product_times[
            product.time & GROUPS - 1
        ]
        return product

    def signal_before(self, access: Stamp) -> tuple[int, int] | None:
        """The time and the operation of its warp's last arrival or wait on an mbarrier before an access."""
        last = None
        for signal in cast(Knowledge, self._checks.warps[access.warp]).signals:
            if signal[0] <= access.time:
                last = signal
        return last

    def has_seen(self, thread: i32, warp: i32, time: i32) -> bool:
        """Whether a thread knows that a warp has got as far as a time."""
        knowledge: Knowledge = self._checks.warps[thread >> 5]
        return bool(knowledge.known.of(thread & 31).has_seen(warp, time))

    def knows_issue(self, thread: i32, copy: Stamp) -> bool:
        """Whether a thread is ordered after the instruction that issued a copy."""
        copy.actor = copy.warp << CHANNEL_BITS | PLAIN
        return self.knows(thread, copy)

    def knows_reading(self, thread: i32, store: Stamp) -> bool:
        """Whether a thread knows that a bulk store has read its source."""
        store.actor = store.warp << CHANNEL_BITS | BULK_READ
        return self.knows(thread, store)

    def last_wait(self, copy: Stamp) -> tuple[int, int] | None:
        """The operation of its thread's last wait since a copy, and how many groups there were then."""
        times, lane = address(self._stream_of(copy).times), first_lane(copy.lanes)
        return (times.wait[lane] - 1, times.waited_commits[lane]) if times.waited[lane] >= copy.time else None

    def group_of(self, copy: Stamp) -> int:
        """The number of a copy's group, from 1, or 0 if it is not committed."""
        return self._stream_of(copy).group_of(first_lane(copy.lanes), copy.time)

    def commits_of(self, copy: Stamp) -> int:
        """How many groups its thread has committed by now."""
        return self._stream_of(copy).times.commits[first_lane(copy.lanes)]

    @cfunc
    def _stream_of(self, copy: Stamp) -> Stream:
        knowledge: Knowledge = self._checks.warps[copy.warp]
        if copy.actor & CHANNEL >= MULTIPLIED:
            return knowledge.products
        return knowledge.copies if copy.actor & CHANNEL == COPIED else knowledge.bulk

    def mbarrier_of(self, copy: Stamp) -> Mbarrier | None:
        """The mbarrier that completes a copy, if one does."""
        if copy.actor & CHANNEL == PHASES:
            return self.mbarriers()[copy.actor >> CHANNEL_BITS]
        times, lane = address(self._stream_of(copy).times), first_lane(copy.lanes)
        return self._checks.mbarriers.get(times.receiver[lane]) if times.handed[lane] >= copy.time else None

    def mbarriers(self) -> list[Mbarrier]:
        return list(self._checks.mbarriers.values())

    def phases_seen(self, mbarrier: Mbarrier, thread: i32) -> int:
        return cast(Phases, mbarrier.watch).seen[thread & 1023]

    def stale_wait(self, mbarrier: Mbarrier, thread: i32) -> int | None:
        """The instruction of a thread's last wait, if that saw no new phase."""
        stale = cast(Phases, mbarrier.watch).stale[thread & 1023]
        return stale - 1 if stale else None

    def faults_of(self, thread: i32, since: i32 = 0) -> list[Any]:
        """It gives none unless the cluster has met more than `since`."""
        found: list[Any] = []
        tally: Tally
        if len(self._checks.tallies.by_fault) <= since:
            return found
        for tally in self._checks.tallies.by_fault.values():
            if tally.threads[thread >> 5] >> (thread & 31) & 1:
                found.append(tally.fault)
        return found
