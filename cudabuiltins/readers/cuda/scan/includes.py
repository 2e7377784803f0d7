"""Follows a file's `#include`s in its text alone.

That tells what its outcome depends on, and which of the project's own folders hold the headers that no `-I`
does. Every `#include` counts, whatever `#if` it is under.
"""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.clang.files import included_source
from cudabuiltins.readers.cuda.clang.prelude import is_provided
from cudabuiltins.readers.cuda.scan.header_search import (
    find_header,
    guessed_folders,
    is_same_header,
    nearest_folders,
)
from cudabuiltins.readers.cuda.scan.include_lines import (
    Include,
    IncludeLines,
    MacroInclude,
    expansions,
    include_lines,
)
from cudabuiltins.toolchain.toolkit import NvidiaHeaders

_PRAGMA_IN_MACRO = re.compile(rb"(define[ \t]+\w+[ \t]+)(#[ \t]*pragma[\w \t()]*)")
_STRING_WORDS = (b"std::string", b"std::to_string", b"namespace std;", b".str()")


class _Summary(NamedTuple):
    """What is kept of each file's text."""

    lines: IncludeLines
    size: int = 0
    uses_builtins: bool = False
    uses_strings: bool = False
    #: The text as Clang can read it, if it has a macro that only nvcc can expand.
    replacement: bytes | None = None


@dataclass(frozen=True, eq=False)
class Includes:
    """A file with all that it may include."""

    source: Source
    #: The options, with the folders that were found for headers.
    dialect: Dialect
    #: The real paths of all the headers, of those that are not NVIDIA's, and of those that the file names.
    headers: tuple[str, ...]
    own_headers: tuple[str, ...]
    direct: frozenset[str]
    #: False if the text does not show every header's name.
    complete: bool
    #: The names that the user's files include and that no folder of theirs holds.
    missing: frozenset[str]
    #: The names that could each be one of several headers, with the paths of those.
    ambiguous: dict[str, tuple[str, ...]]
    _summaries: dict[str, _Summary]

    @cached_property
    def size(self) -> int:
        return sum(each.size for each in self._summaries.values())

    @property
    def uses_builtins(self) -> bool:
        return any(each.uses_builtins for each in self._summaries.values())

    @property
    def uses_strings(self) -> bool:
        return any(each.uses_strings for each in self._summaries.values())

    @property
    def replacements(self) -> tuple[tuple[str, bytes], ...]:
        """The files to read in place of those on the disk. One that may be the wrong header is left empty."""
        mended = [(path, each.replacement) for path, each in self._summaries.items() if each.replacement]
        return (*mended, *((path, b"") for path in self.masked))

    @cached_property
    def masked(self) -> dict[str, str]:
        """The ambiguous headers that a folder which was found for another would supply, with their names."""
        paths = {name: find_header(name, self.dialect.found) for name in self.ambiguous}
        return {path: name for name, path in paths.items() if path}

    @cached_property
    def _home(self) -> str:
        return os.path.join(os.path.dirname(os.path.realpath(self.source.path)), "")

    def places_of_missing(self) -> list[str]:
        """The paths at which a new file would supply a missing header."""
        dialect, home = self.dialect, os.path.dirname(self.source.path)
        folders = {home, *map(os.path.dirname, self.own_headers), *dialect.quote_include, *dialect.folders}
        folders.update(guessed_folders(home, dialect.roots))
        names = [name for name in self.missing if not is_provided(name)]
        return [os.path.join(folder, name) for folder in folders for name in names]

    def is_library_header(self, header: str) -> bool:
        """Whether a header is most likely a library's, of which the file uses a small part."""
        return header not in self.direct and not header.startswith(self._home)


@lru_cache(maxsize=8)
def includes_of(source: Source, dialect: Dialect) -> Includes:
    return _Walk(source, dialect).result()


def scan(path: str, dialect: Dialect) -> tuple[Dialect, bool]:
    """The options with the folders of the file's own headers, and whether it uses the builtins.

    It runs in a worker, as the scan keeps what it has read for as long as its process lives.
    """
    includes = includes_of(Source.read(path), dialect)
    return includes.dialect, includes.uses_builtins


def macros_as_source(dialect: Dialect) -> Source:
    """The `-D` flags as the lines of a header."""
    lines = (f"#define {flag[2:].replace('=', ' ', 1)}\n" for flag in dialect.macros if flag.startswith("-D"))
    return Source("<command line>", os.fsencode("".join(lines)))


