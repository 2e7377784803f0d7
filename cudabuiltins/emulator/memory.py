"""The address spaces. Buffers lie far apart, so that an overrun of one never lands in another."""

import re
import struct

import numpy as np

from cudabuiltins.emulator.faults import Array, Unsupported
from cudabuiltins.ptx.syntax import Float, Variable
from cudabuiltins.ptx.terms import BadTerm, parse_term

#: An address's bits from here up number its buffer, and the bits below are biased by `_MIDDLE`.
_SHIFT, _MIDDLE = 36, 1 << 35
#: As on the hardware, the low 32 bits of a generic pointer to shared memory are the shared address.
SHARED_WINDOW, LOCAL_WINDOW = ((index << _SHIFT) + _MIDDLE for index in (1, 2))
#: A global buffer starts at these low bits, so that a pointer cut to 32 bits is no shared address.
LOW_BITS = 1 << 30
MAX_SHARED, MAX_LOCAL, MAX_GLOBAL = 227 << 10, 512 << 10, 1 << 30
_PAGE = 1024


class Buffer:
    """A stretch of memory. An access's offsets count from the start of `data`."""

    def __init__(self, name: str, space: str, data: Array) -> None:
        self.name, self.space, self.size = name, space, len(data)
        self.data = np.zeros(-(-len(data) // 16) * 16 + 16, np.uint8)
        self.data[: len(data)] = data
        self.base = 0

    def outside(self, offsets: Array, lengths: Array | int) -> Array:
        wrong: Array = (offsets < 0) | (offsets + lengths > self.size)
        return wrong

    def describe(self, offset: int) -> str:
        return f"byte {offset} of `{self.name}` ({self.size} bytes)"


class Shared(Buffer):
    """All of a block's shared variables, each with a gap after it."""

    def __init__(self, dynamic: int) -> None:
        super().__init__("shared memory", "shared", np.zeros(0, np.uint8))
        self._dynamic = dynamic
        self._next = _PAGE
        self.variables: dict[Variable | None, tuple[int, int, str]] = {}
        self.base = SHARED_WINDOW
        self._ends = np.zeros(0, np.int64)

    def place(self, variable: Variable) -> int:
        key = variable if variable.size else None  # All `extern` arrays are the same memory.
        if key not in self.variables:
            size = variable.size or self._dynamic
            if size > MAX_SHARED or variable.align > 1 << 16:
                raise Unsupported(
                    f"`{variable.name}` is larger than a block's {MAX_SHARED >> 10} KiB of shared memory"
                )
            start = self._next + -self._next % max(variable.align, _PAGE)
            self.variables[key] = (start, size, source_name(variable.name))
            self._next = start + 2 * size + _PAGE
        return self.variables[key][0]

    def reset(self) -> None:
        self.size = self._next + -self._next % 16
        self.data = np.zeros(self.size + 16, np.uint8)
        #: For each byte of a variable, where that variable ends.
        self._ends = np.zeros(self.size, np.int64)
        for start, size, _ in self.variables.values():
            self._ends[start : start + size] = start + size

    def outside(self, offsets: Array, lengths: Array | int) -> Array:
        wrong: Array = (offsets + lengths > self._ends.take(offsets, mode="clip")) | (offsets < 0)
        return wrong

    def locate(self, offset: int) -> tuple[str, int, int]:
        """The nearest variable's name and size, and the offset into it."""
        known = self.variables.values() or [(0, 0, self.name)]
        start, size, name = min(
            known, key=lambda each: max(each[0] - offset, offset - each[0] - each[1] + 1, 0)
        )
        return name, size, offset - start

    def describe(self, offset: int) -> str:
        name, size, inside = self.locate(offset)
        return f"byte {inside} of `{name}` ({size} bytes)"


def source_name(symbol: str) -> str:
    """The last name in a mangled symbol, which for a function's variable is its own."""
    names, at = [symbol], 0
    while symbol.startswith("_Z") and (length := re.compile(r"[1-9]\d{0,3}").search(symbol, at)):
        at = length.end() + int(length[0])
        names += [symbol[length.end() : at]] if at <= len(symbol) else []
    return names[-1]


class Memory:
    def __init__(self, threads: int, dynamic_shared: int) -> None:
        self.shared = Shared(dynamic_shared)
        self.local = Buffer("local memory", "local", np.zeros(0, np.uint8))
        self.local.base, self.local_size = LOCAL_WINDOW, 0
        self._threads = threads
        self._buffers: dict[int, Buffer] = {1: self.shared, 2: self.local}
        self._placed: dict[object, int] = {}

    def add(self, name: str, space: str, data: Array) -> Buffer:
        index = 16 + len(self._buffers)
        buffer = self._buffers[index] = Buffer(name, space, data)
        buffer.base = (index << _SHIFT) + _MIDDLE + LOW_BITS
        return buffer

    def bind(self, parameter: Variable, data: bytes) -> None:
        self._placed[parameter] = self.add(parameter.name, "param", np.frombuffer(data, np.uint8)).base

    def address_of(self, variable: Variable, owner: object) -> int:
        """Within its own space. A call's parameters are local memory, of the frame `owner`."""
        if variable.space == "shared":
            return self.shared.place(variable)
        if variable in self._placed:
            return self._placed[variable]
        if variable.space in ("global", "const"):
            self._placed[variable] = self.add(
                source_name(variable.name), variable.space, _initial(variable)
            ).base
            return self._placed[variable]
        if (owner, variable) not in self._placed:
            start = self._placed[owner, variable] = self.local_size + -self.local_size % max(
                variable.align, 16
            )
            self.local_size = start + (variable.size or 0) + -(variable.size or 0) % 16
            if self.local_size > MAX_LOCAL:
                raise Unsupported(
                    f"a thread needs more than the limit of {MAX_LOCAL >> 10} KiB of local memory"
                )
        return self._placed[owner, variable]

    def reset(self) -> None:
        """Give the next block its own memory."""
        self.shared.reset()
        self.local.size = self.local_size
        self.local.data = np.zeros(self.local_size * self._threads + 16, np.uint8)

    def holding(
        self, addresses: Array, length: Array | int, align: int
    ) -> tuple[Buffer, Array, Array] | None:
        """A global buffer with the starts and ends in it, if it holds all accesses and none is wrong."""
        buffer = self._buffers.get(int(addresses[0]) >> _SHIFT)
        if buffer is None or buffer.space != "global":
            return None
        starts = addresses - buffer.base
        ends, bits = starts + length, int(np.bitwise_or.reduce(starts))
        sound = bits >= 0 and not bits % align and ends[ends.argmax()] <= buffer.size
        return (buffer, starts, ends) if sound else None

    def split(self, addresses: Array) -> list[tuple[Buffer | None, Array | slice]]:
        """The buffer of each generic address, with the positions that point into it."""
        numbers = addresses >> _SHIFT
        if not np.count_nonzero(numbers != numbers[0]):
            return [(self._buffers.get(int(numbers[0])), slice(None))]
        return [(self._buffers.get(int(number)), numbers == number) for number in np.unique(numbers)]


def _initial(variable: Variable) -> Array:
    width = variable.bits // 8
    data = b""
    for text in filter(str.strip, re.sub(r"[{}]", "", variable.initial).split(",")):
        try:
            term = parse_term(text)
        except BadTerm:
            term = None
        if isinstance(term, Float) and width in (4, 8):
            data += struct.pack("<f" if width == 4 else "<d", term.value)
        elif isinstance(term, int):
            data += (term % (1 << 8 * width)).to_bytes(width, "little")
        else:
            raise Unsupported(f"the initial value of `{variable.name}` holds an address")
    if (variable.size or 0) > MAX_GLOBAL:
        raise Unsupported(f"`{variable.name}` is larger than the limit of 1 GiB")
    return np.frombuffer(data.ljust(variable.size or 0, b"\0"), np.uint8)
