"""Turns the paths of a command line into the files to read."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from cudabuiltins.model.errors import Error, cause_of
from cudabuiltins.model.results import Unreadable
from cudabuiltins.model.source import Source, decode
from cudabuiltins.project.patterns import Patterns
from cudabuiltins.project.repository import folder_of, ignored_paths, is_top, top_of, tracked_headers
from cudabuiltins.readers.languages import SUFFIXES, suffix_of

#: Whether the settings exclude a path, given whether it is a folder.
Excludes = Callable[[str, bool], bool]
#: Git takes these lines of a `.gitignore` to match nothing.
_EMPTY_PATTERN = re.compile(r"!\s*|.*(?<!\\)\\")


class _Ignores(NamedTuple):
    """What is ignored in a folder: as git says, or outside a checkout as the `.gitignore` files do."""

    by_git: set[str] | None = None
    patterns: tuple[Patterns, ...] = ()  # innermost first

    def within(self, folder: str, is_named: bool) -> "_Ignores":
        by_git = ignored_paths(folder) if is_named or is_top(folder) else self.by_git
        return (
            _Ignores(by_git) if by_git is not None else _Ignores(None, (*_gitignore(folder), *self.patterns))
        )

    def has(self, path: str, is_folder: bool) -> bool:
        if self.by_git is not None:
            return os.path.abspath(path) in self.by_git
        verdicts = (each.match(path, is_folder) for each in self.patterns)
        return next((verdict for verdict in verdicts if verdict is not None), False)


def find_files(paths: Iterable[str], excludes: Excludes) -> tuple[list[str], list[Unreadable]]:
    """Each file once, and the problems met. Hidden, ignored and excluded ones are taken only if named."""
    files: dict[str, str] = {}
    problems: list[Unreadable] = []
    for path in paths:
        if "\0" in path:
            problems.append(Unreadable(path, "a path cannot hold a null character"))
            continue
        found = list(_walk(path, problems, excludes)) if os.path.isdir(path) else [path]
        if not found:
            problems.append(Unreadable(path, "no source that can be checked is in this folder"))
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values()), problems


def _gitignore(folder: str) -> list[Patterns]:
    with suppress(Error):
        lines = decode(Source.read(os.path.join(folder, ".gitignore")).data).splitlines()
        return [Patterns(folder, (line for line in lines if not _EMPTY_PATTERN.fullmatch(line)))]
    return []


def _walk(top: str, problems: list[Unreadable], excludes: Excludes) -> Iterator[str]:
    def refused(error: OSError) -> None:
        problems.append(Unreadable(error.filename, cause_of(error)))

    def is_wanted(path: str, is_folder: bool) -> bool:
        return not (ignores.has(path, is_folder) or excludes(path, is_folder))

    inherited = {top: _Ignores()}
    for folder, folders, names in os.walk(top, onerror=refused):
        ignores = inherited.pop(folder).within(folder, is_named=folder == top)
        visible = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(name for name in visible if is_wanted(os.path.join(folder, name), True))
        inherited |= {os.path.join(folder, name): ignores for name in folders}
        for name in sorted(names):
            path = os.path.join(folder, name)
            if suffix_of(name) in SUFFIXES and is_wanted(path, False):
                yield path.removeprefix(os.curdir + os.sep)


def include_folders(files: list[str]) -> tuple[str, ...]:
    """The folders named `include` that these files lie in, and all such folders of their repositories."""
    tops = set(filter(None, map(top_of, set(map(folder_of, files)))))
    paths = [*map(os.path.abspath, files), *(path for top in tops for path in tracked_headers(top))]
    mark = f"{os.sep}include{os.sep}"
    folders = {os.path.join(path.rpartition(mark)[0] or os.sep, "include") for path in paths if mark in path}
    is_absolute = any(map(os.path.isabs, files))
    return tuple(sorted(folders if is_absolute else map(os.path.relpath, folders)))
