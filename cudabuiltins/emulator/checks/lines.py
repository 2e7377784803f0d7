"""Spares most accesses to shared memory a look at their cells.

A read needs no look if its lines are settled. It is only logged, and a barrier of the whole block drops the
log. The logged reads go into their cells only if a write comes near them before that.
"""

from cudabuiltins.emulator.checks.clocks import Clock, Entry
from cudabuiltins.emulator.checks.knowledge import Stamp
from cudabuiltins.emulator.checks.shadow import (
    COARSEST,
    CROWDED,
    SETTLED,
    WRITTEN,
    Cell,
    Shadow,
    cell_in,
    grain_of,
)
from cudabuiltins.emulator.core.arena import Arena
from cudabuiltins.emulator.core.bits import ALL_LANES, bit
from cudabuiltins.emulator.core.c import (
    address,
    array,
    bint,
    cast,
    cclass,
    cfunc,
    exceptval,
    final,
    first_lane,
    i32,
    i64,
    inline,
    memcpy,
    memset,
    pointer,
    ref,
    sizeof,
    struct,
    u8,
    u32,
)
from cudabuiltins.emulator.core.state import Access
from cudabuiltins.emulator.operations import IS_COPY, WRITES

LINE_SHIFT = 7
LINE_SIZE = 1 << LINE_SHIFT
MOST_LOGGED = 4096


@struct
class Line:
    #: The last log that had a read of it.
    log: u32
    #: Whether all its cells are written and settled, and whether it is among those to look at again.
    is_settled: u8
    is_listed: u8
    #: A copy or an MMA that kept it on the list. While that is in flight, there is little to gain from a
    #: look.
    holder: Stamp


@struct
class LoggedRead:
    stamp: Stamp
    size: i64
    offsets = array(u32, 32)


