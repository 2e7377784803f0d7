"""Follows a file's `#include`s in its text alone.

That tells what its outcome depends on, and which of the project's own folders hold the headers that no `-I`
does. Every `#include` counts, whatever `#if` it is under.
"""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.clang.prelude import is_provided

_INCLUDE = re.compile(
    rb"(?:#[ \t]*(?:include(?:_next)?|import)\b|__has_include[ \t]*\()[ \t]*"
    rb'(?:"([^"\r\n\0]*)"|<([^>\r\n\0]*)>|[A-Z_]\w*+(?![ \t]*\())'
)
_PRAGMA_IN_MACRO = re.compile(rb"(define[ \t]+\w+[ \t]+)(#[ \t]*pragma[\w \t()]*)")
_USUAL_FOLDERS = ("", "include", "src")


class _Text(NamedTuple):
    #: Each name that it includes, and whether that is in quotes.
    names: tuple[tuple[str, bool], ...] = ()
    builtins: bool = False
    whole: bool = False  # False if it could not be read, or a plain macro names one of its headers
    #: The text as Clang can read it, if it has a macro that only nvcc can expand.
    mended: bytes | None = None
    size: int = 0
    strings: bool = False


class Reach(NamedTuple):
    source: Source
    headers: tuple[str, ...]
    #: With the folders that were found for headers.
    dialect: Dialect
    builtins: bool
    partial: tuple[str, ...]  # the files, itself among them, whose includes are not all known
    missing: frozenset[str]
    direct: frozenset[str]  # the headers that the file itself names
    mended: tuple[tuple[str, bytes], ...]
    size: int  # in bytes, with the headers
    strings: bool  # whether any of them seems to use `std::string`

    def is_far(self, header: str) -> bool:
        """Whether it is most likely a library's, of which the file uses a small part."""
        home = os.path.dirname(os.path.realpath(self.source.path))
        return header not in self.direct and not header.startswith(os.path.join(home, ""))


@lru_cache(maxsize=1)
def reach_of(source: Source, dialect: Dialect) -> Reach:
    home = os.path.dirname(source.path)
    given, found = dialect.include, dict[str, None]()
    forced = _Text(tuple((name, True) for name in dialect.forced), whole=True)
    pending, seen = [(os.curdir, forced), (home, _examined(source))], dict[str, None]()
    direct, missing = set(), set()
    for at, (folder, text) in enumerate(pending):
        for name, quoted in text.names:
            path = _find(name, (folder, *given) if quoted else given)
            if path is None and not is_provided(name):
                path = _find(name, tuple(found))
                if path is None and (place := _nearest(name, home, dialect.roots)) is not None:
                    found[place] = None
                    path = _find(name, (place,))
            if path is None:
                missing.add(name)
            elif at < 2:
                direct.add(path)
            if path and path not in seen:
                seen[path] = None
                pending.append((os.path.dirname(path), _header(path)))
    files = list(zip((source.path, *seen), (text for _, text in pending[1:]), strict=True))
    return Reach(
        source,
        tuple(seen),
        dialect._replace(found=tuple(found)),
        any(text.builtins for _, text in files),
        tuple(path for path, text in files if not text.whole),
        frozenset(missing),
        frozenset(direct),
        tuple((path, text.mended) for path, text in files if text.mended),
        sum(text.size for _, text in files),
        any(text.strings for _, text in files),
    )


@lru_cache(maxsize=1 << 16)
def _find(name: str, folders: tuple[str, ...]) -> str | None:
    paths = (os.path.join(folder, name) for folder in folders)
    return next(
        (os.path.realpath(path) for path in paths if os.path.exists(path) and not os.path.isdir(path)), None
    )


@lru_cache(maxsize=1 << 16)
def _nearest(name: str, home: str, roots: tuple[str, ...]) -> str | None:
    """A folder around the file that holds the header, or else the nearest `include` folder that does."""
    near = sorted(roots, key=lambda root: os.path.relpath(root, home or os.curdir).count(os.pardir))
    return next((folder for folder in (*_around(home), *near) if _find(name, (folder,))), None)


def _around(folder: str) -> Iterator[str]:
    """It stops at the top of a repository, and stays out of the system's folders."""
    while os.path.abspath(folder).count(os.sep) > 1 and not os.path.abspath(folder).startswith("/usr"):
        yield from (os.path.normpath(os.path.join(folder, name)) for name in _USUAL_FOLDERS)
        if os.path.exists(os.path.join(folder, ".git")):
            return
        folder = os.path.normpath(os.path.join(folder, os.pardir))


@lru_cache(maxsize=1 << 16)
def _header(path: str) -> _Text:
    try:
        return _examined(Source.read(path))
    except Error:
        return _Text()


def _examined(source: Source) -> _Text:
    names = [
        (os.fsdecode(quoted or angled), bool(quoted)) for quoted, angled in _INCLUDE.findall(source.data)
    ]
    builtins = b"__nvvm_cp_async" in source.data or b"__nvvm_mbarrier" in source.data
    mended, count = _PRAGMA_IN_MACRO.subn(lambda macro: macro[1] + b" " * len(macro[2]), source.data)
    whole = all(name for name, _ in names)
    strings = any(
        word in source.data for word in (b"std::string", b"std::to_string", b"namespace std;", b".str()")
    )
    named = tuple(each for each in names if each[0])
    return _Text(named, builtins, whole, mended if count else None, len(source.data), strings)
