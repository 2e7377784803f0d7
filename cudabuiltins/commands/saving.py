"""Writes a run's buffers to `.npy` files, for `run --save`."""

import io
import os
from collections.abc import Sequence

import numpy as np

from cudabuiltins.model.errors import Error
from cudabuiltins.model.results import Run
from cudabuiltins.project.writing import write_files


def save_buffers(run: Run, wanted: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Write each named buffer to its path, and return the paths that were not written, with the reason.

    A run that stopped early has nothing to save. A faulty one replaces no file, which may be its own input.
    """
    for name, _ in wanted:
        if name not in run.buffers:
            raise Error(f"cannot save '{name}'; the buffers are {', '.join(run.buffers) or 'none'}")
    if not run.finished:
        return {path: "the run stopped before its end" for _, path in wanted}
    refused = {}
    if run.verdict != "clean":
        refused = {
            path: f"it exists and the run is {run.verdict}" for _, path in wanted if os.path.isfile(path)
        }
    write_files({path: _as_npy(run.buffers[name]) for name, path in wanted if path not in refused})
    return refused


def _as_npy(buffer: "np.ndarray[tuple[int, ...], np.dtype[np.generic]]") -> bytes:
    content = io.BytesIO()
    np.save(content, buffer)
    return content.getvalue()
