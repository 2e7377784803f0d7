"""The files of one translation unit: places in them, and where they did not compile."""

import os
import re
from bisect import bisect_left
from functools import cached_property, lru_cache
from typing import NamedTuple

from cudabuiltins.isa.builtins import FAMILY
from cudabuiltins.isa.other_builtins import PREFIX, gate_of, is_always_there
from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source, Span, decode
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.prelude import PRELUDE_HEADER, is_ours
from cudabuiltins.readers.cuda.clang.setup import Setup
from cudabuiltins.readers.cuda.text.lexing import code_of, statement_end
from cudabuiltins.toolchain.toolkit import NvidiaHeaders

_LONGEST_QUOTE, _KEPT_BYTES = 400, 64 << 20
_NO_CODE = re.compile(r"//.*|/\*(?s:.*?)\*/|\\\r?\n")
_UNDECLARED_BUILTIN = re.compile(
    rf"(?:use of undeclared identifier|call to undeclared function) '({PREFIX}\w+)'"
)
_real_path = lru_cache(maxsize=1 << 16)(os.path.realpath)


class Range(NamedTuple):
    """A stretch of a file, which libclang's handle identifies."""

    file: int
    start: int
    end: int


class Diagnostic(NamedTuple):
    """One of libclang's errors."""

    file: int
    offset: int
    text: str


class _Headers(dict[str, Source]):
    """The headers that were read lately. All of CUTLASS and CCCL fits."""

    size = 0

    def __missing__(self, path: str) -> Source:
        if self.size > _KEPT_BYTES:
            self.clear()
            self.size = 0
        try:
            source = Source.read(path)
        except Error:
            source = Source(path, b"")  # One of the prelude's virtual files, or a header that is not text.
        self[path] = source
        self.size += len(source.data)
        return source


included_source = _Headers().__getitem__


