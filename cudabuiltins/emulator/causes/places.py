"""Words for bytes and for threads."""

from typing import NamedTuple

from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.shared_layout import Extent
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.emulator.operations import PART_SHIFT, PART_SIZE, TENSOR_COLUMNS, TENSOR_START, Space
from cudabuiltins.model.elements import in_bytes

TENSOR_MEMORY = "tensor memory"


class Place(NamedTuple):
    variable: str
    #: The distance from that one's start.
    distance: int
    words: str


def nearest(extents: list[Extent], offset: int) -> Extent:
    return min(extents, key=lambda each: max(each.start - offset, offset - each.end + 1, 0))


def described(linked: Linked, region: Region, offset: int, start: int = -1) -> str:
    """A byte of the variable at `start`, or else of the nearest, given its address within a block."""
    extents = linked.extents_in(region)
    extent = next((each for each in extents if each.start == start), None) or nearest(extents, offset)
    return in_bytes(extent.name, offset - extent.start, extent.end - extent.start)


def place_in(linked: Linked, region: Region, offset: int) -> Place:
    if region.space == Space.SHARED:
        return shared_place(linked, offset)
    return Place(region.name, offset, described(linked, region, offset))


def shared_place(linked: Linked, offset: int) -> Place:
    """Given an offset into the shared and tensor memory of a whole cluster."""
    rank, own = offset >> PART_SHIFT, offset % PART_SIZE
    owner = f" in the block of rank {rank}" if linked.launch.cluster_size > 1 else ""
    if own >= TENSOR_START:
        half, column = divmod((own - TENSOR_START) // 16, TENSOR_COLUMNS)
        return Place(TENSOR_MEMORY, column, f"column {column} of tensor memory's lane {16 * half}{owner}")
    extent = nearest(linked.extents, own)
    return Place(
        extent.name,
        own - extent.start,
        in_bytes(extent.name, own - extent.start, extent.end - extent.start) + owner,
    )


def who(threads: list[int]) -> str:
    """Only those in the first one's block are named."""
    own = [each & 1023 for each in threads if each >> 10 == threads[0] >> 10]
    first, last = own[0], own[-1]
    if len(own) == 1:
        return f"thread {first}"
    return (
        f"threads {first} to {last}" if last - first + 1 == len(own) else f"{len(own)} threads from {first}"
    )
