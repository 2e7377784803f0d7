"""The copies of one kind that a warp's lanes have issued, and their groups."""

from cudabuiltins.emulator.core.bits import fill_words
from cudabuiltins.emulator.core.c import (
    address,
    array,
    bint,
    cclass,
    cfunc,
    final,
    i64,
    memset,
    ref,
    sizeof,
    struct,
    u32,
)
from cudabuiltins.emulator.operations import Flag, Op

#: How many of a thread's newest groups are remembered. The hardware counts no more.
GROUPS = 64


@struct
class LaneTimes:
    commits = array(u32, 32)
    #: The times up to which a lane's copies are complete, and up to which they have read their sources.
    done = array(u32, 32)
    read = array(u32, 32)
    #: Its last wait: the operation plus one, the time, and how many groups there were.
    wait = array(u32, 32)
    waited = array(u32, 32)
    waited_commits = array(u32, 32)
    #: The time at which it last handed its copies to an mbarrier, and that mbarrier's offset.
    handed = array(u32, 32)
    receiver = array(u32, 32)


@final
@cclass
class Stream:
    times: LaneTimes
    is_used: bint
    #: The time at which each group was closed, by group and then by lane.
    _ends = array(u32, GROUPS * 32)

    @cfunc
    def reset(self) -> None:
        if self.is_used:
            memset(address(self.times), 0, sizeof(LaneTimes))
        self.is_used = False

    @cfunc
    def commit(self, lanes: u32, now: u32) -> None:
        self.is_used = True
        for lane in range(32):
            if lanes >> lane & 1:
                self.times.commits[lane] += 1
                self._ends[32 * (self.times.commits[lane] & GROUPS - 1) + lane] = now

    @cfunc
    def wait(self, lanes: u32, now: u32, op: ref[Op], op_number: u32) -> None:
        """Only a thread's own committed groups count."""
        self.is_used = True
        allowed: u32 = op.size if 0 <= op.size < GROUPS else GROUPS - 1
        times: ref[LaneTimes] = address(self.times)
        fill_words(times.wait, op_number + 1, lanes)
        fill_words(times.waited, now, lanes)
        is_full = not op.flags & Flag.SOURCES_ONLY
        for lane in range(32):
            if not lanes >> lane & 1:
                continue
            commits = times.waited_commits[lane] = times.commits[lane]
            if commits > allowed:
                end = self._ends[32 * (commits - allowed & GROUPS - 1) + lane]
                times.read[lane] = max(times.read[lane], end)
                if is_full:
                    times.done[lane] = max(times.done[lane], end)

    @cfunc
    def hand_over(self, lanes: u32, now: u32, offset: u32) -> None:
        self.is_used = True
        fill_words(self.times.handed, now, lanes)
        fill_words(self.times.receiver, offset, lanes)

    @cfunc
    def group_of(self, lane: i64, time: u32) -> i64:
        """The number of the group that holds a copy, or 0 if that is not committed."""
        newest: i64 = self.times.commits[lane]
        for group in range(max(newest - GROUPS + 1, 1), newest + 1):
            if self._ends[32 * (group & GROUPS - 1) + lane] >= time:
                return group
        return 0
