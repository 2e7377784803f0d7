"""Words for bytes and for threads."""

from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.shared_layout import Extent
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.model.elements import in_bytes


def nearest(extents: list[Extent], offset: int) -> Extent:
    return min(extents, key=lambda each: max(each.start - offset, offset - each.end + 1, 0))


def described(linked: Linked, region: Region, offset: int, start: int = -1) -> str:
    """A byte of the variable at `start`, or else of the nearest."""
    extents = linked.extents_in(region)
    extent = next((each for each in extents if each.start == start), None) or nearest(extents, offset)
    return byte_of(extent, offset)


def byte_of(extent: Extent, offset: int) -> str:
    return in_bytes(extent.name, offset - extent.start, extent.end - extent.start)


def who(threads: list[int]) -> str:
    first, last = threads[0], threads[-1]
    if len(threads) == 1:
        return f"thread {first}"
    is_range = last - first + 1 == len(threads)
    return f"threads {first} to {last}" if is_range else f"{len(threads)} threads from {first}"
