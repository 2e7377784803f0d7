"""Tells whether files have changed. It asks the file system, as not every editor watches files."""

import time
from collections.abc import Iterable

from cudabuiltins.analysis.cache import stamp_of

#: The clock of a file system may lag by a tick.
_TICK_NS = 10_000_000
#: Differs from the stamp of any file, and from that of none.
_UNSURE = (-1, -1)


class Stamps:
    """The time and size that some files had when they were read. One that is absent counts too."""

    def __init__(self) -> None:
        self._stamps: dict[str, tuple[int, int] | None] = {}

    def add(self, paths: Iterable[str], since_ns: int) -> None:
        """Note files that were read after some moment. One that was written after it counts as changed."""
        for path in paths:
            if path not in self._stamps:
                stamp = stamp_of(path)
                is_newer = stamp is not None and since_ns - _TICK_NS <= stamp[0] <= time.time_ns()
                self._stamps[path] = _UNSURE if is_newer else stamp

    def of(self, paths: Iterable[str]) -> "Stamps":
        """Those of some of the files."""
        part = Stamps()
        part._stamps = {path: self._stamps[path] for path in paths}
        return part

    def have_changed(self) -> bool:
        return any(stamp_of(path) != stamp for path, stamp in self._stamps.items())
