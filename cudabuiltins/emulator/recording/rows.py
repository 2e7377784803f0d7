"""Divides the shared memory of some blocks into the rows that a page draws."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.operations import PART_SHIFT, TENSOR_COLUMNS, TENSOR_START
from cudabuiltins.emulator.recording.stages import StageMap
from cudabuiltins.emulator.recording.words import Words
from cudabuiltins.model.scenes import Piece, Row

#: A variable whose stages would make more rows than this is drawn as one.
_MOST_ROWS = 32
#: Tensor memory is followed in bands of 16 lanes, with 16 bytes for each column.
_BAND = 16 * TENSOR_COLUMNS


def rows_of(linked: Linked, ranks: list[int], stages: StageMap, pieces: Collection[Piece]) -> Iterator[Row]:
    """What the scene never touches is left out, as mbarriers are."""
    words, borders = Words(linked, ranks[0]), set(stages.borders())
    touched = {(start, start + size * count) for start, size, _, count in pieces}
    for base in (rank << PART_SHIFT for rank in ranks):
        for extent in linked.extents:
            first, last = base + extent.start, base + extent.end
            within = sorted(each for each in borders if first < each < last)
            is_divided = len(within) < _MOST_ROWS
            for start, end in pairwise((first, *(within if is_divided else ()), last)):
                stage, name = stages.at(start) if is_divided else None, words.place(start)
                if stage is not None or any(low < end and start < high for low, high in touched):
                    yield Row(
                        name.replace("+0", "") if end - start == last - first else name,
                        start,
                        end - start,
                        stage,
                    )
        for band in range(8):
            start = base + TENSOR_START + band * _BAND
            if ends := [high for low, high in touched if start <= low < start + _BAND]:
                name = f"{words.place(start)}, lanes {16 * band} to {16 * band + 15}"
                yield Row(name, start, max(ends) - start, None)
