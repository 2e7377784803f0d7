"""The server's end of the socket to one process. `c/channel.c` is the other end."""

import os
import socket
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

_REQUEST, _ORDER, _NUMBER = struct.Struct("=IIQ"), struct.Struct("=QQQ"), struct.Struct("=Q")
#: The arguments of `cudaLaunchKernel`, and where among them the array of pointers is.
_LAUNCH, _POINTERS_OFFSET = struct.Struct("=Q3I3IQQQ"), 32
#: Data past this size is sent from where it lies.
_LARGE = 1 << 16


class _Order(IntEnum):
    RETURN, WRITE, READ, READ_TEXT, GATHER, MAP, UNMAP, CALL, PRINT, FIND, TRACE, FORESEE, JOIN = range(13)


class Connection:
    """Orders that need no answer wait, and go with the next one. A lost process raises `ConnectionError`."""

    def __init__(self, link: socket.socket) -> None:
        self._link, self._waiting = link, bytearray()
        self._is_calling = False
        self._function, self._arguments = 0, b""
        _, files, _, _ = socket.recv_fds(link, 1, 1)
        if not files:
            raise ConnectionError
        #: The file that holds the memory which both sides map.
        self.shared_memory = files[0]
        self._input = open(link.fileno(), "rb", closefd=False)  # noqa: SIM115
        self.journal = os.fsdecode(self._text())
        self.program = os.fsdecode(self._text())

    def folder(self) -> str:
        """The process's current folder."""
        process, _, _ = struct.unpack("3i", self._link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return f"/proc/{process}/cwd"

    def next_call(self) -> tuple[int, int, bytes]:
        """The number of its function, its thread, and its arguments."""
        self._function, size, thread = _REQUEST.unpack(self._take(_REQUEST.size))
        self._arguments = self._take(size)
        return self._function, thread, self._arguments

    def finish_call(self, result: int) -> None:
        self._ask(_Order.RETURN, result, 0)

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._waiting += _ORDER.pack(_Order.WRITE, address, len(data))
        if len(data) + len(self._waiting) < _LARGE:
            self._waiting += data
        else:
            self._flush()
            self._link.sendall(data)

    def read(self, address: int, size: int) -> bytes:
        self._ask(_Order.READ, address, size)
        return self._take(size)

    def read_into(self, address: int, target: memoryview) -> None:
        self._ask(_Order.READ, address, len(target))
        if self._input.readinto(target) < len(target):
            raise ConnectionError

    def read_as(self, address: int, format: str) -> tuple[Any, ...]:
        return struct.unpack(format, self.read(address, struct.calcsize(format)))

    def read_text(self, address: int) -> bytes:
        self._ask(_Order.READ_TEXT, address, 0)
        return self._text()

    def gather(self, pointers: int, sizes: list[int]) -> bytes:
        """What each of an array of pointers points to."""
        if sizes:
            self._tell(_Order.GATHER, pointers, struct.pack(f"{len(sizes)}Q", *sizes))
            self._flush()
        return self._take(sum(sizes))

    def gather_ahead(self, pointers: int, sizes: list[int]) -> bytes:
        """The same, for a call like `cudaLaunchKernel`. Later ones for its kernel bring the values along."""
        if brought := self._arguments[_LAUNCH.size :]:
            return brought
        kernel = _LAUNCH.unpack(self._arguments)[0]
        forecast = (self._function, kernel, _POINTERS_OFFSET, len(sizes), *sizes)
        self._tell(_Order.FORESEE, 0, struct.pack(f"{len(forecast)}Q", *forecast))
        return self.gather(pointers, sizes)

    def map(self, address: int, size: int) -> bool:
        """Have it map shared memory, unless something is at that address."""
        self._ask(_Order.MAP, address, size)
        return bool(self._number())

    def unmap(self, address: int, size: int) -> None:
        self._waiting += _ORDER.pack(_Order.UNMAP, address, size)

    def call(self, function: int, *arguments: int) -> None:
        """Have it start a function of up to three arguments, in another thread."""
        self._tell(_Order.CALL, function, struct.pack("3Q", *(*arguments, 0, 0)[:3]))
        self._is_calling = True

    def wait_for_call(self) -> None:
        if self._is_calling:
            self._is_calling = False
            self._ask(_Order.JOIN, 0, 0)
            self._number()

    def print(self, output: bytes) -> None:
        self._tell(_Order.PRINT, 0, output)

    def find(self, name: str) -> int:
        """The address of one of the driver's stubs, or 0."""
        self._tell(_Order.FIND, 0, name.encode())
        self._flush()
        return self._number()

    def callers(self) -> list[tuple[str, int]]:
        """The file and the offset of each function on the stack, innermost first."""
        self._ask(_Order.TRACE, 0, 0)
        return list(self._frames())

    def _frames(self) -> Iterator[tuple[str, int]]:
        while file := os.fsdecode(self._text()):
            yield self.program if file == "*" else file, self._number()

    def _tell(self, order: _Order, address: int, data: bytes) -> None:
        self._waiting += _ORDER.pack(order, address, len(data)) + data

    def _ask(self, order: _Order, address: int, size: int) -> None:
        self._waiting += _ORDER.pack(order, address, size)
        self._flush()

    def _flush(self) -> None:
        self._link.sendall(self._waiting)
        self._waiting.clear()

    def _take(self, size: int) -> bytes:
        data = self._input.read(size)
        if len(data) < size:
            raise ConnectionError
        return data

    def _number(self) -> int:
        return int(_NUMBER.unpack(self._take(_NUMBER.size))[0])

    def _text(self) -> bytes:
        return self._take(self._number())
