"""Keeps the accesses to shared memory that a scene shows, and follows what orders each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from cudabuiltins.emulator.native.loading import Inquiry, Recording
from cudabuiltins.emulator.operations import IS_COPY, PART_SHIFT, WRITES
from cudabuiltins.emulator.recording.footprints import Footprint
from cudabuiltins.model.scenes import Access, Ordering, Piece


@dataclass(eq=False)
class RecordedAccess:
    stamp: Any
    footprint: Footprint
    verb: str
    place: int
    #: Its place among all accesses of its cluster's run.
    number: int
    step: int = 0
    is_left_out: bool = False
    #: By the lanes that have so far synchronised together.
    orderings: dict[int, list[Ordering]] = field(default_factory=dict)

    @property
    def writes(self) -> bool:
        return bool(self.stamp["flags"] & WRITES)

    @property
    def is_asynchronous(self) -> bool:
        return bool(self.stamp["flags"] & IS_COPY)

    @property
    def sort(self) -> object:
        """Any warp's write replaces another's, but each warp has reads of its own."""
        return self.footprint, None if self.writes else self.stamp["warp"]

    def split(self, lanes: int) -> None:
        parts = ((part, each) for own, each in self.orderings.items() for part in (own & lanes, own & ~lanes))
        self.orderings = {part: list(each) for part, each in parts if part}

    def order(self, checks: Recording, by: Ordering) -> None:
        rank = self.footprint.offsets[0] >> PART_SHIFT
        for lanes, orderings in self.orderings.items():
            stamp = self.stamp | {"lanes": lanes & -lanes}
            count = Inquiry(checks).count_knowing(stamp, rank)
            if count > (orderings[-1].threads if orderings else not self.is_asynchronous):
                orderings.append(replace(by, threads=count, is_all=checks.is_known_to_all(stamp, rank)))


class Accesses:
    def __init__(self) -> None:
        self.kept: list[RecordedAccess] = []
        #: The last of each sort that the scene's gap has had, oldest first.
        self._left_out: dict[object, RecordedAccess] = {}
        #: Those that some thread is not yet ordered after, and the last of each sort.
        self._open: dict[RecordedAccess, None] = {}
        self._last: dict[object, RecordedAccess] = {}
        #: For each warp, the sets of its lanes that have synchronised.
        self._masks: dict[int, set[int]] = {}

    def note_lanes(self, warp: int, lanes: int) -> None:
        """Lanes that commit, wait or arrive without the others have their own orderings from then on."""
        masks = self._masks.setdefault(warp, set())
        if lanes not in masks:
            masks.add(lanes)
            for access in (each for each in self._open if each.stamp["warp"] == warp):
                access.split(lanes)

    def leave_out(self, access: RecordedAccess) -> None:
        if access.writes or access.is_asynchronous:
            self._left_out.pop(access.sort, None)
            self._left_out[access.sort] = access

    def resume(self, checks: Recording, step: int) -> None:
        """Catch up with what a gap has done."""
        covered: set[int] = set()
        newest_first = reversed(self._left_out.values())
        lasting = [each for each in newest_first if not each.writes or each.footprint.adds_to(covered)]
        self._left_out.clear()
        for access in reversed(lasting):
            access.is_left_out = True
            self.keep(access, step)
        self.order(checks, Ordering(step))

    def keep(self, access: RecordedAccess, step: int) -> None:
        access.step, access.orderings = step, {access.footprint.lanes: []}
        self.kept.append(access)
        if access.writes or access.is_asynchronous:
            self._open[access], self._last[access.sort] = None, access
            for lanes in self._masks.get(access.stamp["warp"], ()):
                access.split(lanes)

    def order(self, checks: Recording, by: Ordering) -> None:
        """Note whom a wait or a barrier has ordered after each access."""
        for access in list(self._open):
            access.order(checks, by)
            parts = access.orderings.values()
            is_replaced = self._last[access.sort] is not access and (access.writes or all(parts))
            if is_replaced or all(each and each[-1].is_all for each in parts):
                del self._open[access]

    def finished(self, patterns: dict[tuple[Piece, ...], int]) -> Iterator[tuple[int, Access]]:
        """Each part of each access, with that access's number. Its pieces are entered in `patterns`."""
        for each in self.kept:
            warp, kind = each.stamp["warp"], (each.verb, each.writes, each.is_asynchronous, each.is_left_out)
            for lanes, orderings in each.orderings.items():
                pattern = patterns.setdefault(tuple(each.footprint.pieces(warp, lanes)), len(patterns))
                yield each.number, Access(each.step, warp, each.place, pattern, *kind, tuple(orderings))
