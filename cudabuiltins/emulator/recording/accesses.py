"""Keeps the accesses to shared memory that a scene shows, and follows what orders each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cudabuiltins.emulator.native.loading import Inquiry
from cudabuiltins.emulator.operations import IS_COPY, PART_SHIFT, WRITES
from cudabuiltins.model.scenes import Access, Ordering, Piece

#: The lanes of a warp, the size of their pieces, and the offsets of those.
Footprint = tuple[int, int, tuple[int, ...]]


@dataclass(eq=False)
class Made:
    stamp: Any
    footprint: Footprint
    verb: str
    place: int
    step: int = 0
    is_left_out: bool = False
    orderings: list[Ordering] = field(default_factory=list)

    @property
    def writes(self) -> bool:
        return bool(self.stamp["flags"] & WRITES)

    @property
    def is_asynchronous(self) -> bool:
        return bool(self.stamp["flags"] & IS_COPY)


class Accesses:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self.kept: list[Made] = []
        #: The last of each sort that the scene's gap has had, oldest first.
        self._left_out: dict[object, Made] = {}
        #: The last of each sort that some thread is not yet ordered after.
        self._open: dict[object, Made] = {}

    def leave_out(self, made: Made) -> None:
        if made.writes or made.is_asynchronous:
            self._left_out.pop(_sort_of(made), None)
            self._left_out[_sort_of(made)] = made

    def resume(self, inquiry: Inquiry, step: int) -> None:
        """Catch up with what a gap has done."""
        covered: set[int] = set()
        lasting = [each for each in reversed(self._left_out.values()) if _adds_to(covered, each)]
        self._left_out.clear()
        for made in reversed(lasting):
            made.is_left_out = True
            self.keep(made, step)
        self.order(inquiry, Ordering(step, 0))

    def keep(self, made: Made, step: int) -> None:
        made.step = step
        self.kept.append(made)
        if made.writes or made.is_asynchronous:
            self._open[_sort_of(made)] = made

    def order(self, inquiry: Inquiry, by: Ordering) -> None:
        """Note whom a wait or a barrier has ordered after each access."""
        for sort, made in list(self._open.items()):
            count = inquiry.count_knowing(made.stamp, made.footprint[2][0] >> PART_SHIFT)
            known = made.orderings[-1].threads if made.orderings else int(not made.is_asynchronous)
            if count > known:
                made.orderings.append(Ordering(by.step, count, by.what, by.warp, by.place))
            if count == self._threads:
                del self._open[sort]

    def finished(self) -> tuple[tuple[Access, ...], tuple[tuple[Piece, ...], ...]]:
        """The accesses, and the patterns that they name."""
        patterns: dict[tuple[int, Footprint], int] = {}
        accesses = tuple(
            Access(
                each.step,
                each.stamp["warp"],
                each.place,
                patterns.setdefault((each.stamp["warp"], each.footprint), len(patterns)),
                each.verb,
                each.writes,
                each.is_asynchronous,
                each.is_left_out,
                tuple(each.orderings),
            )
            for each in self.kept
        )
        return accesses, tuple(tuple(_pieces(*each)) for each in patterns)


def _sort_of(made: Made) -> object:
    return made.writes, made.footprint


def _adds_to(covered: set[int], made: Made) -> bool:
    """Whether later writes leave any of its bytes."""
    if not made.writes:
        return True
    _, size, offsets = made.footprint
    before = len(covered)
    for offset in offsets:
        covered.update(range(offset, offset + size))
    return len(covered) > before


def _pieces(warp: int, footprint: Footprint) -> Iterator[Piece]:
    """Neighbours are joined. All pieces of a tile are its first thread's."""
    lanes, size, offsets = footprint
    threads = [32 * warp + lane for lane in range(32) if lanes >> lane & 1]
    is_tile = len(threads) != len(offsets)
    pairs = (
        [(each, threads[0]) for each in sorted(offsets)]
        if is_tile
        else list(zip(offsets, threads, strict=True))
    )
    start = 0
    for end in range(1, len(pairs) + 1):
        offset, thread = pairs[start]
        count = end - start
        if end == len(pairs) or pairs[end] != (offset + count * size, thread + count * (not is_tile)):
            yield (offset, count * size, thread, 1) if is_tile else (offset, size, thread, count)
            start = end
