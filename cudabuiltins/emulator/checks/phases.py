"""What the phases of an mbarrier order, and who has waited for them."""

from cudabuiltins.emulator.checks.clocks import COPIED, EXECUTED, MULTIPLIED, NOTHING, Clock, Gathering
from cudabuiltins.emulator.checks.knowledge import Knowledge
from cudabuiltins.emulator.checks.tallies import Tallies
from cudabuiltins.emulator.core.bits import ALL_LANES, bit, fill_words, words_equal_to
from cudabuiltins.emulator.core.c import address, array, bint, cclass, cfunc, final, ref, u32
from cudabuiltins.emulator.core.state import Mbarrier
from cudabuiltins.emulator.operations import Code, Flag, Misuse, Op


@final
@cclass
class Phases:
    actor: u32
    #: The time that its actor has once the current phase is complete. It goes on from an earlier mbarrier's.
    time: u32
    gathering: Gathering
    released: Clock
    #: What other blocks have released at the cluster's scope, which only a wait of that scope acquires.
    _far_gathering: Gathering | None
    _far_released: Clock
    #: That of its block.
    rank: u32
    #: The operation that wrote over it.
    replaced_by: ref[Op]
    #: The warps that have seen the last phase complete, and the first wait of each: its time, lanes and
    #: operation.
    _observers: u32
    _wait_times = array(u32, 32)
    _wait_lanes = array(u32, 32)
    _waits = array(ref[Op], 32)
    #: For each thread, how many phases its waits have seen, and plus one a wait that saw no new phase.
    seen = array(u32, 1024)
    stale = array(u32, 1024)

    def __init__(self, actor: u32, time: u32, rank: u32) -> None:
        self.actor, self.time, self.rank, self._far_released = actor, time, rank, NOTHING
        self.gathering, self.released = Gathering(), NOTHING

    @cfunc
    def follows_a_wait(self, knowledge: Knowledge, lanes: u32) -> bint:
        """Whether these lanes know that the last phase is complete. They must, to act on the next."""
        if knowledge.warp >> 5 == self.rank and self._observers >> (knowledge.warp & 31) & 1:
            return True
        clock = knowledge.known.union(lanes)
        for warp in range(32):
            if self._observers >> warp & 1 and clock.has_seen(32 * self.rank + warp, self._wait_times[warp]):
                return True
        return False

    @cfunc
    def arrive(self, knowledge: Knowledge, op: ref[Op], lanes: u32) -> None:
        if op.flags & Flag.PRODUCTS:  # The products are done only after all that they were ordered after.
            self.gathering.include_narrowly(knowledge.snapshot(lanes), -1)
            self.gathering.add(knowledge.actor(MULTIPLIED), knowledge.tick(), lanes)
        elif op.code == Code.MBARRIER_ARRIVE_AFTER_COPIES:
            self.gathering.add(knowledge.actor(COPIED), knowledge.now, lanes)
        elif knowledge.warp >> 5 != self.rank:
            self._arrive_from_peer(knowledge, op, lanes)
        elif op.flags & Flag.RELEASE:
            knowledge.release(lanes, self.gathering)
        else:
            knowledge.fenced_near.release(lanes, self.gathering)
        if not op.flags & (Flag.RELEASE | Flag.PRODUCTS):
            self.note_progress(knowledge, lanes)

    @cfunc
    def _arrive_from_peer(self, knowledge: Knowledge, op: ref[Op], lanes: u32) -> None:
        is_release = op.flags & Flag.RELEASE
        clock = knowledge.snapshot(lanes) if is_release else knowledge.published(knowledge.fenced_near, lanes)
        self.gathering.include_narrowly(clock, self.rank)
        if op.flags & Flag.CLUSTER_WIDE:
            if self._far_gathering is None:
                self._far_gathering = Gathering()
            self._far_gathering.include(clock)

    @cfunc
    def note_progress(self, knowledge: Knowledge, lanes: u32) -> None:
        """The phase completes only after these lanes have got this far."""
        self.gathering.include_progress(knowledge.known.union(lanes))
        self.gathering.add(knowledge.actor(EXECUTED), knowledge.tick(), ALL_LANES)

    @cfunc
    def complete(self, mbarrier: Mbarrier, op: ref[Op], tallies: Tallies) -> None:
        self.gathering.add(self.actor, self.time, ALL_LANES)
        self.released = self.gathering.clock()
        if self._far_gathering is not None:
            self._far_released = self._far_gathering.clock()
        self.time += 1
        for warp in range(32):
            if self._observers >> warp & 1 and not self.released.has_seen(
                32 * self.rank + warp, self._wait_times[warp]
            ):
                facts = (mbarrier, op.instruction)
                tallies.misuse(
                    Misuse.LAGGING_WAITER,
                    32 * self.rank + warp,
                    self._waits[warp],
                    self._wait_lanes[warp],
                    facts,
                )
        self._observers = 0

    @cfunc
    def observe(self, knowledge: Knowledge, op: ref[Op], lanes: u32, phase: u32) -> None:
        warp, learner = (
            knowledge.warp & 31,
            knowledge.known if op.flags & Flag.ACQUIRE else knowledge.seen_near,
        )
        learner.learn(lanes, self.released)
        if op.flags & Flag.CLUSTER_WIDE:
            learner.learn(lanes, self._far_released)
        if not op.flags & Flag.ACQUIRE:
            knowledge.learn_progress(lanes, self.released)
        if not self._observers >> warp & 1:
            self._observers |= bit(warp)
            self._wait_times[warp] = knowledge.now
            self._wait_lanes[warp] = lanes
            self._waits[warp] = op
        seen, stale = address(self.seen[32 * warp]), address(self.stale[32 * warp])
        repeating = lanes & words_equal_to(seen, phase)
        fill_words(stale, 0, lanes)
        fill_words(stale, op.instruction + 1, repeating)
        fill_words(seen, phase, lanes)
