"""Turns the paths of a command line into the files to read."""

import os
from collections.abc import Iterable, Iterator

from cudabuiltins.model.results import Unreadable

SUFFIXES = (
    ".ptx",
    ".ll",
    ".mlir",
    ".cu",
    ".cuh",
    ".c",
    ".cc",
    ".cpp",
    ".cxx",
    ".h",
    ".hh",
    ".hpp",
    ".hxx",
    ".inl",
)


def find_files(paths: Iterable[str]) -> tuple[list[str], list[Unreadable]]:
    """Each file once. A file that is named is taken whatever its suffix; hidden folders are passed over."""
    files: dict[str, str] = {}
    problems: list[Unreadable] = []
    for path in paths:
        if "\0" in path:
            problems.append(Unreadable(path, "a path cannot hold a null character"))
            continue
        found = list(_walk(path, problems)) if os.path.isdir(path) else [path]
        if not found:
            problems.append(Unreadable(path, "no source that can be checked is in this folder"))
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values()), problems


def _walk(top: str, problems: list[Unreadable]) -> Iterator[str]:
    def refused(error: OSError) -> None:
        problems.append(Unreadable(error.filename, str(error.strerror).lower()))

    for folder, folders, names in os.walk(top, onerror=refused):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(SUFFIXES):
                yield os.path.join(folder, name).removeprefix(os.curdir + os.sep)


def include_folders(files: Iterable[str]) -> tuple[str, ...]:
    """The folders named `include` that these files lie in."""
    mark = f"{os.sep}include{os.sep}"
    return tuple(
        sorted(
            {((os.sep + file).rpartition(mark)[0] + mark)[1:-1] for file in files if mark in os.sep + file}
        )
    )
