"""Finds the CUDA toolkit, and tells NVIDIA's headers from the user's own."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import PurePath

#: For each of NVIDIA's C++ libraries, a file that shows it to be in an include folder, and its subfolders.
_LIBRARIES = {
    "cuda/std/version": ("cuda", "nv"),
    "cub/version.cuh": ("cub",),
    "thrust/version.h": ("thrust",),
}
_TOOLKIT_SUBFOLDERS = ("cccl", "cooperative_groups", "crt", "cub", "cuda", "nv", "nvtx3", "thrust")


def _places() -> Iterator[tuple[str, str]]:
    """Where nvcc and its toolkit may be, in order. The compiler and the headers are both found so."""
    if chosen := shutil.which(os.environ.get("CUDABUILTINS_NVCC", "")):
        yield chosen, _home_of(chosen)
    yield from map(_in_home, filter(None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"))))
    if on_path := shutil.which("nvcc"):
        yield on_path, _home_of(on_path)
    # The current folder is the checked project's, and no program in it is ever run.
    yield from (_in_home(os.path.join(entry, "nvidia", "cu13")) for entry in sys.path if "-packages" in entry)
    yield _in_home("/usr/local/cuda")


def _in_home(home: str) -> tuple[str, str]:
    return os.path.join(home, "bin", "nvcc"), home


def _home_of(nvcc: str) -> str:
    return os.path.dirname(os.path.dirname(os.path.realpath(nvcc)))


def find_in_toolkit(name: str) -> str | None:
    """nvcc, or another of the toolkit's programs."""
    paths = (nvcc if name == "nvcc" else os.path.join(home, "bin", name) for nvcc, home in _places())
    return next(filter(None, map(shutil.which, paths)), None)


@cache
def installed_headers() -> tuple[str, ...]:
    """The include folders of the first toolkit found, if there is one."""
    for _, home in _places():
        if is_toolkit(folder := os.path.join(home, "include")):
            return tuple(filter(os.path.isdir, (os.path.join(folder, "cccl"), folder)))
    return ()


@cache
def is_toolkit(folder: str) -> bool:
    return all(os.path.exists(os.path.join(folder, name)) for name in ("cuda_runtime.h", "driver_types.h"))


@cache
def has_libcudacxx(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, "cuda/std/version"))


@cache
def _library_subfolders(folder: str) -> tuple[str, ...]:
    if is_toolkit(folder):
        return _TOOLKIT_SUBFOLDERS
    present = (names for mark, names in _LIBRARIES.items() if os.path.exists(os.path.join(folder, mark)))
    return tuple(name for names in present for name in names)


class NvidiaHeaders:
    """The real paths of NVIDIA's headers in some include folders. What lies beside them is the user's."""

    def __init__(self, folders: Iterable[str]) -> None:
        real = [os.path.realpath(folder) for folder in folders]
        self._toolkits = set(filter(is_toolkit, real))
        subfolders = (os.path.join(folder, name) for folder in real for name in _library_subfolders(folder))
        self._prefixes = tuple(os.path.join(os.path.realpath(each), "") for each in subfolders)

    def __contains__(self, path: str) -> bool:
        return path.startswith(self._prefixes) or os.path.dirname(path) in self._toolkits


@cache
def is_nvidia_header(path: str) -> bool:
    """The same for one file, by the folders above it."""
    real = os.path.realpath(path)
    return real in NvidiaHeaders(map(str, PurePath(real).parents))
