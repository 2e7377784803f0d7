"""Holds heavy jobs back while memory is short."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

#: What a parse of large source is expected to add to the memory in use.
HEAVY_BYTES = 2 << 30
_POLL_SECONDS = 0.5
_CONTAINER = "/sys/fs/cgroup"


def available_bytes() -> int:
    """The free memory of the machine, or of this process's container if that has less."""
    import psutil

    available: int = psutil.virtual_memory().available
    # With no limit, these files are missing or the first holds `max`.
    with (
        suppress(OSError, ValueError, KeyError),
        open(f"{_CONTAINER}/memory.max") as limit,
        open(f"{_CONTAINER}/memory.stat") as statistics,
    ):
        used = int(dict(line.split() for line in statistics)["anon"])
        available = min(available, int(limit.read()) - used)
    return available


class MemoryGate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._reserved: list[float] = []

    @contextmanager
    def reserving(self, size: float) -> Iterator[None]:
        """Wait until there is room for so many bytes beside the other heavy jobs, or until none runs."""
        with self._changed:
            while self._reserved and available_bytes() < sum(self._reserved) + size:
                self._changed.wait(_POLL_SECONDS)
            self._reserved.append(size)
        try:
            yield
        finally:
            with self._changed:
                self._reserved.remove(size)
                self._changed.notify_all()
