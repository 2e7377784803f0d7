"""The listener that checks a block."""

from typing import Any

from cudabuiltins.emulator.checks.clocks import (
    BULK_READ,
    BULK_WRITTEN,
    CHANNEL_BITS,
    COPIED,
    MET,
    PHASES,
    PLAIN,
    Gathering,
    Link,
)
from cudabuiltins.emulator.checks.flags import Flags
from cudabuiltins.emulator.checks.history import History
from cudabuiltins.emulator.checks.knowledge import Knowledge, Stamp
from cudabuiltins.emulator.checks.lines import LINE_SHIFT, LINE_SIZE, Lines
from cudabuiltins.emulator.checks.phases import Phases
from cudabuiltins.emulator.checks.races import Races
from cudabuiltins.emulator.checks.searches import Search
from cudabuiltins.emulator.checks.shadow import COARSEST, HOLDS_MBARRIER, SETTLED, WRITTEN, Shadow, cell_in
from cudabuiltins.emulator.checks.stages import Stages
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
    RESERVED_SHARED,
    STORED,
    WRITES,
    Code,
    Flag,
    Misuse,
    Op,
    Space,
)


@cclass
class Checks(Listener):
    grid: Grid
    #: The block's number in its grid.
    number = declare(i64, visibility="readonly")
    warps: list[Knowledge]
    tallies: Tallies
    #: The last mbarrier at each offset, in the order of their actors.
    mbarriers: dict[int, Mbarrier]
    _uses_reserved: bint
    _history: History
    _races: Races
    _flags: Flags
    _stages: Stages | None
    #: One for each named barrier, and one for the threads that have exited.
    _meetings: list[Gathering]
    _exits: Gathering
    _searches: dict[Link, Search]

    def __init__(self, grid: Grid, history: History, uses_reserved: bint) -> None:
        self.grid, self._history, self.tallies = grid, history, Tallies()
        self._uses_reserved = uses_reserved
        self._races, self._flags = Races(grid, self.tallies, history.suspects), Flags(history)
        self._meetings = [Gathering() for _ in range(NAMED_BARRIERS)]
        self._exits = Gathering()
        self.mbarriers, self._searches, self.warps = {}, {}, []
        scratch = Gathering()
        for warp in range(grid.threads + 31 >> 5):
            present = cast(u32, low_bits(min(grid.threads - 32 * warp, 32)))
            self.warps.append(Knowledge(warp, present, scratch, self._searches))

    def report_to(self, judge: Any) -> None:
        self.tallies.judge = judge

    @cfunc
    def start(self, number: i64) -> None:
        self.number = number
        self._stages = self._history.stages if number == self._history.watched else None
        knowledge: Knowledge
        for knowledge in self.warps:
            knowledge.reset(number)
        gathering: Gathering
        for gathering in self._meetings:
            gathering.reset()
        self._exits.reset()
        self._races.reset()
        self._flags.reset()
        self.tallies.reset()
        self.mbarriers.clear()
        self._searches.clear()
        for offset in range(RESERVED_SHARED if self._uses_reserved else 0):  # The system has cleared it.
            cell_in(self._races.lines.shadow.page_at(offset, COARSEST), offset).state = WRITTEN | SETTLED

    @cfunc
    def stamp_of(self, access: Access, writes: bint) -> Stamp:
        op, knowledge = access.op, cast(Knowledge, self.warps[access.warp.number])
        flags: u32 = WRITES if writes else 0
        if op.flags & Flag.STRONG and (writes or op.code != Code.BULK_STORE):
            flags |= IS_STRONG
        channel: u32 = PLAIN if writes and not op.flags & Flag.WARP_WIDE else MET
        if op.code == Code.COPY:
            channel, flags = COPIED, flags | IS_COPY
        elif op.code == Code.BULK_STORE:
            channel, flags = BULK_WRITTEN if writes else BULK_READ, flags | IS_COPY
        number: u32 = cast(pointer[Op], op) - self.grid.ops
        stamp = Stamp(
            knowledge.actor(channel), access.lanes, knowledge.now, number, self.number, knowledge.warp, flags
        )
        if op.code == Code.BULK_LOAD and access.mbarrier is not None:
            phases = cast(Phases, access.mbarrier.watch)
            stamp.actor = phases.actor
            stamp.time = phases.time
            stamp.flags = flags | IS_COPY
        return stamp

    @cfunc
    def read(self, access: Access) -> None:
        knowledge = cast(Knowledge, self.warps[access.warp.number])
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
        self._check_alignment(access)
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
        knowledge = cast(Knowledge, self.warps[access.warp.number])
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
            self._check_alignment(access)
            if self._stages is not None:
                self._stages.write(access, stamp.flags & IS_COPY)
        if shadow is not None and self._history.finds_races:
            self._races.write(access, stamp, knowledge, shadow)

    @cfunc
    def update(self, access: Access, written: u32) -> None:
        knowledge = cast(Knowledge, self.warps[access.warp.number])
        self._check_read(access, self.stamp_of(access, False), knowledge)
        stamp = self.stamp_of(access, True)
        stamp.lanes = written
        self._check_write(access, stamp, knowledge)
        self._flags.release(access, written, knowledge)
        self._flags.acquire(access, knowledge)
        self._history.has_atomics |= access.region.space == Space.GLOBAL

    @cfunc
    def _check_alignment(self, access: Access) -> None:
        """The address is aligned. It may be so only by the luck of the layout."""
        if access.alignment <= self.grid.least_alignment:
            return
        is_copy = access.op.code == Code.COPY or access.op.flags & Flag.BULK
        is_in_one = access.high <= self.grid.variable_at(access.low).end
        for lane in range(1 if is_in_one else 32):
            variable = self.grid.variable_at(access.offsets[lane])
            if access.alignment > (variable.declared if is_copy else variable.assured):
                facts = (variable.start, access.alignment)
                self.misuse(Misuse.UNDER_ALIGNED, access.warp, access.op, access.lanes, facts)
                return

    @cfunc
    def commit(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.number])
        (knowledge.bulk if op.flags & Flag.BULK else knowledge.copies).commit(lanes, knowledge.tick())

    @cfunc
    def wait(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.number])
        stream = knowledge.bulk if op.flags & Flag.BULK else knowledge.copies
        if self._stages is not None:
            self._stages.waits[warp.number] += 1
        stream.wait(lanes, knowledge.tick(), op, cast(pointer[Op], op) - self.grid.ops)

    @cfunc
    def fence(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.number])
        if op.code == Code.PROXY_FENCE:
            knowledge.fence_proxies(lanes, op.space)
        else:
            knowledge.fence(lanes, op.flags)

    @cfunc
    def converge(self, warp: Warp, lanes: u32) -> None:
        cast(Knowledge, self.warps[warp.number]).converge(lanes, warp.alive)

    @cfunc
    def synchronise(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.number])
        exited = knowledge.present & ~warp.alive & warp.row(op.e)[first_lane(lanes)]
        knowledge.known.assign(lanes, knowledge.snapshot(lanes | exited))

    @cfunc
    def arrive_at(self, number: i64, warp: Warp) -> None:
        knowledge = cast(Knowledge, self.warps[warp.number])
        knowledge.release(knowledge.present, cast(Gathering, self._meetings[number]))

    @cfunc
    def dismiss(self, number: i64, op: ref[Op], waiting: u32, is_whole: bint) -> None:
        gathering = cast(Gathering, self._meetings[number])
        if is_whole:
            gathering.include(self._exits.clock())
        clock = gathering.clock()
        gathering.reset()
        knowledge: Knowledge
        for knowledge in self.warps:
            if waiting >> knowledge.warp & 1:
                knowledge.known.assign(ALL_LANES, clock)
        if is_whole:
            self._races.lines.settle(clock)
            self._races.barriers += 1

    @cfunc
    def exit(self, warp: Warp, lanes: u32) -> None:
        knowledge = cast(Knowledge, self.warps[warp.number])
        if lanes == warp.alive:
            knowledge.release(knowledge.present, self._exits)

    @cfunc
    def finish(self) -> None:
        """Report each copy instruction that nothing has waited for."""
        lines = self._races.lines
        lines.settle(self._exits.clock())
        for stamp in unsettled_copies(lines):
            fault = self.tallies.judge.in_flight(stamp)
            self.tallies.enter(0, fault).count(stamp["warp"], stamp["lanes"])

    @cfunc
    def make(self, access: Access, mbarrier: Mbarrier) -> None:
        earlier: Mbarrier | None = self.mbarriers.get(mbarrier.offset)
        if earlier is None:
            mbarrier.watch = Phases(len(self.mbarriers) << CHANNEL_BITS | PHASES, 1)
        else:
            mbarrier.watch = Phases(cast(Phases, earlier.watch).actor, cast(Phases, earlier.watch).time + 1)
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
        if not cell_in(lines.shadow.page_at(access.low, 3), access.low).state & SETTLED:
            self._races.read(access, stamp, self.warps[access.warp.number], lines.shadow, False)
        lines.remember(stamp, access.low, 8)

    @cfunc
    def arrive_on(self, access: Access, mbarrier: Mbarrier, count: i64) -> None:
        phases = cast(Phases, mbarrier.watch)
        knowledge = cast(Knowledge, self.warps[access.warp.number])
        if count and mbarrier.phase and not phases.follows_a_wait(knowledge, access.lanes):
            self.refuse(Misuse.EXTRA_ARRIVAL, access.warp, access.op, access.lanes, (mbarrier,))
        if access.op.code == Code.MBARRIER_ARRIVE_AFTER_COPIES:
            knowledge.copies.hand_over(access.lanes, knowledge.now, mbarrier.offset)
        self._note_signal(access)
        phases.arrive(knowledge, access.op, access.lanes)

    @cfunc
    def deliver(self, access: Access, mbarrier: Mbarrier, size: i64) -> None:
        phases = cast(Phases, mbarrier.watch)
        knowledge = cast(Knowledge, self.warps[access.warp.number])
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
            self._stages.waits[access.warp.number] += 1
        self._note_signal(access)
        phases.observe(self.warps[access.warp.number], access.op, access.lanes, mbarrier.phase)

    @cfunc
    def _note_signal(self, access: Access) -> None:
        knowledge = cast(Knowledge, self.warps[access.warp.number])
        knowledge.tick()
        knowledge.signals.append((knowledge.now, cast(pointer[Op], access.op) - self.grid.ops))

    @cfunc
    def misuse(self, kind: i32, warp: Warp, op: ref[Op], lanes: u32, facts: tuple[Any, ...]) -> None:
        self.tallies.misuse(kind, warp.number, op, lanes, facts)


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
