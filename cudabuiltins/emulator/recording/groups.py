"""Counts each thread's groups of copies and of products."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from cudabuiltins.emulator.operations import Code, Flag, Op
from cudabuiltins.model.scenes import Groups

_OPENERS: dict[int, str] = {Code.COPY: "cp.async", Code.BULK_STORE: "bulk", Code.GROUP_MULTIPLY: "wgmma"}
_ALL_LANES = 2**32 - 1


class _Counts(NamedTuple):
    committed: int = 0
    complete: int = 0
    has_uncommitted: bool = False


def _kind_of(op: Op) -> str | None:
    if op.code in (Code.COMMIT, Code.WAIT):
        return "wgmma" if op.flags & Flag.PRODUCTS else "bulk" if op.flags & Flag.BULK else "cp.async"
    if op.code == Code.MBARRIER_ARRIVE_AFTER_COPIES and not op.flags & Flag.PRODUCTS:
        return "cp.async"
    return _OPENERS.get(op.code)


def _after(counts: _Counts, op: Op) -> _Counts:
    if op.code == Code.COMMIT:
        return _Counts(counts.committed + 1, counts.complete)
    if op.code == Code.WAIT:
        return counts._replace(complete=max(counts.complete, counts.committed - op.size))
    return counts._replace(has_uncommitted=op.code in _OPENERS)


class GroupCounts:
    def __init__(self) -> None:
        #: For each warp and kind, those of its lanes.
        self._counts: dict[int, dict[str, list[_Counts]]] = {}
        self._changed: set[int] = set()

    def add(self, warp: int, lanes: int, op: Op) -> None:
        """One lane stands for the whole warpgroup of a `wgmma`."""
        kind = _kind_of(op)
        if kind and op.code == Code.GROUP_MULTIPLY:
            for member in range(warp & ~3, (warp & ~3) + 4):
                self._apply(member, _ALL_LANES, kind, op)
        elif kind:
            self._apply(warp, lanes, kind, op)

    def _apply(self, warp: int, lanes: int, kind: str, op: Op) -> None:
        counts = self._counts.setdefault(warp, {}).setdefault(kind, [_Counts()] * 32)
        after = {each: _after(each, op) for each in set(counts)}
        counts[:] = [after[each] if lanes >> lane & 1 else each for lane, each in enumerate(counts)]
        self._changed.add(warp)

    def changes(self) -> Iterator[Groups]:
        """All groups of the warps in which any has changed since the last call."""
        for warp in sorted(self._changed):
            yield from self._of(warp)
        self._changed.clear()

    def _of(self, warp: int) -> Iterator[Groups]:
        for kind, counts in self._counts[warp].items():
            for alike, lanes in groupby(range(32), counts.__getitem__):
                threads = [32 * warp + lane for lane in lanes]
                if any(alike):
                    yield Groups(kind, threads[0], threads[-1], *alike)