class Files:
    def __init__(self, unit: lc.Unit, setup: Setup, headers_to_cover: frozenset[str] = frozenset()) -> None:
        """`headers_to_cover` holds the real paths of the headers that are checked as part of this unit."""
        self.unit = unit
        self.main = main = setup.source
        self._headers_to_cover = headers_to_cover
        self._declared_builtins = set(setup.unknown_builtins)
        self._nvidia = NvidiaHeaders(setup.folders)
        self._sources: dict[int, Source] = {}
        self._skipped: dict[int, list[tuple[int, int]]] = {}
        self._real_main = os.path.realpath(main.path)

    def source(self, file: int) -> Source:
        source = self._sources.get(file)
        if source is None:
            name = lc.file_name(file) if file else ""
            real = _real_path(name)
            tidy = os.path.normpath(name)
            if real == self._real_main:
                source = self.main
            else:
                source = included_source(tidy if _real_path(tidy) == real else real)
            self._sources[file] = source
        return source

    @cached_property
    def own(self) -> dict[int, Source]:
        """The user's files, as opposed to the prelude's and NVIDIA's."""
        return {file: self.source(file) for file in self.unit.files() if self._is_own(file)}

    @cached_property
    def prelude(self) -> int:
        """The handle of the header that comes before all others."""
        return self.unit.file(PRELUDE_HEADER)

    def _is_own(self, file: int) -> bool:
        path = _real_path(lc.file_name(file))
        return path == self._real_main or not (is_ours(path) or path in self._nvidia)

    @cached_property
    def real(self) -> dict[int, str]:
        """The real paths of the user's files."""
        return {file: _real_path(source.path) for file, source in self.own.items()}

    @cached_property
    def checked(self) -> set[int]:
        """The main file, and the headers that are checked as part of it."""
        paths = {self._real_main, *self._headers_to_cover}
        return {file for file, path in self.real.items() if path in paths}

    @cached_property
    def errors(self) -> dict[int, list[Diagnostic]]:
        """The errors of each file, in the order of the text."""
        found: dict[int, list[Diagnostic]] = {}
        for where, text in self.unit.errors():
            error = Diagnostic(*lc.file_position(where), text)
            if not self._is_error_directive(error):
                found.setdefault(error.file, []).append(error)
        return {file: sorted(errors) for file, errors in found.items()}

    def _is_error_directive(self, error: Diagnostic) -> bool:
        """Whether an error is an `#error`, which costs no code."""
        if error.file not in self.own:
            return False
        data = self.own[error.file].data
        line_start = data.rfind(b"\n", 0, error.offset) + 1
        return data.startswith(b"error", error.offset) and data[line_start : error.offset].strip() == b"#"

    @cached_property
    def own_errors(self) -> list[Diagnostic]:
        return [error for file in self.own for error in self.errors.get(file, ())]

    def is_builtin(self, name: str) -> bool:
        """Whether a name is that of a builtin which is judged, or is meant to be one."""
        if not name.startswith(PREFIX):
            return False
        return bool(FAMILY.fullmatch(name) or gate_of(name)) or name in self.undeclared_builtins

    @cached_property
    def undeclared_builtins(self) -> set[str]:
        """The names that look like a builtin's, and that neither Clang nor the code declares."""
        matches = (_UNDECLARED_BUILTIN.match(error.text) for error in self.own_errors)
        return {
            match[1] for match in matches if match and not is_always_there(match[1])
        } | self._declared_builtins

    @cached_property
    def missing_headers(self) -> list[str]:
        matches = (re.match(r"'(.+)' file not found", error.text) for error in self.own_errors)
        return list(dict.fromkeys(match[1] for match in matches if match))

    def skipped(self, file: int) -> list[tuple[int, int]]:
        """The byte ranges of a file's inactive `#if` branches, in order."""
        if file not in self._skipped:
            self._skipped[file] = sorted(self.unit.skipped(file))
        return self._skipped[file]

    def skipped_between(self, file: int, start: int, end: int) -> list[tuple[int, int]]:
        # libclang goes through all of the unit to answer, so a function with no directive does not ask.
        if file not in self.own or self.own[file].data.find(b"#", start, end) < 0:
            return []
        ranges = self.skipped(file)
        return ranges[bisect_left(ranges, (start,)) : bisect_left(ranges, (end,))]

    def is_skipped(self, file: int, offset: int) -> bool:
        ranges = self.skipped(file)
        before = bisect_left(ranges, (offset + 1,))
        return before > 0 and offset < ranges[before - 1][1]

    def statement(self, file: int, start: int) -> tuple[int, int]:
        """The range of the call or asm statement that starts here."""
        return start, statement_end(self.source(file).data, start)

    def errors_in(self, cursor: lc.Cursor) -> list[Diagnostic]:
        return self.errors_between(*self.range(cursor)) if self.errors else []

    def errors_in_statement(self, file: int, start: int) -> list[Diagnostic]:
        """The errors from here to the next `;`. Clang may have left the faulty part out of the tree."""
        if file not in self.errors:
            return []
        return self.errors_between(file, start, code_of(self.source(file)).find(b";", start))

    def errors_between(self, file: int, start: int, end: int) -> list[Diagnostic]:
        errors = self.errors.get(file, [])
        return errors[bisect_left(errors, (file, start)) : bisect_left(errors, (file, end + 1))]

    def range(self, cursor: lc.Cursor) -> Range:
        """Where a cursor's text stands. For text from a macro's definition, that is the macro's use."""
        extent = lc.extent(cursor)
        file, start = lc.file_position(lc.begin(extent))
        end_file, end = lc.file_position(lc.end(extent))
        return Range(file, start, end if end_file == file and end > start else self.word_end(file, start))

    def word_end(self, file: int, start: int) -> int:
        word = re.compile(rb"\w*").match(self.source(file).data, start)
        return word.end() if word else start

    def span(self, cursor: lc.Cursor) -> Span:
        file, start, end = self.range(cursor)
        return self.source(file).span(start, end)

    def name_span(self, cursor: lc.Cursor) -> Span:
        return self.word_span(*lc.file_position(lc.location(cursor)))

    def word_span(self, file: int, start: int) -> Span:
        return self.source(file).span(start, self.word_end(file, start))

    def text(self, cursor: lc.Cursor, whole: lc.Cursor) -> str | None:
        """A part of an expression as written, on one line. None where one macro made both."""
        file, start, end = self.range(cursor)
        if (file, start) == self.range(whole)[:2]:
            return None
        text = self.quoted(Range(file, start, end))
        return text if text and text.count("(") == text.count(")") else None

    def quoted(self, place: Range) -> str:
        """Some text on one line, without its comments."""
        written = self.source(place.file).data[place.start : min(place.end, place.start + _LONGEST_QUOTE)]
        return " ".join(_NO_CODE.sub(" ", decode(written)).split())
