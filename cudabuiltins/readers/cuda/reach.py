"""Tells from text alone whether a file can reach an asynchronous operation, which spares most parses."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.markers import WRAPPER_NAME, may_hold_operations

_INCLUDE = re.compile(rb'#[ \t]*(?:include(?:_next)?|import)\b[ \t]*(?:"([^"\r\n]*)"|<([^>\r\n]*)>)?')


class _Header(NamedTuple):
    suspect: bool
    includes: tuple[str, ...]


def can_reach_operation(source: Source, folders: tuple[str, ...]) -> bool:
    """Every `#include` counts, whatever `#if` it is under."""
    first = _examined(source, folders)
    if first.suspect or WRAPPER_NAME.search(source.data):
        return True
    seen, pending = set(first.includes), list(first.includes)
    while pending:
        header = _header(pending.pop(), folders)
        if header.suspect:
            return True
        pending += (path for path in header.includes if path not in seen)
        seen.update(header.includes)
    return False


@lru_cache(maxsize=1 << 16)
def _header(path: str, folders: tuple[str, ...]) -> _Header:
    try:
        return _examined(Source.read(path), folders)
    except Error:
        return _Header(True, ())


def _examined(source: Source, folders: tuple[str, ...]) -> _Header:
    if may_hold_operations(source):
        return _Header(True, ())
    paths = []
    for quoted, angled in _INCLUDE.findall(source.data):
        if not (quoted or angled):  # A macro names the file.
            return _Header(True, ())
        candidates = (
            os.path.join(folder, os.fsdecode(quoted or angled))
            for folder in (os.path.dirname(source.path), *folders)
        )
        paths += [
            os.path.realpath(path) for path in candidates if os.path.exists(path) and not os.path.isdir(path)
        ]
    return _Header(False, tuple(paths))