@final
@cclass
class Lines:
    shadow: Shadow
    _lines: pointer[Line]
    _line_count: i64
    #: The lines with an access that some thread may not be ordered after.
    listed: pointer[i32]
    listed_count: i64
    _log: pointer[LoggedRead]
    _logged: i64
    _log_number: u32
    _arena: Arena

    def __init__(self, size: i64) -> None:
        self.shadow = Shadow(size)
        self._arena = Arena()
        self._line_count = (size >> LINE_SHIFT) + 1
        self._lines = cast(pointer[Line], self._arena.take(self._line_count * sizeof(Line)))
        self.listed = cast(pointer[i32], self._arena.take(self._line_count * sizeof(i32)))
        self._log = cast(pointer[LoggedRead], self._arena.take(MOST_LOGGED * sizeof(LoggedRead)))

    @cfunc
    def reset(self) -> None:
        self.shadow.reset()
        memset(self._lines, 0, self._line_count * sizeof(Line))
        self.listed_count = self._logged = 0
        self._log_number = 1

    @cfunc
    @exceptval(check=False)
    def are_settled(self, access: Access) -> bint:
        for line in range(access.low >> LINE_SHIFT, (access.high - 1 >> LINE_SHIFT) + 1):
            if not self._lines[line].is_settled:
                return False
        return True

    @cfunc
    @exceptval(check=False)
    def enlist(self, offset: i64, is_write: bint) -> bint:
        line: ref[Line] = address(self._lines[offset >> LINE_SHIFT])
        if is_write:
            line.is_settled = False
        if line.is_listed:
            return False
        line.is_listed = True
        self.listed[self.listed_count] = offset >> LINE_SHIFT
        self.listed_count += 1
        return True

    @cfunc
    def log(self, access: Access, stamp: Stamp) -> None:
        if self._logged == MOST_LOGGED:
            self._enter_log()
        entry: ref[LoggedRead] = address(self._log[self._logged])
        self._logged += 1
        entry.stamp, entry.size = stamp, access.size
        memcpy(entry.offsets, access.offsets, 32 * sizeof(u32))
        for line in range(access.low >> LINE_SHIFT, (access.high - 1 >> LINE_SHIFT) + 1):
            self._lines[line].log = self._log_number

    @cfunc
    def prepare_for(self, write: Access) -> None:
        for line in range(write.low >> LINE_SHIFT, (write.high - 1 >> LINE_SHIFT) + 1):
            if self._lines[line].log == self._log_number:
                self._enter_log()
                return

    @cfunc
    def _enter_log(self) -> None:
        for at in range(self._logged):
            entry: ref[LoggedRead] = address(self._log[at])
            stamp, lanes = entry.stamp, entry.stamp.lanes
            while lanes:
                lane = first_lane(lanes)
                stamp.lanes = 0
                offset: i64 = entry.offsets[lane]
                while lane < 32 and lanes >> lane & 1 and entry.offsets[lane] == offset:
                    stamp.lanes |= bit(lane)
                    lane += 1
                lanes &= ~stamp.lanes
                self.remember(stamp, offset, entry.size)
        self._drop_log()

    @cfunc
    @inline
    def remember(self, stamp: Stamp, offset: i64, size: i64) -> None:
        end, grain = offset + size, grain_of(size)
        while offset < end:
            page = self.shadow.page_at(offset, grain)
            self.shadow.remember(cell_in(page, offset), stamp)
            self.enlist(offset, False)
            offset += 1 << page.shift

    @cfunc
    def _drop_log(self) -> None:
        self._logged = 0
        self._log_number += 1

    @cfunc
    def settle(self, clock: Clock, is_final: bint) -> None:
        """Every thread knows this clock, and of all that threads themselves have done."""
        self._drop_log()
        kept, last = 0, Entry(0, 0, 0)
        for at in range(self.listed_count):
            holder: ref[Stamp] = address(self._lines[self.listed[at]].holder)
            is_due: bint = is_final or is_known(holder, clock, address(last))
            if is_due and self._settle_line(self.listed[at], clock):
                self._lines[self.listed[at]].is_listed = False
            else:
                self.listed[kept] = self.listed[at]
                kept += 1
        self.listed_count = kept

    @cfunc
    def _settle_line(self, line: i64, clock: Clock) -> bint:
        """Whether nothing is left in it that a thread could be unordered with."""
        page = self.shadow.page_at(line << LINE_SHIFT, COARSEST)
        cells = cast(pointer[Cell], cell_in(page, line << LINE_SHIFT))
        last = Entry(0, 0, 0)
        is_quiet, is_settled = True, True
        for at in range(LINE_SIZE >> page.shift):
            cell: ref[Cell] = address(cells[at])
            if cell.state & (WRITTEN | SETTLED) == WRITTEN:
                if is_known(address(cell.write), clock, address(last)):
                    cell.state |= SETTLED
                else:
                    is_quiet = False
                    self._lines[line].holder = cell.write
            if cell.others:
                self._settle_others(cell, clock, address(last))
            if cell.others and is_quiet:
                is_quiet = False
                self._lines[line].holder = self.shadow.nodes[cell.others].stamp
            is_settled = is_settled and cell.state & (SETTLED | CROWDED) == SETTLED
        self._lines[line].is_settled = is_settled
        return is_quiet

    @cfunc
    def _settle_others(self, cell: ref[Cell], clock: Clock, last: ref[Entry]) -> None:
        link: pointer[u32] = address(cell.others)
        cell.state &= ~CROWDED
        while link[0]:
            stamp: ref[Stamp] = address(self.shadow.nodes[link[0]].stamp)
            if not is_known(stamp, clock, last):
                cell.state |= CROWDED if stamp.flags & WRITES else 0
                link = address(self.shadow.nodes[link[0]].next)
                continue
            if stamp.flags & WRITES and cell.state & SETTLED:  # A bulk copy still asks for its proxy fence.
                cell.write = self.shadow.nodes[link[0]].stamp
            self.shadow.unlink(link)


@cfunc
@inline
@exceptval(check=False)
def is_known(stamp: ref[Stamp], clock: Clock, last: ref[Entry]) -> bint:
    """Whether a barrier's clock covers an access. `last` keeps the answer for the cells that follow."""
    if not stamp.flags & IS_COPY:
        return True
    if stamp.actor != last.actor or stamp.time != last.time:
        last.actor, last.time = stamp.actor, stamp.time
        last.lanes = clock.unknown(stamp.actor, ALL_LANES, stamp.time)
    return not stamp.lanes & last.lanes
