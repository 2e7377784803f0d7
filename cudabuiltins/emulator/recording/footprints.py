"""The bytes of shared memory that one access touches."""

from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.model.scenes import Piece


class Footprint(NamedTuple):
    lanes: int
    #: That of each piece. There is a piece for each lane, unless one lane accesses a whole tile.
    size: int
    offsets: tuple[int, ...]

    def pieces(self, warp: int, lanes: int) -> Iterator[Piece]:
        """Those of some of its lanes, with neighbours joined."""
        threads = [32 * warp + lane for lane in range(32) if self.lanes >> lane & 1]
        is_tile = len(threads) != len(self.offsets)
        if is_tile:
            pairs = [(offset, threads[0]) for offset in sorted(self.offsets)]
        else:
            pairs = [each for each in zip(self.offsets, threads, strict=True) if lanes >> each[1] % 32 & 1]
        start, size = 0, self.size
        for end in range(1, len(pairs) + 1):
            (offset, thread), count = pairs[start], end - start
            if end == len(pairs) or pairs[end] != (offset + count * size, thread + count * (not is_tile)):
                yield (offset, count * size, thread, 1) if is_tile else (offset, size, thread, count)
                start = end

    def adds_to(self, covered: set[int]) -> bool:
        """Enter its bytes, and tell whether any was new."""
        before = len(covered)
        for offset in self.offsets:
            covered.update(range(offset, offset + self.size))
        return len(covered) > before
