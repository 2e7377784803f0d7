"""The limits of time and memory on each step of a worker's job: one parse, or the analysis of one.

The kernel's own timer enforces them. The pool libraries count only wall time, which depends on the load.
"""

import signal
import sys

from cudabuiltins.model.source import LARGE_SOURCE

#: CPU time, so that a busy machine fails no file.
STEP_SECONDS = 30.0
#: How long a job may use no CPU time at all, as it does while it waits on a pipe.
IDLE_SECONDS = 60.0
MEMORY_BYTES = 4 << 30
#: Large source gets this many times as much CPU time and memory.
LARGE_TIME_FACTOR, LARGE_MEMORY_FACTOR = 10, 4

_seconds: float | None = None

if sys.platform == "linux":
    import resource

    _GIVEN_MEMORY = resource.getrlimit(resource.RLIMIT_DATA)


def enforce(seconds: float) -> None:
    """Make this process subject to the limits. Until then, `start_step` does nothing."""
    global _seconds
    _seconds = seconds


def start_step(size: int = 0) -> None:
    """Start a step on so many bytes of source. One that overruns ends the process, even in native code."""
    if _seconds is None:
        return
    is_large = size >= LARGE_SOURCE
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, _seconds * LARGE_TIME_FACTOR if is_large else _seconds)
    if sys.platform == "linux":
        soft, hard = _GIVEN_MEMORY
        limit = MEMORY_BYTES * LARGE_MEMORY_FACTOR if is_large else MEMORY_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (soft if 0 <= soft <= limit else limit, hard))


def time_limit_in_words() -> str:
    large = STEP_SECONDS * LARGE_TIME_FACTOR
    return f"the limit of {STEP_SECONDS:g} seconds of CPU time, or {large:g} for large source"


def memory_limit_in_words() -> str:
    large = MEMORY_BYTES * LARGE_MEMORY_FACTOR
    return f"the limit of {MEMORY_BYTES >> 30} GiB, or {large >> 30} for large source"
