"""Tells which stage each byte of shared memory belongs to.

A **stage** is what a block's threads copy in one group, or in one phase of an mbarrier. A later copy that
goes to the same bytes is to the same stage.
"""

from collections import Counter
from collections.abc import Iterator

from cudabuiltins.emulator.operations import PART_SHIFT

_GRANULE = 16
#: A gap of up to this many bytes within a stage is its padding.
_MOST_PADDING = 256


class StageMap:
    def __init__(self) -> None:
        #: Each block numbers its own.
        self._counts: Counter[int] = Counter()
        self._by_batch: dict[object, int] = {}
        self._by_granule: dict[int, int] = {}

    def add(self, batch: object, offsets: set[int], size: int) -> int:
        """Enter a copy, and give the number of its stage."""
        first, rank = min(offsets), min(offsets) >> PART_SHIFT
        stage = self._by_granule.get(first // _GRANULE, self._by_batch.get((rank, batch), self._counts[rank]))
        self._by_batch[rank, batch], self._counts[rank] = stage, max(self._counts[rank], stage + 1)
        for offset in offsets:
            granules = range(offset // _GRANULE, -(-(offset + size) // _GRANULE))
            self._by_granule.update(dict.fromkeys(granules, stage))
        return stage

    def at(self, offset: int) -> int | None:
        return self._by_granule.get(offset // _GRANULE)

    def borders(self) -> Iterator[int]:
        """The offsets at which a stage's bytes start, and those at which a wide gap does."""
        last, end = None, 0
        for granule, stage in sorted(self._by_granule.items()):
            start = granule * _GRANULE
            if start - end > _MOST_PADDING:
                yield end
            if stage != last or start - end > _MOST_PADDING:
                yield start
            last, end = stage, start + _GRANULE
        yield end
