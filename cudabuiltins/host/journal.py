"""What the processes of a program tell `run`. Each entry is written at once, so a crash loses none."""

import os
import pickle
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cudabuiltins.model.coverage import Counted
from cudabuiltins.model.errors import Error
from cudabuiltins.model.results import Event, Finding, Site, Unanalysed
from cudabuiltins.model.scenes import Scene

#: It names the journal of the test that is running. With none, each process has its own.
JOURNAL_VARIABLE = "CUDABUILTINS_JOURNAL"
_PREFIX = "journal-"


class Shape(NamedTuple):
    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    smem: int


class Owner(NamedTuple):
    """The test or the process that the following entries come from."""

    name: str


class Loaded(NamedTuple):
    """A kernel that the following launches name."""

    key: Hashable
    sites: tuple[Site, ...]
    counted: tuple[Counted, ...]


class Started(NamedTuple):
    """A launch that no `Ended` follows was cut off."""

    shape: Shape
    file: str
    line: int


class Ended(NamedTuple):
    shape: Shape
    #: It tells its kernel from others of the same name.
    key: Hashable = None
    findings: tuple[Finding, ...] = ()
    gap: Unanalysed | None = None
    #: The fault that stopped it.
    halt: Finding | None = None
    is_judged: bool = True
    instructions: int = 0
    #: How often each of its kernel's counted operations was done.
    actions: tuple[int, ...] = ()
    timeline: tuple[Event, ...] = ()
    scenes: tuple[Scene, ...] = ()


class Broken(NamedTuple):
    """Why the run as a whole cannot go on, such as a fault of ours."""

    message: str


#: A finding or a gap by itself is of a call between launches.
Entry = Owner | Loaded | Started | Ended | Finding | Unanalysed | Broken


def journal_path(folder: str) -> str:
    """That of this process."""
    return os.path.join(folder, f"{_PREFIX}{os.getpid():09}")


#: A loop's launches have equal entries.
_pickled = lru_cache(maxsize=64, typed=True)(pickle.dumps)


class Journal:
    def __init__(self, path: str) -> None:
        self._file = open(path, "ab", buffering=0)  # noqa: SIM115

    def add(self, entry: Entry) -> None:
        self._file.write(_pickled(entry))


def entries_in(file: BinaryIO) -> Iterator[Entry]:
    """From where the file stands. A process that was killed may have left half an entry."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)


def all_entries(folder: str) -> Iterator[Entry]:
    for path in sorted(Path(folder).glob(f"{_PREFIX}*")):
        with open(path, "rb") as file:
            yield from entries_in(file)


def report_failure(folder: str, error: Exception) -> None:
    """End the run with exit status 2."""
    message = str(error) if isinstance(error, Error) else f"a fault in cudabuiltins: {error!r}"
    Journal(journal_path(folder)).add(Broken(message))
