"""The listener that checks a cluster."""

from typing import Any

from cudabuiltins.emulator.checks.accumulators import Accumulators
from cudabuiltins.emulator.checks.clocks import (
    CHANNEL_BITS,
    MET,
    MULTIPLIED,
    PHASES,
    TENSOR_LOADED,
    TENSOR_STORED,
    Gathering,
    Link,
)
from cudabuiltins.emulator.checks.flags import Flags
from cudabuiltins.emulator.checks.history import History
from cudabuiltins.emulator.checks.knowledge import Knowledge, Stamp
from cudabuiltins.emulator.checks.lines import LINE_SHIFT, LINE_SIZE, Lines
from cudabuiltins.emulator.checks.maps import Maps
from cudabuiltins.emulator.checks.peers import Peers
from cudabuiltins.emulator.checks.phases import Phases
from cudabuiltins.emulator.checks.races import Races
from cudabuiltins.emulator.checks.searches import Search
from cudabuiltins.emulator.checks.shadow import COARSEST, HOLDS_MBARRIER, SETTLED, WRITTEN, Shadow, cell_in
from cudabuiltins.emulator.checks.stages import Stages
from cudabuiltins.emulator.checks.stamping import stamp_for
from cudabuiltins.emulator.checks.streams import GROUPS
from cudabuiltins.emulator.checks.tallies import Tallies
from cudabuiltins.emulator.core.bits import ALL_LANES, low_bits
from cudabuiltins.emulator.core.c import (
    bint,
    cast,
    cclass,
    cfunc,
    declare,
    first_lane,
    i32,
    i64,
    pointer,
    ref,
    u32,
)
from cudabuiltins.emulator.core.events import Listener
from cudabuiltins.emulator.core.state import NAMED_BARRIERS, Access, Grid, Mbarrier, Warp
from cudabuiltins.emulator.operations import (
    COPIED_FROM,
    COPIED_TO,
    IS_COPY,
    IS_STRONG,
    LOADED,
    PART_SHIFT,
    PART_SIZE,
    RESERVED_SHARED,
    STORED,
    TENSOR_START,
    Code,
    Flag,
    Misuse,
    Op,
    Space,
)


