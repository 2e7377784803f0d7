"""Keeps each file's outcome, under a digest of all that went into it. Any entry may be lost at any time."""

import hashlib
import os
import pickle
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from tempfile import NamedTemporaryFile

from cudabuiltins.analysis.outcome import Outcome

_DIGEST_SIZE = 32
_STARTED = time.time_ns()


def _folder() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("CUDABUILTINS_CACHE_DIR") or os.path.join(home, "cudabuiltins")


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()


def _stamp(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        info = os.stat(path)
        return info.st_ctime_ns, info.st_size
    return None


@cache
def _code() -> bytes:
    """It stands for the version, and changes with any edit of the package too."""
    home = os.path.dirname(os.path.dirname(__file__))
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(home) for name in names)
    return _digest([(path, _stamp(path)) for path in sorted(paths) if not path.endswith(".pyc")])


@cache
def _content(path: str) -> tuple[object, bytes]:
    """A file's digest, with its stamp from before it was read."""
    stamp = _stamp(path)
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return stamp, hashlib.file_digest(file, "sha256").digest()
    return stamp, b""


class Entry:
    """The one slot of a file under some options. A new outcome replaces the old."""

    def __init__(self, path: str, options: object, inputs: Iterable[str], context: object) -> None:
        self._inputs = [path, *inputs]
        self._path = os.path.join(_folder(), _digest(os.getcwd(), path, options).hex())
        self._key = _digest(_code(), context, [(each, _content(each)[1]) for each in self._inputs])

    def load(self) -> Outcome | None:
        with suppress(OSError), open(self._path, "rb") as file:
            seal, data = file.read(_DIGEST_SIZE), file.read()
            if seal == hashlib.sha256(self._key + data).digest():
                outcome: Outcome
                outcome, more = pickle.loads(data)
                return outcome if all(_content(path)[1] == digest for path, digest in more) else None
        return None

    def store(self, outcome: Outcome, more: Collection[str]) -> None:
        """`more` holds the inputs that were not known beforehand."""
        edited = any(_content(each)[0] != _stamp(each) for each in self._inputs)
        if edited or any((_stamp(each) or (0,))[0] >= _STARTED for each in more):
            return  # What was read may not be what the digests are of.
        data = pickle.dumps((outcome, [(each, _content(each)[1]) for each in more]))
        with suppress(OSError):
            os.makedirs(_folder(), mode=0o700, exist_ok=True)
            with NamedTemporaryFile(dir=_folder(), delete=False) as file:
                file.write(hashlib.sha256(self._key + data).digest() + data)
            os.replace(file.name, self._path)
