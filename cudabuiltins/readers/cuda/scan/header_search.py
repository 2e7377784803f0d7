"""Finds a header as a compiler does, or else in the project's own folders."""

import filecmp
import os
from functools import lru_cache
from itertools import groupby

_USUAL_FOLDERS = ("", "include", "src")
_SYSTEM_FOLDERS = (os.path.abspath(os.sep), "/usr", "/usr/local")


@lru_cache(maxsize=1 << 16)
def find_header(name: str, folders: tuple[str, ...]) -> str | None:
    """The real path of the first header of this name in these folders."""
    paths = (os.path.join(folder, name) for folder in folders)
    found = (path for path in paths if os.path.exists(path) and not os.path.isdir(path))
    return next(map(os.path.realpath, found), None)


@lru_cache(maxsize=1 << 16)
def nearest_folders(name: str, home: str, roots: tuple[str, ...]) -> tuple[str, ...]:
    """The folders nearest to `home` that hold a header. There are several only if their headers differ."""
    for folders in (*_around(home), *_by_distance(roots, home)):
        distinct: list[str] = []
        for folder in folders:
            path = find_header(name, (folder,))
            if path and not any(is_same_header(path, os.path.join(other, name)) for other in distinct):
                distinct.append(folder)
        if distinct:
            return tuple(distinct)
    return ()


def guessed_folders(home: str, roots: tuple[str, ...]) -> list[str]:
    """Every folder in which `nearest_folders` looks."""
    return [*(folder for group in _around(home) for folder in group), *roots]


def is_same_header(one: str, other: str) -> bool:
    return one == other or filecmp.cmp(one, other, shallow=False)


@lru_cache(maxsize=1 << 12)
def _around(folder: str) -> list[list[str]]:
    """The usual folders beside a file and above it, up to the top of its repository."""
    absolute = os.path.abspath(folder)
    is_top = os.path.exists(os.path.join(folder, ".git"))
    # A folder such as /tmp or /home is no project, unless the check runs in it.
    is_common = os.path.dirname(absolute) == os.path.abspath(os.sep) and absolute != os.getcwd()
    if absolute in _SYSTEM_FOLDERS or (is_common and not is_top):
        return []
    here = [os.path.normpath(os.path.join(folder, name)) for name in _USUAL_FOLDERS]
    above = [] if is_top else _around(os.path.normpath(os.path.join(folder, os.pardir)))
    return [list(filter(os.path.isdir, here)), *above]


@lru_cache(maxsize=1024)
def _by_distance(roots: tuple[str, ...], home: str) -> list[list[str]]:
    """The roots in groups, by how far up from `home` the way to each goes."""

    def distance(root: str) -> int:
        return os.path.relpath(root, home or os.curdir).split(os.sep).count(os.pardir)

    return [list(group) for _, group in groupby(sorted(roots, key=distance), key=distance)]