class _Walk:
    def __init__(self, source: Source, dialect: Dialect) -> None:
        self._source, self._dialect = source, dialect
        self._home = os.path.dirname(source.path)
        self._folders = dialect.folders
        self._main = _summarised(source)
        self._headers: dict[str, _Summary] = {}
        self._unvisited: deque[str] = deque()
        self._direct: set[str] = set()
        self._missing: set[str] = set()
        self._ambiguous: dict[str, tuple[str, ...]] = {}
        #: The project's folders that were found to hold headers, and the header that each name was taken for.
        self._found: tuple[str, ...] = ()
        self._guessed: dict[str, str] = {}
        #: The names for which a guess was tried, and those that macros gave.
        self._settled: set[str] = set()
        self._computed: set[str] = set()
        self._complete = True

    def result(self) -> Includes:
        for name in (*self._dialect.macro_headers, *self._dialect.forced_headers):
            self._direct.update(self._add(Include(name, quoted=True), os.curdir))
        for include in self._main.lines.names:
            self._direct.update(self._add(include, self._home))
        while True:
            self._visit_headers()
            own = self._own_files()
            self._add_macro_includes(own)
            self._retry_missing()
            if not self._unvisited:
                break
        self._note_shadowed_guesses()
        named = {include.name for each in own.values() for include in each.lines.names} | self._computed
        return Includes(
            self._source,
            self._dialect._replace(found=self._found),
            headers=tuple(self._headers),
            own_headers=tuple(path for path in own if path in self._headers),
            direct=frozenset(self._direct),
            complete=self._complete and all(each.lines.complete for each in own.values()),
            missing=frozenset(self._missing).intersection(named),
            ambiguous=self._ambiguous,
            _summaries=self._headers | {self._source.path: self._main},
        )

    def _visit_headers(self) -> None:
        while self._unvisited:
            path = self._unvisited.popleft()
            found, others = _resolved(path, self._dialect.quote_include, self._folders)
            self._enqueue(found)
            for include in others:
                if include.next or include.name not in self._settled:
                    self._add(include, os.path.dirname(path))

    def _enqueue(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._headers:
                self._headers[path] = _header(path)
                self._unvisited.append(path)

    def _own_files(self) -> dict[str, _Summary]:
        """NVIDIA's headers are not analysed, so what their macros include does not matter."""
        nvidia = NvidiaHeaders((*self._dialect.quote_include, *self._folders, *self._found))
        own = {path: summary for path, summary in self._headers.items() if path not in nvidia}
        return own if os.path.realpath(self._source.path) in nvidia else own | {self._source.path: self._main}

    def _add_macro_includes(self, own: dict[str, _Summary]) -> None:
        uses = [(path, use) for path, summary in own.items() for use in summary.lines.macros]
        for path, use in uses:
            for include in self._expansions(use, own):
                if include is None:
                    self._complete = False
                    continue
                self._computed.add(include.name)
                added = self._add(include, os.path.dirname(path))
                if path == self._source.path:
                    self._direct.update(added)

    def _expansions(self, use: MacroInclude, own: dict[str, _Summary]) -> Iterator[Include | None]:
        yield from expansions(use, macros_as_source(self._dialect).data)
        yield from expansions(use, self._source.data)
        for path in own:
            if path in self._headers and use.macro in _macro_names(path):
                yield from expansions(use, included_source(path).data)

    def _add(self, include: Include, folder: str) -> list[str]:
        """Note the headers that a line in this folder may include."""
        searched = (folder, *self._dialect.quote_include, *self._folders) if include.quoted else self._folders
        if include.next:
            found = [find_header(include.name, (each,)) for each in (*searched, *self._found)]
        else:
            found = [find_header(include.name, searched) or self._guess(include.name)]
        paths = [path for path in found if path]
        self._enqueue(paths)
        if not paths:
            self._missing.add(include.name)
        return paths

    def _guess(self, name: str) -> str | None:
        """The header in the project's own folders, unless it could be one of several."""
        if name in self._settled:
            return self._guessed.get(name)
        self._settled.add(name)
        if is_provided(name):
            return None
        folders = nearest_folders(name, self._home, self._dialect.roots)
        if len(folders) > 1:
            self._ambiguous[name] = tuple(os.path.join(folder, name) for folder in folders)
        path = find_header(name, folders) if len(folders) == 1 else find_header(name, self._found)
        if path is None:
            return None
        if find_header(name, self._found) is None:
            self._found += folders
        self._guessed[name] = path
        return path

    def _retry_missing(self) -> None:
        """A folder that was found for one header may hold another that was missing until then."""
        for name in sorted(self._missing) if self._found else ():
            if not is_provided(name) and (path := find_header(name, self._found)):
                self._missing.remove(name)
                self._guessed[name] = path
                self._enqueue([path])

    def _note_shadowed_guesses(self) -> None:
        """The parse takes a name from the first folder that holds it, which may be another's folder."""
        for name, path in self._guessed.items():
            taken = find_header(name, self._found)
            if taken and not is_same_header(taken, path):
                self._ambiguous[name] = (os.path.relpath(taken), os.path.relpath(path))


@lru_cache(maxsize=1 << 16)
def _header(path: str) -> _Summary:
    try:
        return _summarised(Source.read(path))
    except Error:
        return _Summary(IncludeLines(complete=False))


@lru_cache(maxsize=1 << 16)
def _resolved(
    header: str, quote_folders: tuple[str, ...], folders: tuple[str, ...]
) -> tuple[list[str], list[Include]]:
    """What a header includes from the given folders, which is the same for every includer, and the rest."""
    found, others = [], []
    for include in _header(header).lines.names:
        searched = (os.path.dirname(header), *quote_folders, *folders) if include.quoted else folders
        if not include.next and (path := find_header(include.name, searched)):
            found.append(path)
        else:
            others.append(include)
    return found, others


@lru_cache(maxsize=1 << 14)
def _macro_names(path: str) -> frozenset[str]:
    return frozenset(map(os.fsdecode, re.findall(rb"define[ \t]+(\w+)", included_source(path).data)))


def _summarised(source: Source) -> _Summary:
    data = source.data
    replacement, count = _PRAGMA_IN_MACRO.subn(lambda macro: macro[1] + b" " * len(macro[2]), data)
    return _Summary(
        include_lines(source),
        size=len(data),
        uses_builtins=any(
            start in data for start in (b"__nvvm_cp_async", b"__nvvm_mbarrier", b"__nvvm_barrier_cluster")
        ),
        uses_strings=any(word in data for word in _STRING_WORDS),
        replacement=replacement if count else None,
    )
