"""Device `printf`."""

import re
import struct

from cudabuiltins.emulator.decode.unit import aligned
from cudabuiltins.emulator.native.loading import Block

#: As on a GPU, whose buffer has this size, further output is lost. A note says so.
MOST_OUTPUT = 1 << 20
_LONGEST_STRING = 1 << 16
_CONVERSION = re.compile(
    rb"%([-+ #0]*)(\*|\d{0,4})(?:\.(\*|\d{0,4}))?(hh|h|ll|l|z|j|t|L)?([diuoxXcspeEfFgGaA%])"
)
_SIZES = {b"hh": 1, b"h": 2, None: 4}


def string_at(block: Block, thread: int, address: int) -> bytes:
    text = bytearray()
    while len(text) < _LONGEST_STRING and (byte := block.read(thread, address + len(text), 1)).strip(b"\0"):
        text += byte
    return bytes(text)


class Printer:
    def __init__(self) -> None:
        self.output = bytearray()

    def __call__(self, block: Block, thread: int, template: int, arguments: int) -> int:
        """It returns how many arguments it took, as `vprintf` does."""
        if not template:
            return -1
        call = _Call(block, thread, arguments)
        text = _CONVERSION.sub(call.converted, string_at(block, thread, template))
        if len(self.output) <= MOST_OUTPUT:
            self.output += text
        return call.count


class _Call:
    def __init__(self, block: Block, thread: int, address: int) -> None:
        self._block, self._thread, self._address = block, thread, address
        self.count = 0

    def _next(self, size: int) -> bytes:
        start = aligned(self._address, size)
        self._address, self.count = start + size, self.count + 1
        return self._block.read(self._thread, start, size).ljust(size, b"\0")

    def _number(self, text: bytes) -> bytes:
        if text != b"*":
            return text
        return b"%d" % max(-9999, min(int.from_bytes(self._next(4), "little", signed=True), 9999))

    def converted(self, match: re.Match[bytes]) -> bytes:
        flags, width, precision, length = match.groups()[:4]
        kind: bytes = match[5]
        if kind == b"%":
            return kind
        padding: bytes = b"%" + flags + self._number(width)
        precision = None if precision is None else self._number(precision)
        start: bytes = (
            padding if precision is None or precision.startswith(b"-") else padding + b"." + precision
        )
        if kind in b"eEfFgGaA":
            real: float = struct.unpack("<d", self._next(8))[0]
            return (padding + b"s") % real.hex().encode() if kind in b"aA" else (start + kind) % real
        size = 8 if kind in b"sp" else _SIZES.get(length, 8)
        value = int.from_bytes(self._next(max(size, 4))[:size], "little", signed=kind in b"di")
        if kind == b"s":
            return (start + kind) % (string_at(self._block, self._thread, value) if value else b"(null)")
        if kind == b"p":
            return (padding + b"s") % (b"0x%x" % value if value else b"(nil)")
        return (start + kind) % (value & 255 if kind == b"c" else value)
