"""Finds a compiler, and runs it so that every failure becomes one clear Error."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from cudabuiltins.model.errors import Error, cause_of
from cudabuiltins.toolchain.toolkit import find_in_toolkit

SECONDS = 300.0
_VERSIONS = (22, 23, 21, 20, 19, 24, 18, 17)
HOW_TO_INSTALL = {
    "nvcc": "install the CUDA toolkit, or this package's `nvcc` extra",
    "cuobjdump": "install the CUDA toolkit, or this package's `nvcc` extra",
    "cc": "install a C and C++ compiler, for example with `apt install g++`",
    "clang": "install it, for example with `apt install clang-22`",
    "llc": "install it, for example with `apt install llvm-22`",
    "mlir-opt": "install it, for example with `apt install mlir-22-tools`",
    "mlir-translate": "install it, for example with `apt install mlir-22-tools`",
}
_CAUSE = re.compile(r"error|fatal|undefined reference|multiple definition|cannot find", re.IGNORECASE)
_running: "set[subprocess.Popen[str]]" = set()


def setting_for(name: str) -> str:
    return "CUDABUILTINS_" + name.upper().replace("-", "_")


def find(name: str, version: str = "") -> str | None:
    """A tool's path: from its setting, with `version` such as `-22`, plain, or with any version."""
    if given := os.environ.get(setting_for(name)):
        if path := shutil.which(given):
            return path
        raise Error(f"{setting_for(name)} is `{given}`, which is no program")
    if name in ("nvcc", "cuobjdump"):
        return find_in_toolkit(name) or shutil.which(name)
    versioned = (f"{name}-{number}" for number in _VERSIONS)
    return next(filter(None, map(shutil.which, (name + version, name, *versioned))), None)


def require(name: str, like: str = "") -> str:
    """The path of a tool that must be there, in the version of LLVM's tool `like` if that is given."""
    version = re.search(r"-\d+$", like)
    path = find(name, version[0] if version else "")
    if path is None:
        raise Error(
            f"`{name}` is needed and was not found; {HOW_TO_INSTALL[name]}, or set {setting_for(name)}"
        )
    return path


class Failure(Error):
    """A tool has ended with an error. The message has the first."""

    def __init__(self, message: str, errors: str = "") -> None:
        super().__init__(message)
        self.errors = errors


def run(command: Sequence[str], text: str = "") -> str:
    """Feed a tool `text`, and return its output. However it ends, it leaves no process and no file."""
    name = os.path.basename(command[0])
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, _start(command, scratch) as process:
        _running.add(process)
        try:
            output, errors = process.communicate(text, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            raise Error(f"`{name}` took longer than the limit of {SECONDS:g} seconds") from None
        finally:
            _running.discard(process)
            _kill_with_children(process)
    if process.returncode:
        raise _failure(name, process.returncode, errors)
    return output


@contextmanager
def thread_pool(width: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that run tools. After a failure or an interrupt, their tools are ended and not waited for."""
    with ThreadPoolExecutor(width) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            ending = threading.Thread(target=pool.shutdown)
            ending.start()
            while ending.is_alive():  # A thread may yet start its next tool.
                for process in list(_running):
                    _kill_with_children(process)
                ending.join(0.05)
            raise


def _start(command: Sequence[str], scratch: str) -> "subprocess.Popen[str]":
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"TMPDIR": scratch},
            start_new_session=True,
        )
    except OSError as error:
        raise Error(f"cannot start `{os.path.basename(command[0])}`: {cause_of(error)}") from None


def _kill_with_children(process: "subprocess.Popen[str]") -> None:
    with suppress(OSError):
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()


def _failure(name: str, status: int, errors: str) -> Failure:
    lines = [line.strip() for line in errors.splitlines() if line.strip()]
    causes = list(filter(_CAUSE.search, lines)) or lines
    how = f"crashed (signal {-status})" if status < 0 else "failed"
    return Failure(f"`{name}` {how}: {causes[0][:500]}" if causes else f"`{name}` {how}", errors)
