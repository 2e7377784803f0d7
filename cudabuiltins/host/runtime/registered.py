"""The program's own memory that it has registered.

It cannot be shared after the fact. So a range that the device uses gets a mirror, which is filled before each
piece of work. What that changes is written back.
"""

import struct

import numpy as np

from cudabuiltins.emulator.device.memory import Array, Device, content_of
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.host.replays import Replays
from cudabuiltins.host.runtime.connection import Connection
from cudabuiltins.host.runtime.handlers import Failure


class Registered:
    def __init__(self, host: Connection, device: Device, replays: Replays) -> None:
        self._host, self._device, self._replays = host, device, replays
        #: All by the start of their range.
        self.sizes: dict[int, int] = {}
        self._mirrors: dict[int, Region] = {}
        self._as_filled: dict[int, Array] = {}

    def add(self, address: int, size: int) -> None:
        if any(start < address + size and address < start + length for start, length in self.sizes.items()):
            raise Failure("HostMemoryAlreadyRegistered", "some of these bytes are registered already")
        self.sizes[address] = size

    def remove(self, address: int) -> None:
        if self.sizes.pop(address, None) is None:
            raise Failure("HostMemoryNotRegistered", f"{address:#x} is not the start of registered memory")
        if mirror := self._mirrors.pop(address, None):
            self._device.free(mirror)

    def start_of(self, address: int) -> int | None:
        return next((start for start, size in self.sizes.items() if 0 <= address - start < size), None)

    def device_address(self, address: int) -> int | None:
        start = self.start_of(address)
        if start is None:
            return None
        if start not in self._mirrors:
            self._mirrors[start] = self._device.allocate(
                "registered memory", np.zeros(self.sizes[start], np.uint8)
            )
        return self._mirrors[start].base + address - start

    def translated(self, parameters: bytes) -> bytes:
        """A kernel may be passed the host's own pointer to such memory."""
        if not self.sizes:
            return parameters
        words = struct.Struct(f"{len(parameters) // 8}Q")
        mirrored = (self.device_address(word) or word for word in words.unpack_from(parameters))
        return words.pack(*mirrored) + parameters[words.size :]

    def fill_mirrors(self) -> None:
        for start, mirror in self._mirrors.items():
            self._host.read_into(start, content_of(mirror).data)
            self._replays.note_write(mirror.base)
            self._as_filled[start] = content_of(mirror).copy()

    def write_back(self) -> None:
        while self._as_filled:
            start, before = self._as_filled.popitem()
            content = content_of(self._mirrors[start])
            if len(changed := np.flatnonzero(content != before)):
                first, last = int(changed[0]), int(changed[-1])
                self._host.write(start + first, content[first : last + 1].data)
