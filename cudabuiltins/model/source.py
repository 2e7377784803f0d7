"""Source files and places in them."""

import os
import stat
from bisect import bisect_right
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable
from functools import cached_property, partial, wraps
from itertools import accumulate, islice
from typing import Any, BinaryIO, Concatenate, NamedTuple, ParamSpec, TypeVar

from cudabuiltins.model.errors import Error, cause_of

MAX_FILE_BYTES = 64 * 2**20
#: From this many bytes on, with its headers, a file may take Clang minutes.
LARGE_SOURCE = 1 << 20
P = ParamSpec("P")
T = TypeVar("T")
_CONTROL_BYTES = bytes([*range(9), *range(14, 32)])


class Span(NamedTuple):
    """A stretch of one line. Lines and columns start at 1, and columns count characters."""

    file: str
    line: int
    column: int
    length: int = 1


class Edit(NamedTuple):
    """Some text on one line, and what to write in its place."""

    span: Span
    old: str
    new: str


def decode(data: bytes) -> str:
    return data.removeprefix(BOM_UTF8).decode(errors="replace")


def decode_part(part: str) -> str:
    """A part of `Source.text`, such as a name, as its author wrote it."""
    return decode(part.encode("latin-1"))


def decode_path(part: str) -> str:
    """A file's name from `Source.text`, in the form that opens that file."""
    return os.fsdecode(part.encode("latin-1"))


def as_written(name: str, main: str) -> str:
    """A path as the user who named the file `main` would write it. A compiler makes every path absolute."""
    if os.path.realpath(name) == os.path.realpath(main):
        return main
    return name if os.path.isabs(main) else name.removeprefix(os.path.join(os.getcwd(), ""))


def read_bytes(path: str) -> bytes:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise Error("not a regular file")
        with open(path, "rb") as file:
            return read_limited(file)
    except OSError as error:
        raise Error(cause_of(error)) from None


def read_limited(file: BinaryIO) -> bytes:
    data = b"".join(islice(iter(partial(file.read, 1 << 20), b""), (MAX_FILE_BYTES >> 20) + 1))
    if len(data) > MAX_FILE_BYTES:
        raise Error(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return data


class Source:
    """A file's bytes, which is how libclang addresses it."""

    def __init__(self, path: str, data: bytes, is_saved: bool = True) -> None:
        self.path = path
        #: Whether a file of this name holds it, as it does not for standard input.
        self.is_saved = is_saved
        self.data = data
        self.memo: dict[object, Any] = {}

    @classmethod
    def read(cls, path: str) -> "Source":
        """Load a text file, or say why it is not one."""
        return cls.checked(path, read_bytes(path))

    @classmethod
    def checked(cls, path: str, data: bytes, is_saved: bool = True) -> "Source":
        if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise Error("saved as UTF-16, which compilers do not read; save it as UTF-8")
        if b"\0" in data or len(data) - len(data.translate(None, _CONTROL_BYTES)) > 1 + len(data) // 50:
            raise Error("not source text: it holds binary data, or is UTF-16; save source as UTF-8")
        return cls(path, data, is_saved)

    @property
    def text(self) -> str:
        """The file with one character for each byte, so that offsets hold. A BOM becomes spaces."""
        return self.data.removeprefix(BOM_UTF8).decode("latin-1").rjust(len(self.data))

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.data.splitlines(keepends=True)))]

    @cached_property
    def _is_ascii(self) -> bool:
        return self.data.isascii()

    def line_of(self, offset: int) -> int:
        return max(1, min(bisect_right(self._starts, offset), len(self._starts) - 1))

    def line(self, number: int) -> str:
        if not 0 < number < len(self._starts):
            return ""
        return decode(self.data[self._starts[number - 1] : self._starts[number]]).rstrip("\r\n")

    def span(self, start: int, end: int) -> Span:
        """The span of a byte range, cut at the end of its first line."""
        line = self.line_of(start)
        if start == 0 and self.data.startswith(BOM_UTF8):
            start = len(BOM_UTF8)
        column = len(decode(self.data[self._starts[line - 1] : start])) + 1
        text = self.data[start:end].splitlines()
        return Span(self.path, line, column, max(1, len(decode(text[0]).rstrip())) if text else 1)

    def token(self, start: int, length: int) -> Span:
        """A quicker `span`, for text that has no line break in it or space at its end."""
        if not self._is_ascii:
            return self.span(start, start + length)
        line = bisect_right(self._starts, start)
        return Span(self.path, line, start - self._starts[line - 1] + 1, length)

    def find(self, line: int, column: int, text: str) -> int | None:
        """The offset of a place, if this text stands there."""
        start = self._starts[line - 1] - 1 if line < len(self._starts) else len(self.data)
        while (start := self.data.find(text.encode(), start + 1)) >= 0:
            place = self.span(start, start + 1)[1:3]
            if place >= (line, column):
                return start if place == (line, column) else None
        return None

    def fault(self, offset: int, message: str) -> Error:
        span = self.span(offset, offset + 1)
        return Error(f"line {span.line}, column {span.column}: {message}")


def once_per_source(function: Callable[Concatenate[Source, P], T]) -> Callable[Concatenate[Source, P], T]:
    """A cache that keeps a result for as long as its source lives, and keeps no source alive."""

    @wraps(function)
    def cached(source: Source, /, *arguments: P.args, **named: P.kwargs) -> T:
        key = (function, arguments, *named.items()) if arguments or named else function
        if key not in source.memo:
            source.memo[key] = function(source, *arguments, **named)
        result: T = source.memo[key]
        return result

    return cached
