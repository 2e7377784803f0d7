"""How many processes work side by side."""

import os

from cudabuiltins.model.errors import Error


def job_count(given: int | None) -> int:
    """The number that was asked for, or else one for each core."""
    if given is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(given, int) or given < 1:
        raise Error("the number of jobs must be a whole number of 1 or more")
    return given
