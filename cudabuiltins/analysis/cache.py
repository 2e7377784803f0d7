"""Keeps what was made of each file, under a digest of all that went into it. Any entry may be lost."""

import hashlib
import os
import pickle
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import diskcache
import platformdirs

#: Past this size, the oldest entries go.
MAX_BYTES = 1 << 30
T = TypeVar("T")


class _Content(NamedTuple):
    digest: bytes
    #: The file's time and size from before it was read.
    stamp: tuple[int, int] | None


def cache_home() -> str:
    return os.environ.get("CUDABUILTINS_CACHE_DIR") or platformdirs.user_cache_dir("cudabuiltins")


def _folder() -> str:
    return os.path.join(cache_home(), "outcomes")


@cache
def _database() -> Any:
    os.makedirs(_folder(), mode=0o700, exist_ok=True)
    # With every value in the database, a write that fails leaves no file behind.
    return diskcache.Cache(_folder(), timeout=5, size_limit=MAX_BYTES, disk_min_file_size=MAX_BYTES)


@contextmanager
def _failure_tolerated() -> Iterator[None]:
    try:
        yield
    except (OSError, zlib.error, sqlite3.OperationalError, diskcache.Timeout):
        pass
    except sqlite3.DatabaseError:  # It is damaged, and will start afresh.
        shutil.rmtree(_folder(), ignore_errors=True)
        _database.cache_clear()


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()


def stamp_of(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        info = os.stat(path)
        return info.st_ctime_ns, info.st_size
    return None


@cache
def _package_digest() -> bytes:
    """A digest of the package's files. It stands for the version, and changes with any edit too."""
    home = os.path.dirname(os.path.dirname(__file__))
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(home) for name in names)
    return _digest([(path, stamp_of(path)) for path in sorted(paths) if not path.endswith(".pyc")])


@cache
def _content(path: str) -> _Content:
    stamp = stamp_of(path)
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return _Content(hashlib.file_digest(file, "sha256").digest(), stamp)
    return _Content(b"", stamp)


class Entry(Generic[T]):
    """The one slot of a file under some options. A new outcome replaces the old."""

    def __init__(
        self, path: str, options: object, inputs: Iterable[str], context: object, is_local: bool = True
    ) -> None:
        """An outcome holds for as long as the file, its other `inputs` and the `context` stay the same.

        A local one serves only the current folder, from which its paths may start.
        """
        self._inputs = [path, *inputs]
        self._slot = _digest(is_local and os.getcwd(), path, options)
        self._key = _digest(
            _package_digest(), context, [(each, _content(each).digest) for each in self._inputs]
        )

    def load(self) -> T | None:
        with _failure_tolerated():
            value = _database().get(self._slot)
            if isinstance(value, bytes) and value.startswith(self._key):
                outcome: T = pickle.loads(zlib.decompress(value.removeprefix(self._key)))
                return outcome
        return None

    def store(self, outcome: T) -> None:
        if any(_content(each).stamp != stamp_of(each) for each in self._inputs):
            return  # What was read may not be what the digests are of.
        with _failure_tolerated():
            _database().set(self._slot, self._key + zlib.compress(pickle.dumps(outcome), level=1))
