"""Memory that the program and its server both map, for managed and pinned allocations.

It is one sparse file, in which an allocation's offset is its address.
"""

import ctypes
import mmap
import os
from ctypes import c_int, c_long, c_size_t, c_void_p

import numpy as np

from cudabuiltins.emulator.device.memory import Array

_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000
_FILE_SIZE = 1 << 47
_libc = ctypes.CDLL(None)
# Python's own `mmap` keeps a file descriptor for each mapping, and cannot map at a given address.
_libc.mmap.restype = c_long
_libc.mmap.argtypes = (c_void_p, c_size_t, c_int, c_int, c_int, c_long)
_libc.munmap.argtypes = (c_void_p, c_size_t)
_libc.madvise.argtypes = (c_void_p, c_size_t, c_int)


class SharedMemory:
    def __init__(self, file: int) -> None:
        self._file = file
        #: Where each offset is mapped here, and with what size.
        self._mapped: dict[int, tuple[int, int]] = {}
        os.ftruncate(file, _FILE_SIZE)
        os.register_at_fork(after_in_child=self._make_private)

    def map(self, offset: int, size: int) -> Array:
        start = self._map_at(0, offset, size, mmap.MAP_SHARED)
        self._mapped[offset] = start, size
        return np.frombuffer(memoryview((ctypes.c_ubyte * size).from_address(start)), np.uint8)

    def unmap(self, offset: int) -> None:
        start, size = self._mapped.pop(offset)
        _libc.madvise(start, size, mmap.MADV_REMOVE)
        _libc.munmap(start, size)

    def _make_private(self) -> None:
        """A process that runs blocks on speculation must keep its writes to itself."""
        for offset, (start, size) in self._mapped.items():
            self._map_at(start, offset, size, mmap.MAP_PRIVATE | _MAP_FIXED | _MAP_NORESERVE)

    def _map_at(self, start: int, offset: int, size: int, flags: int) -> int:
        mapped: int = _libc.mmap(start, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, self._file, offset)
        if mapped == -1:
            raise MemoryError
        return mapped


def zeros(size: int) -> Array:
    """Private memory, which may be larger than this machine's for as long as it is not all used."""
    if size < 1 << 30:
        return np.zeros(size, np.uint8)
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE), np.uint8)
