"""Divides the shared memory of some blocks into the rows that a page draws."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.operations import PART_SHIFT, PART_SIZE, TENSOR_START
from cudabuiltins.emulator.recording.stages import StageMap
from cudabuiltins.emulator.recording.words import Words
from cudabuiltins.model.scenes import Piece, Row

#: A variable whose stages would make more rows than this is drawn as one.
_MOST_ROWS = 32


def rows_of(linked: Linked, ranks: list[int], stages: StageMap, pieces: Collection[Piece]) -> Iterator[Row]:
    """What the scene never touches is left out, as mbarriers are."""
    words, borders = Words(linked, ranks[0]), set(stages.borders())
    touched = {(start, start + size * count) for start, size, _, count in pieces}
    for base in (rank << PART_SHIFT for rank in ranks):
        spans = [(base + each.start, base + each.end) for each in linked.extents]
        ends = [end for start, end in touched if base + TENSOR_START <= start < base + PART_SIZE]
        for first, last in (*spans, (base + TENSOR_START, max(ends, default=0))):
            within = sorted(each for each in borders if first < each < last)
            for start, end in pairwise((first, *(within if len(within) < _MOST_ROWS else ()), last)):
                stage = stages.at(start) if len(within) < _MOST_ROWS else None
                if stage is not None or any(low < end and start < high for low, high in touched):
                    yield Row(words.place(start), start, end - start, stage)
