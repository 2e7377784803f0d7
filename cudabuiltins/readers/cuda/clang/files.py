"""The files of one translation unit: places in them, and where they did not compile."""

import os
import re
from bisect import bisect_left
from functools import cached_property, lru_cache

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source, Span, decode
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.prelude import Setup, foreign_folders
from cudabuiltins.readers.cuda.markers import statement_end

_LONGEST_QUOTE, _KEPT_BYTES = 400, 64 << 20
_real_path = lru_cache(maxsize=1 << 16)(os.path.realpath)


class _Headers(dict[str, Source]):
    """Those that were read lately. All of CUTLASS and CCCL fits."""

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
    def __init__(self, unit: lc.Unit, setup: Setup, wards: frozenset[str] = frozenset()) -> None:
        self.unit = unit
        self.main = main = setup.source
        self._wards = wards
        foreign = foreign_folders(setup.dialect, setup.toolkit)
        self._foreign = tuple(os.path.join(os.path.abspath(folder), "") for folder in foreign)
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
        paths = {file: os.path.abspath(lc.file_name(file)) for file in self.unit.files()}
        main = os.path.abspath(self.main.path)
        own = (file for file, path in paths.items() if path == main or not path.startswith(self._foreign))
        return {file: self.source(file) for file in own}

    @cached_property
    def real(self) -> dict[int, str]:
        """The real paths of the user's files."""
        return {file: _real_path(source.path) for file, source in self.own.items()}

    @cached_property
    def subjects(self) -> set[int]:
        """The main file, and the headers that are checked as part of it."""
        return {
            file for file, source in self.own.items() if source is self.main or self.real[file] in self._wards
        }

    @cached_property
    def errors(self) -> dict[int, list[tuple[int, str]]]:
        """For each file, the offsets and texts of libclang's errors. They serve to explain gaps."""
        found: dict[int, list[tuple[int, str]]] = {}
        for where, text in self.unit.errors():
            file, offset = lc.file_position(where)
            found.setdefault(file, []).append((offset, text))
        return {file: sorted(errors) for file, errors in found.items()}

    @cached_property
    def own_errors(self) -> list[tuple[int, int, str]]:
        """The file, offset and text of each error in the user's files."""
        return [(file, offset, text) for file in self.own for offset, text in self.errors.get(file, ())]

    @cached_property
    def missing_headers(self) -> list[str]:
        texts = (text for _, _, text in self.own_errors)
        return [match[1] for text in texts if (match := re.match(r"'(.+)' file not found", text))]

    def skipped(self, file: int) -> list[tuple[int, int]]:
        if file not in self._skipped:
            self._skipped[file] = sorted(self.unit.skipped(file))
        return self._skipped[file]

    def skipped_between(self, file: int, start: int, end: int) -> list[tuple[int, int]]:
        # libclang goes through all of the unit to answer, so a function with no directive does not ask.
        ranges = (
            self.skipped(file) if file in self.own and self.own[file].data.find(b"#", start, end) >= 0 else []
        )
        return ranges[bisect_left(ranges, (start,)) : bisect_left(ranges, (end,))]

    def is_skipped(self, file: int, offset: int) -> bool:
        ranges = self.skipped(file)
        before = bisect_left(ranges, (offset + 1,))
        return before > 0 and offset < ranges[before - 1][1]

    def statement(self, file: int, start: int) -> tuple[int, int]:
        """The range of the call or asm statement that starts here."""
        return start, statement_end(self.source(file).data, start)

    def errors_in(self, cursor: lc.Cursor) -> list[tuple[int, str]]:
        file, start, end = self.range(cursor)
        errors = self.errors.get(file, [])
        return errors[bisect_left(errors, (start, "")) : bisect_left(errors, (end + 1, ""))]

    def range(self, cursor: lc.Cursor) -> tuple[int, int, int]:
        """File, start and end. For text from a macro's definition, that is the macro's use."""
        extent = lc.extent(cursor)
        file, start = lc.file_position(lc.begin(extent))
        end_file, end = lc.file_position(lc.end(extent))
        return file, start, end if end_file == file and end > start else self.word_end(file, start)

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
        written = self.source(file).data[start:end]
        text = " ".join(re.sub(r"//.*|/\*(?s:.*?)\*/|\\\r?\n", " ", decode(written[:_LONGEST_QUOTE])).split())
        return text if text and text.count("(") == text.count(")") else None
