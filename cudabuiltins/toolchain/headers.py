"""Finds the headers of a real CUDA toolkit, and tells them from the user's own."""

import os
import shutil
import sys
from functools import cache


@cache
def is_toolkit(folder: str) -> bool:
    return all(os.path.exists(os.path.join(folder, name)) for name in ("cuda_runtime.h", "driver_types.h"))


@cache
def is_cccl(folder: str) -> bool:
    marks = ("cuda/std/version", "cub/version.cuh", "thrust/version.h")
    return any(os.path.exists(os.path.join(folder, mark)) for mark in marks)


@cache
def installed_headers() -> tuple[str, ...]:
    """The include folders of the first toolkit found, if there is one."""
    nvcc = shutil.which("nvcc")
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
    homes += [nvcc and os.path.dirname(os.path.dirname(os.path.realpath(nvcc)))]
    homes += [*(os.path.join(entry, "nvidia", "cu13") for entry in sys.path), "/usr/local/cuda"]
    for home in filter(None, homes):
        if is_toolkit(folder := os.path.join(home, "include")):
            return tuple(filter(os.path.isdir, (os.path.join(folder, "cccl"), folder)))
    return ()
