"""Turns the paths of a command line into the files to read."""

import os
from collections.abc import Callable, Iterable, Iterator

from cudabuiltins.model.results import Unreadable
from cudabuiltins.model.source import decode
from cudabuiltins.project.settings import matcher, upward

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


Matcher = Callable[[str], bool | None]


def find_files(paths: Iterable[str], excluded: Matcher | None) -> tuple[list[str], list[Unreadable]]:
    """Each file once. Hidden, ignored and excluded ones are taken only if they are named."""
    files: dict[str, str] = {}
    problems: list[Unreadable] = []
    for path in paths:
        if "\0" in path:
            problems.append(Unreadable(path, "a path cannot hold a null character"))
            continue
        found = list(_walk(path, problems, excluded)) if os.path.isdir(path) else [path]
        if not found:
            problems.append(Unreadable(path, "no source that can be checked is in this folder"))
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values()), problems


def _gitignore(folder: str) -> list[Matcher]:
    path = os.path.join(folder, ".gitignore")
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return []
    with open(path, "rb") as file:
        return [matcher(folder, decode(file.read()).splitlines())]


def _walk(top: str, problems: list[Unreadable], excluded: Matcher | None) -> Iterator[str]:
    def refused(error: OSError) -> None:
        problems.append(Unreadable(error.filename, str(error.strerror).lower()))

    def is_wanted(path: str, matchers: list[Matcher]) -> bool:
        """The nearest `.gitignore` that speaks of a path decides."""
        ignored = next((verdict for each in matchers if (verdict := each(path)) is not None), False)
        return not (ignored or (excluded and excluded(path)))

    above = list(upward([top]))[1:]
    in_repository = above and os.path.exists(os.path.join(above[-1], ".git"))
    outer = [each for folder in above if in_repository for each in _gitignore(folder)]
    # A folder that is named is searched even if its repository ignores it.
    inherited = {top: [] if any(each(os.path.join(top, "")) for each in outer) else outer}
    for folder, folders, names in os.walk(top, onerror=refused):
        matchers = _gitignore(folder) + inherited.pop(folder)
        visible = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(name for name in visible if is_wanted(os.path.join(folder, name, ""), matchers))
        inherited |= {os.path.join(folder, name): matchers for name in folders}
        for name in sorted(names):
            if name.lower().endswith(SUFFIXES) and is_wanted(path := os.path.join(folder, name), matchers):
                yield path.removeprefix(os.curdir + os.sep)


def include_folders(files: Iterable[str]) -> tuple[str, ...]:
    """The folders named `include` that these files lie in."""
    mark = f"{os.sep}include{os.sep}"
    return tuple(
        sorted(
            {((os.sep + file).rpartition(mark)[0] + mark)[1:-1] for file in files if mark in os.sep + file}
        )
    )
