"""Device `printf`."""

import ctypes
import re
from collections.abc import Callable
from functools import cache

from cudabuiltins.emulator.decode.unit import aligned
from cudabuiltins.emulator.native.loading import Cluster, read_text

#: As on a GPU, whose buffer has this size, further output is lost. A note says so.
MOST_OUTPUT = 1 << 20
_LONGEST_STRING = 1 << 16
_CONVERSION = re.compile(
    rb"%([-+ #0]*)(\*|\d{0,4})(?:\.(\*|\d{0,4}))?(hh|h|ll|l|z|j|t|L)?([diuoxXcspeEfFgGaA%])"
)
_SIZES = {b"hh": 1, b"h": 2, None: 4}


def string_at(cluster: Cluster, thread: int, address: int) -> bytes:
    text = bytearray()
    while len(text) < _LONGEST_STRING and any(byte := read_text(cluster, thread, address + len(text), 1)):
        text += byte
    return bytes(text)


class Printer:
    def __init__(self) -> None:
        self.output = bytearray()

    def __call__(self, cluster: Cluster, thread: int, template: int, arguments: int) -> int:
        """It returns how many arguments it took, as `vprintf` does."""
        if not template:
            return -1
        call = _Call(cluster, thread, arguments)
        text = _CONVERSION.sub(call.converted, string_at(cluster, thread, template))
        if len(self.output) <= MOST_OUTPUT:
            self.output += text
        return call.count


class _Call:
    def __init__(self, cluster: Cluster, thread: int, address: int) -> None:
        self._cluster, self._thread, self._address = cluster, thread, address
        self.count = 0

    def _next(self, size: int) -> bytes:
        start = aligned(self._address, size)
        self._address, self.count = start + size, self.count + 1
        return read_text(self._cluster, self._thread, start, size)

    def _number(self, text: bytes) -> bytes:
        if text != b"*":
            return text
        return b"%d" % max(-9999, min(int.from_bytes(self._next(4), "little", signed=True), 9999))

    def converted(self, match: re.Match[bytes]) -> bytes:
        flags, width, precision, length, kind = match.groups()
        if kind == b"%":
            return b"%"
        start = b"%" + flags + self._number(width)
        precision = b"-" if precision is None else self._number(precision)
        if not precision.startswith(b"-"):
            start += b"." + precision
        if kind in b"eEfFgGaA":
            return _formatted(start + kind, ctypes.c_double.from_buffer_copy(self._next(8)))
        size = 8 if kind in b"sp" else _SIZES.get(length, 8)
        value = int.from_bytes(self._next(max(size, 4))[:size], "little", signed=kind in b"di")
        if kind == b"s":
            return _formatted(
                start + kind, string_at(self._cluster, self._thread, value) if value else b"(null)"
            )
        return _formatted(start + (kind if kind in b"cp" else b"ll" + kind), ctypes.c_longlong(value))


def _formatted(conversion: bytes, value: object) -> bytes:
    """The host's C library formats it, as it does for a GPU."""
    text = ctypes.create_string_buffer(_LONGEST_STRING + 1)
    length = _snprintf()(text, len(text), conversion, value)
    return ctypes.string_at(text, max(min(length, _LONGEST_STRING), 0))


@cache
def _snprintf() -> Callable[..., int]:
    function = ctypes.CDLL(None).snprintf
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p]
    return function
