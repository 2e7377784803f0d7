"""A device's global memory."""

from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import numpy.typing as npt

from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.emulator.operations import BUFFER_START, COPIED_TO, REGION_SHIFT, STORED, Space, window

Array = npt.NDArray[Any]
MAX_BUFFER = 1 << 30
FIRST_BUFFER = 16
#: A kernel can reach this far into a buffer.
REACH = (1 << 31) - 4096


def address_of(number: int) -> int:
    """Where the buffer of this number starts."""
    return window(number) + BUFFER_START


class Device:
    def __init__(self, first_number: int = FIRST_BUFFER) -> None:
        #: By their numbers. The first are left for the windows of the other state spaces.
        self.regions: list[Region | None] = [None] * first_number
        #: The buffers that were accessed since `save`.
        self.touched: dict[Region, None] = {}
        #: The name that each free number last had.
        self.freed: dict[int, str] = {}
        self._first_number = first_number
        #: The free numbers, by the size that they had. So a loop that allocates repeats its addresses.
        self._spare: dict[int, list[int]] = {}

    def allocate(self, name: str, array: Array, number: int | None = None) -> Region:
        """Make a contiguous array a buffer. Kernels then read and write it in place."""
        if number is None:
            number = self._number_for(array.nbytes)
        content = array.reshape(-1).view(np.uint8)
        region = Region(name, Space.GLOBAL, address_of(number), min(array.nbytes, REACH), content)
        region.touched = self.touched
        self.regions[number] = region
        self.freed.pop(number, None)
        return region

    def _number_for(self, size: int) -> int:
        if spare := self._spare.get(size):
            return spare.pop()
        self.regions.append(None)
        return len(self.regions) - 1

    def free(self, region: Region) -> None:
        number, content = region.base >> REGION_SHIFT, content_of(region)
        self.regions[number], self.freed[number] = None, region.name
        self.touched.pop(region, None)
        if number >= self._first_number:
            self._spare.setdefault(content.nbytes, []).append(number)

    def buffer_at(self, address: int) -> Region | None:
        """The buffer that is nearest to an address, which need not hold it."""
        number = address >> REGION_SHIFT
        return self.regions[number] if FIRST_BUFFER <= number < len(self.regions) else None

    @cached_property
    def grid_barrier(self) -> Region:
        """The memory with which cooperative groups synchronise a grid."""
        return self.allocate("the grid's barrier", np.zeros(64, np.uint8))

    def save(self) -> None:
        """Make the present contents those that `restore` brings back."""
        for region in self.touched:
            region.save()
        self.forget_accesses()
        self.touched.clear()

    def restore(self) -> None:
        for region in self.touched:
            region.restore()

    def forget_accesses(self) -> None:
        for region in self.touched:
            region.watch = None


def content_of(region: Region) -> Array:
    return cast(Array, region.content)


class Use(NamedTuple):
    """The bytes of a buffer between which a launch's accesses lie."""

    low: int
    high: int
    is_written: bool

    def joined(self, other: "Use") -> "Use":
        return Use(min(self.low, other.low), max(self.high, other.high), self.is_written or other.is_written)


def uses_of(device: Device) -> dict[int, Use]:
    """Those of the last attempt, by their buffers' addresses."""
    footprints: dict[int, Any] = {region.base: region.watch for region in device.touched if region.watch}
    writes = 1 << STORED | 1 << COPIED_TO
    return {base: Use(each.low, each.high, bool(each.ways & writes)) for base, each in footprints.items()}
