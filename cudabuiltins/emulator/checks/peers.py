"""The blocks of a cluster: their barrier, and whether each is alive while another accesses it."""

from typing import Any

from cudabuiltins.emulator.checks.clocks import (
    NOTHING,
    Clock,
    Gathering,
    joined,
)
from cudabuiltins.emulator.checks.knowledge import Knowledge, Stamp
from cudabuiltins.emulator.checks.tallies import Tallies
from cudabuiltins.emulator.core.bits import (
    bit,
)
from cudabuiltins.emulator.core.c import (
    address,
    cast,
    cclass,
    cfunc,
    final,
    first_lane,
    i64,
    ref,
    u32,
)
from cudabuiltins.emulator.core.state import Access, Grid
from cudabuiltins.emulator.operations import (
    IS_COPY,
    PART_SHIFT,
    WRITES,
    Flag,
    Misuse,
    Op,
)
from cudabuiltins.emulator.stops import Halt


@final
@cclass
class Peers:
    _grid: Grid
    _tallies: Tallies
    #: What the threads of each block knew when they exited, and a bit for each block that has.
    exits: list[Gathering]
    _exited: u32
    #: For each block, the last access to it of each actor of another.
    _visits: list[dict[int, Any]]
    _arrivals: Gathering
    _released: Clock

    def __init__(self, grid: Grid, tallies: Tallies) -> None:
        self._grid, self._tallies, self._arrivals = grid, tallies, Gathering()
        self.exits = [Gathering() for _ in range(grid.blocks)]
        self._visits = [{} for _ in range(grid.blocks)]

    @cfunc
    def reset(self) -> None:
        self._exited = 0
        self._arrivals.reset()
        for rank in range(self._grid.blocks):
            cast(Gathering, self.exits[rank]).reset()
            self._visits[rank].clear()

    @cfunc
    def all_exits(self) -> Clock:
        clock = NOTHING
        for rank in range(self._grid.blocks):
            clock = joined(clock, cast(Gathering, self.exits[rank]).clock())
        return clock

    @cfunc
    def arrive(self, knowledge: Knowledge, op: ref[Op], lanes: u32) -> None:
        if op.flags & Flag.RELEASE:
            knowledge.release(lanes, self._arrivals)
            return
        self._arrivals.include_narrowly(knowledge.snapshot(lanes), -1)
        knowledge.fenced_near.release(lanes, self._arrivals)

    @cfunc
    def dismiss(self) -> None:
        self._arrivals.include(self.all_exits())
        self._released = self._arrivals.clock()

    @cfunc
    def wait(self, knowledge: Knowledge, lanes: u32) -> None:
        knowledge.known.learn(lanes, self._released)

    @cfunc
    def visit(self, access: Access, stamp: Stamp, knowledge: Knowledge) -> None:
        """Note an access to shared or tensor memory, in case it is to another block's."""
        ranks: u32 = bit(access.low >> PART_SHIFT)
        if access.high - 1 >> PART_SHIFT != access.low >> PART_SHIFT:
            for lane in range(32):
                ranks |= bit(access.offsets[lane] >> PART_SHIFT)
        ranks &= ~bit(knowledge.warp >> 5)
        if access.op.flags & Flag.BETWEEN_BLOCKS and not stamp.flags & WRITES:  # A copy needs its source too.
            self._note_visit(knowledge.warp >> 5, stamp)
        while ranks:
            rank = first_lane(ranks)
            ranks &= ranks - 1
            if not knowledge.started >> rank & 1 and not knowledge.known.union(access.lanes).has_seen_block(
                rank
            ):
                self._tallies.misuse(Misuse.PEER_UNSTARTED, knowledge.warp, access.op, access.lanes, (rank,))
                raise Halt
            knowledge.started |= bit(rank)
            if self._exited >> rank & 1:
                self._tallies.misuse(Misuse.PEER_EXITED, knowledge.warp, access.op, access.lanes, (rank,))
            self._note_visit(rank, stamp)

    @cfunc
    def _note_visit(self, rank: i64, stamp: Stamp) -> None:
        self._visits[rank][stamp.actor] = (stamp.time, stamp.lanes, stamp.op, stamp.warp, stamp.flags)

    @cfunc
    def finish(self, rank: i64) -> None:
        """A block must know that others are done with its memory."""
        self._exited |= bit(rank)
        clock = cast(Gathering, self.exits[rank]).clock()
        number: u32
        for actor, (time, lanes, number, warp, flags) in self._visits[rank].items():
            is_known = (
                not clock.unknown(actor, lanes, time) if flags & IS_COPY else clock.has_seen(warp, time)
            )
            if not is_known:
                self._tallies.misuse(
                    Misuse.PEER_EXITED, warp, address(self._grid.ops[number]), lanes, (rank,)
                )
