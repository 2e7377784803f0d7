"""A device's global memory."""

from typing import Any

import numpy as np
import numpy.typing as npt

from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.emulator.operations import BUFFER_START, Space, window

Array = npt.NDArray[Any]
MAX_BUFFER = 1 << 30
_FIRST_BUFFER = 16


class Device:
    def __init__(self) -> None:
        #: By their numbers. The first are left for the windows of the other state spaces.
        self.regions: list[Region | None] = [None] * _FIRST_BUFFER

    def allocate(self, name: str, array: Array) -> Region:
        """Make a contiguous array a buffer. Kernels then read and write it in place."""
        base = window(len(self.regions)) + BUFFER_START
        region = Region(name, Space.GLOBAL, base, array.nbytes, array.reshape(-1).view(np.uint8))
        self.regions.append(region)
        return region

    @property
    def buffers(self) -> list[Region]:
        return [each for each in self.regions if each is not None]

    def save(self) -> None:
        """Make the present contents those that `restore` brings back."""
        for region in self.buffers:
            region.save()

    def restore(self) -> None:
        for region in self.buffers:
            region.restore()
