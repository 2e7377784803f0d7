"""Finds a compiler, and runs it so that every failure becomes one clear Error."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from cudabuiltins.model.errors import Error

SECONDS = 300.0
_VERSIONS = (22, 23, 21, 20, 19, 24, 18, 17)
_HOW_TO_INSTALL = {
    "nvcc": "install the CUDA toolkit, or this package's `nvcc` extra",
    "clang": "install it, for example with `apt install clang-22`",
    "llc": "install it, for example with `apt install llvm-22`",
    "mlir-opt": "install it, for example with `apt install mlir-22-tools`",
    "mlir-translate": "install it, for example with `apt install mlir-22-tools`",
}


def setting_for(name: str) -> str:
    return "CUDABUILTINS_" + name.upper().replace("-", "_")


def find(name: str, version: str = "") -> str | None:
    """A setting wins; then `version`, such as `-22`; then the plain name; then any versioned one."""
    if given := os.environ.get(setting_for(name)):
        if path := shutil.which(given):
            return path
        raise Error(f"{setting_for(name)} is `{given}`, which is no program")
    wheels = [os.path.join(entry, "nvidia/cu13/bin/nvcc") for entry in sys.path if "-packages" in entry]
    others = [*wheels, "/usr/local/cuda/bin/nvcc"] if name == "nvcc" else [f"{name}-{n}" for n in _VERSIONS]
    return next(filter(None, map(shutil.which, (name + version, name, *others))), None)


def require(name: str, like: str = "") -> str:
    """`like` is another of LLVM's tools, whose version this one should have."""
    version = re.search(r"-\d+$", like)
    path = find(name, version[0] if version else "")
    if path is None:
        raise Error(
            f"`{name}` is needed and was not found; {_HOW_TO_INSTALL[name]}, or set {setting_for(name)}"
        )
    return path


def run(command: Sequence[str], text: str = "") -> str:
    """Feed it `text`, and return its output."""
    name = os.path.basename(command[0])
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise Error(f"cannot start `{name}`: {str(error.strerror).lower()}") from None
    with process:
        try:
            output, errors = process.communicate(text, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            raise Error(f"`{name}` took longer than the limit of {SECONDS:g} seconds") from None
        finally:
            if process.poll() is None:
                with suppress(OSError):  # A compiler driver has children of its own.
                    os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
    if process.returncode:
        lines = [line.strip() for line in errors.splitlines() if line.strip()]
        cause = next(
            (line for line in lines if re.search(r"error|fatal", line, re.IGNORECASE)), "".join(lines[:1])
        )
        how = f"crashed (signal {-process.returncode})" if process.returncode < 0 else "failed"
        raise Error(f"`{name}` {how}" + (f": {cause[:500]}" if cause else ""))
    return output