@cclass
class Checks(Listener):
    grid: Grid
    #: The cluster's number in its grid.
    number = declare(i64, visibility="readonly")
    #: By their indices, with None in the gaps between blocks.
    warps: list[Any]
    _present: list[Knowledge]
    _accumulators: list[Any]
    tallies: Tallies
    #: The last mbarrier at each offset, in the order of their actors.
    mbarriers: dict[int, Mbarrier]
    _uses_reserved: bint
    _history: History
    _races: Races
    _flags: Flags
    _stages: Stages | None
    #: One for each named barrier of each block.
    _meetings: list[Gathering]
    _peers: Peers
    _maps: Maps
    _scratch: Gathering
    _searches: dict[Link, Search]

    def __init__(self, grid: Grid, history: History, uses_reserved: bint) -> None:
        self.grid, self._history, self.tallies = grid, history, Tallies()
        self._uses_reserved = uses_reserved
        self._races, self._flags = Races(grid, self.tallies, history.suspects), Flags(history)
        self._meetings = [Gathering() for _ in range(NAMED_BARRIERS * grid.blocks)]
        self._peers, self._maps, self._scratch = Peers(grid, self.tallies), Maps(), Gathering()
        self.mbarriers, self._searches, self._present = {}, {}, []
        gaps: list[Any] = [None] * (32 * grid.blocks)
        self.warps, self._accumulators = gaps, gaps.copy()
        for rank in range(grid.blocks):
            for number in range(grid.threads + 31 >> 5):
                present, index = cast(u32, low_bits(min(grid.threads - 32 * number, 32))), 32 * rank + number
                self.warps[index] = Knowledge(index, present, self._scratch, self._searches)
                self._present.append(self.warps[index])
                if grid.has_products:
                    self._accumulators[index] = Accumulators(grid, self.tallies, self.warps[index])

    def report_to(self, judge: Any) -> None:
        self.tallies.judge = judge

    @cfunc
    def start(self, number: i64) -> None:
        self.number = number
        self._stages = self._history.stages if number == self._history.watched else None
        knowledge: Knowledge
        for knowledge in self._present:
            knowledge.reset(number)
            if self.grid.has_products:
                cast(Accumulators, self._accumulators[knowledge.warp]).reset()
        gathering: Gathering
        for gathering in self._meetings:
            gathering.reset()
        self._peers.reset()
        self._maps.reset()
        self._races.reset()
        self._flags.reset()
        self.tallies.reset()
        self.mbarriers.clear()
        self._searches.clear()
        if self._uses_reserved:
            self._clear_reserved()

    @cfunc
    def _clear_reserved(self) -> None:
        """The system has written it."""
        for rank in range(self.grid.blocks):
            for offset in range(rank << PART_SHIFT, (rank << PART_SHIFT) + RESERVED_SHARED):
                cell_in(self._races.lines.shadow.page_at(offset, COARSEST), offset).state = WRITTEN | SETTLED

    @cfunc
    def stamp_of(self, access: Access, writes: bint) -> Stamp:
        return stamp_for(self.grid, access, self.warps[access.warp.index], writes)

    @cfunc
    def read(self, access: Access) -> None:
        knowledge = cast(Knowledge, self.warps[access.warp.index])
        stamp = self.stamp_of(access, False)
        self._check_read(access, stamp, knowledge)
        if stamp.flags & IS_STRONG:
            self._flags.acquire(access, knowledge)

    @cfunc
    def _check_read(self, access: Access, stamp: Stamp, knowledge: Knowledge) -> None:
        is_copy, lines = stamp.flags & IS_COPY, self._races.lines
        if access.region.space == Space.GLOBAL:
            footprint = self._history.footprint_of(access.region)
            footprint.note(access, COPIED_FROM if is_copy else LOADED)
            if footprint.shadow is not None:
                self._races.read(access, stamp, knowledge, footprint.shadow, True)
            return
        if not self._history.finds_races:
            return
        self._check_place(access, stamp, knowledge)
        if is_copy or not lines.are_settled(access):
            self._races.read(access, stamp, knowledge, lines.shadow, is_copy)
        if not is_copy:
            lines.log(access, stamp)
        if self._stages is not None:
            self._stages.read(access)
        if self._history.suspects is not None:
            self._races.doubt_suspects(access, self.number)

    @cfunc
    def write(self, access: Access) -> None:
        knowledge = cast(Knowledge, self.warps[access.warp.index])
        stamp = self.stamp_of(access, True)
        self._check_write(access, stamp, knowledge)
        if not stamp.flags & IS_COPY:
            self._flags.end_sequences(access)
        if stamp.flags & (IS_STRONG | IS_COPY) == IS_STRONG:
            self._flags.release(access, access.lanes, knowledge)

    @cfunc
    def _check_write(self, access: Access, stamp: Stamp, knowledge: Knowledge) -> None:
        shadow: Shadow | None = self._races.lines.shadow
        if access.region.space == Space.GLOBAL:
            footprint = self._history.footprint_of(access.region)
            footprint.note(access, COPIED_TO if stamp.flags & IS_COPY else STORED)
            shadow = footprint.shadow
        else:
            self._check_place(access, stamp, knowledge)
            if self._stages is not None:
                self._stages.write(access, stamp.flags & IS_COPY)
        if shadow is not None and self._history.finds_races:
            self._races.write(access, stamp, knowledge, shadow)

    @cfunc
    def update(self, access: Access, written: u32) -> None:
        knowledge = cast(Knowledge, self.warps[access.warp.index])
        self._check_read(access, self.stamp_of(access, False), knowledge)
        stamp = self.stamp_of(access, True)
        stamp.lanes = written
        self._check_write(access, stamp, knowledge)
        self._flags.release(access, written, knowledge)
        self._flags.acquire(access, knowledge)
        self._history.has_atomics |= access.region.space == Space.GLOBAL

    @cfunc
    def read_tile(self, access: Access, is_kept_elsewhere: bint) -> None:
        if self._history.finds_races:
            knowledge, stamp = self._maker_of_tile(access), self.stamp_of(access, False)
            self._races.read_tile(access, stamp, knowledge, not is_kept_elsewhere)
            if self._stages is not None and not access.low & TENSOR_START:
                self._stages.read(access)

    @cfunc
    def write_tile(self, access: Access) -> None:
        if self._history.finds_races:
            self._races.write_tile(access, self.stamp_of(access, True), self._maker_of_tile(access))

    @cfunc
    def _maker_of_tile(self, access: Access) -> Knowledge:
        """A warp that makes an access as one knows what any of its lanes does."""
        knowledge = cast(Knowledge, self.warps[access.warp.index])
        if access.op.flags & Flag.WARP_WIDE:
            knowledge.known.assign(ALL_LANES, knowledge.known.union(ALL_LANES))
        elif self.grid.blocks > 1:
            self._peers.visit(access, self.stamp_of(access, False), knowledge)
        return knowledge

    @cfunc
    def step(self, warp: Warp, op: ref[Op]) -> None:
        cast(Accumulators, self._accumulators[warp.index]).step(warp, op)

    @cfunc
    def multiply(self, first: Warp) -> None:
        """One warp's wait covers its warpgroup: the product, and what each had read before it."""
        knowledge: Knowledge
        self._scratch.reset()
        for knowledge in self.warps[first.index : first.index + 4]:
            knowledge.product_count += 1
            knowledge.product_times[knowledge.product_count & GROUPS - 1] = knowledge.now
            self._scratch.add(knowledge.actor(MET), knowledge.tick(), ALL_LANES)
        self._scratch.add(first.index << CHANNEL_BITS | MULTIPLIED, knowledge.product_count, ALL_LANES)
        for knowledge in self.warps[first.index : first.index + 4]:
            knowledge.last_product = self._scratch.clock()

    @cfunc
    def use_map(self, access: Access) -> None:
        self._history.footprint_of(access.region).note(access, LOADED)
        self._maps.use(access, self.warps[access.warp.index], self.tallies)

    @cfunc
    def _check_place(self, access: Access, stamp: Stamp, knowledge: Knowledge) -> None:
        self._check_alignment(access)
        if self.grid.blocks > 1 and self._history.finds_races:
            self._peers.visit(access, stamp, knowledge)

    @cfunc
    def _check_alignment(self, access: Access) -> None:
        """The address is aligned. It may be so only by the luck of the layout."""
        if access.alignment <= self.grid.least_alignment:
            return
        is_copy = access.op.code == Code.COPY or access.op.flags & Flag.BULK
        is_in_one = (
            access.high <= (access.low & -PART_SIZE) + self.grid.variable_at(access.low & PART_SIZE - 1).end
        )
        for lane in range(1 if is_in_one else 32):
            variable = self.grid.variable_at(access.offsets[lane] & PART_SIZE - 1)
            if access.alignment > (variable.declared if is_copy else variable.assured):
                facts = (variable.start, access.alignment)
                self.misuse(Misuse.UNDER_ALIGNED, access.warp, access.op, access.lanes, facts)
                return

    @cfunc
    def commit(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.index])
        if op.flags & Flag.PRODUCTS:
            knowledge.commit_products(lanes)
        else:
            (knowledge.bulk if op.flags & Flag.BULK else knowledge.copies).commit(lanes, knowledge.tick())

    @cfunc
    def wait(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.index])
        if op.flags & Flag.PRODUCTS:
            knowledge.wait_for_products(lanes, op, cast(pointer[Op], op) - self.grid.ops)
            return
        stream = knowledge.bulk if op.flags & Flag.BULK else knowledge.copies
        if self._stages is not None:
            self._stages.note_wait(warp.index)
        stream.wait(lanes, knowledge.tick(), op, cast(pointer[Op], op) - self.grid.ops)

    @cfunc
    def fence(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.index])
        if op.code == Code.PROXY_FENCE:
            knowledge.fence_proxies(lanes, op.space)
        elif op.code == Code.FENCE:
            knowledge.fence(lanes, op.flags)
        elif op.code == Code.MAP_FENCE:
            self._maps.release()
        elif op.code == Code.TENSOR_WAIT:
            knowledge.learn_done(TENSOR_STORED if op.flags & Flag.RELEASE else TENSOR_LOADED)

    @cfunc
    def converge(self, warp: Warp, lanes: u32) -> None:
        cast(Knowledge, self.warps[warp.index]).converge(lanes, warp.alive)

    @cfunc
    def synchronise(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.index])
        exited = knowledge.present & ~warp.alive & warp.row(op.e)[first_lane(lanes)]
        knowledge.known.assign(lanes, knowledge.snapshot(lanes | exited))

    @cfunc
    def arrive_at(self, number: i64, warp: Warp) -> None:
        knowledge = cast(Knowledge, self.warps[warp.index])
        knowledge.release(knowledge.present, self._meetings[NAMED_BARRIERS * warp.block.rank + number])

    @cfunc
    def dismiss(self, rank: i64, number: i64, op: ref[Op], waiting: u32, is_whole: bint) -> None:
        gathering = cast(Gathering, self._meetings[NAMED_BARRIERS * rank + number])
        if is_whole:
            gathering.include(cast(Gathering, self._peers.exits[rank]).clock())
        clock = gathering.clock()
        gathering.reset()
        while waiting:
            cast(Knowledge, self.warps[32 * rank + first_lane(waiting)]).known.assign(ALL_LANES, clock)
            waiting &= waiting - 1
        if is_whole and self.grid.blocks == 1:
            self._races.lines.settle(clock, False)
        self._races.barriers += is_whole

    @cfunc
    def arrive_in_cluster(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        self._peers.arrive(self.warps[warp.index], op, lanes)

    @cfunc
    def dismiss_cluster(self) -> None:
        self._peers.dismiss()

    @cfunc
    def wait_in_cluster(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        self._peers.wait(self.warps[warp.index], lanes)

    @cfunc
    def exit(self, warp: Warp, lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.index])
        if lanes == warp.alive:
            knowledge.release(knowledge.present, self._peers.exits[warp.block.rank])

    @cfunc
    def finish(self, rank: i64, is_last: bint) -> None:
        """Report each copy instruction that nothing has waited for."""
        self._peers.finish(rank)
        if not is_last:
            return
        lines = self._races.lines
        lines.settle(self._peers.all_exits(), True)
        for stamp in unsettled_copies(lines):
            fault = self.tallies.judge.in_flight(stamp)
            self.tallies.enter(0, fault).count(stamp["warp"], stamp["lanes"])

    @cfunc
    def make(self, access: Access, mbarrier: Mbarrier) -> None:
        earlier: Mbarrier | None = self.mbarriers.get(mbarrier.offset)
        rank = mbarrier.offset >> PART_SHIFT
        if earlier is None:
            mbarrier.watch = Phases(len(self.mbarriers) << CHANNEL_BITS | PHASES, 1, rank)
        else:
            mbarrier.watch = Phases(
                cast(Phases, earlier.watch).actor, cast(Phases, earlier.watch).time + 1, rank
            )
        self.mbarriers[mbarrier.offset] = self._races.mbarriers[mbarrier.offset] = mbarrier
        for offset in range(mbarrier.offset, mbarrier.offset + 8):
            cell_in(self._races.lines.shadow.page_at(offset, 3), offset).state |= HOLDS_MBARRIER

    @cfunc
    def use(self, access: Access, mbarrier: Mbarrier) -> None:
        replacement = cast(Phases, mbarrier.watch).replaced_by
        if replacement:
            self.refuse(
                Misuse.MBARRIER_LOST,
                access.warp,
                replacement,
                access.lanes,
                (mbarrier, access.op.instruction),
            )
        if not self._history.finds_races:
            return
        stamp, lines = self.stamp_of(access, False), self._races.lines
        stamp.flags |= IS_STRONG
        if self.grid.blocks > 1:
            self._peers.visit(access, stamp, self.warps[access.warp.index])
        if not cell_in(lines.shadow.page_at(access.low, 3), access.low).state & SETTLED:
            self._races.read(access, stamp, self.warps[access.warp.index], lines.shadow, False)
        lines.remember(stamp, access.low, 8)

    @cfunc
    def arrive_on(self, access: Access, mbarrier: Mbarrier, count: i64) -> None:
        phases = cast(Phases, mbarrier.watch)
        knowledge = cast(Knowledge, self.warps[access.warp.index])
        if count and mbarrier.phase and not phases.follows_a_wait(knowledge, access.lanes):
            self.refuse(Misuse.EXTRA_ARRIVAL, access.warp, access.op, access.lanes, (mbarrier,))
        if access.op.code == Code.MBARRIER_ARRIVE_AFTER_COPIES:
            stream = knowledge.products if access.op.flags & Flag.PRODUCTS else knowledge.copies
            stream.hand_over(access.lanes, knowledge.now, mbarrier.offset)
        self._note_signal(access)
        phases.arrive(knowledge, access.op, access.lanes)

    @cfunc
    def deliver(self, access: Access, mbarrier: Mbarrier, size: i64) -> None:
        phases = cast(Phases, mbarrier.watch)
        knowledge = cast(Knowledge, self.warps[access.warp.index])
        if mbarrier.phase and not phases.follows_a_wait(knowledge, access.lanes):
            self.refuse(Misuse.EXTRA_BYTES, access.warp, access.op, access.lanes, (mbarrier, size))
        phases.note_progress(knowledge, access.lanes)

    @cfunc
    def complete(self, access: Access, mbarrier: Mbarrier) -> None:
        cast(Phases, mbarrier.watch).complete(mbarrier, access.op, self.tallies)

    @cfunc
    def observe(self, access: Access, mbarrier: Mbarrier) -> None:
        phases = cast(Phases, mbarrier.watch)
        if self._stages is not None:
            self._stages.note_wait(access.warp.index)
        self._note_signal(access)
        phases.observe(self.warps[access.warp.index], access.op, access.lanes, mbarrier.phase)

    @cfunc
    def _note_signal(self, access: Access) -> None:
        knowledge = cast(Knowledge, self.warps[access.warp.index])
        knowledge.tick()
        knowledge.signals.append((knowledge.now, cast(pointer[Op], access.op) - self.grid.ops))

    @cfunc
    def misuse(self, kind: i32, warp: Warp, op: ref[Op], lanes: u32, facts: tuple[Any, ...]) -> None:
        self.tallies.misuse(kind, warp.index, op, lanes, facts)


@cfunc
def unsettled_copies(lines: Lines) -> list[Any]:
    """One stamp for each operation whose copies are left in the listed lines."""
    found: dict[int, Any] = {}
    for at in range(lines.listed_count):
        start: i64 = lines.listed[at] << LINE_SHIFT
        page = lines.shadow.page_at(start, COARSEST)
        for part in range(LINE_SIZE >> page.shift):
            cell = cell_in(page, start + (part << page.shift))
            if cell.state & (WRITTEN | SETTLED) == WRITTEN and cell.write.op not in found:
                found[cell.write.op] = cell.write
            node = cell.others
            while node:
                if lines.shadow.nodes[node].stamp.op not in found:
                    found[lines.shadow.nodes[node].stamp.op] = lines.shadow.nodes[node].stamp
                node = lines.shadow.nodes[node].next
    return list(found.values())
