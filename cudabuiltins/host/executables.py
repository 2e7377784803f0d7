"""Finds the command that is to run, and sees whether the stand-in can serve it."""

import mmap
import os
import shutil
import sys
from collections.abc import Sequence

from cudabuiltins.host.runtime.api import STATIC_RUNTIME
from cudabuiltins.host.runtime.libraries import LIBRARY_CALL, StandIn
from cudabuiltins.model.errors import Error, cause_of
from cudabuiltins.toolchain.symbols import imports_of

_ELF = b"\x7fELF"
#: The section of a program that has kernels.
_KERNELS = b".nvFatBinSegment\0"


def resolved(command: Sequence[str]) -> list[str]:
    """A script needs no `python` before it, and a tool of this very environment need not be on `PATH`."""
    name, *arguments = command
    beside_us = os.path.dirname(sys.executable)
    if shutil.which(name):
        return list(command)
    if name.endswith(".py") and os.path.isfile(name):
        return [sys.executable, *command]
    if path := shutil.which(name, path=beside_us):
        return [path, *arguments]
    if os.path.isfile(name):
        cause = "is not executable" if os.sep in name else f"is not on PATH; write `./{name}`"
        raise Error(f"`{name}` {cause}")
    raise Error(f"`{name}` was not found")


def _has_kernels(path: str) -> bool:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return content[: len(_ELF)] == _ELF and content.rfind(_KERNELS) >= 0
    except ValueError:
        return False  # It is empty.
    except OSError as error:
        raise Error(f"{path}: {cause_of(error)}") from None


def serve(name: str, stand_in: StandIn) -> str | None:
    """Install the stand-in for a command. One that may not need it can do without: it returns why."""
    path = shutil.which(name) or name
    imports, has_kernels = imports_of([path]), _has_kernels(path)
    runtime = imports.get("__cudaRegisterFatBinary")
    if has_kernels and imports and runtime is None:
        raise Error(f"`{name}` {STATIC_RUNTIME}")
    try:
        stand_in.install()
    except Error as error:
        if has_kernels:
            raise
        return str(error)
    if runtime and runtime != stand_in.runtime:
        raise Error(
            f"`{name}` needs {runtime}, but the toolkit has {stand_in.runtime}; set CUDA_HOME to its own"
        )
    stand_in.refuse(
        {call: library for call, library in imports.items() if library and LIBRARY_CALL.match(call)}
    )
    return None
