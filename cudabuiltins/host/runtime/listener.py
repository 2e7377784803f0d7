"""The process that waits for the program's processes, and forks a server for each."""

import gc
import os
import select
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import NoReturn

from cudabuiltins.model.errors import Error

_SERVER = "cudabuiltins.host.runtime.server"


@contextmanager
def listening() -> Iterator[str]:
    """It gives the session's folder. The listener loads the emulator meanwhile, so it should start early."""
    if sys.platform != "linux":
        raise Error("whole programs run only on Linux; describe a launch with --kernel")
    import_module("cudabuiltins.emulator.native.loading")  # If the engine must be built, that happens here.
    with TemporaryDirectory(prefix="cudabuiltins-", ignore_cleanup_errors=True) as folder, _listener(folder):
        yield folder


@contextmanager
def _listener(folder: str) -> Iterator[None]:
    """At the end it goes, with its servers."""
    door = socket.socket(socket.AF_UNIX)
    place = os.open(folder, os.O_PATH)
    door.bind(f"/proc/self/fd/{place}/socket")  # The folder's own path may be too long for a socket's.
    os.close(place)
    door.listen(socket.SOMAXCONN)
    lifeline, held = os.pipe()
    listener = os.fork()
    if not listener:
        os.close(held)
        _listen(folder, door, lifeline)
    os.setpgid(listener, listener)
    door.close()
    os.close(lifeline)
    try:
        yield
    finally:
        os.killpg(listener, signal.SIGKILL)
        os.waitpid(listener, 0)
        os.close(held)


def _listen(folder: str, door: socket.socket, lifeline: int) -> NoReturn:
    """It has a process group of its own, so that Ctrl-C reaches only the program."""
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy would start threads that nothing here uses.
        gc.disable()
        server = import_module(_SERVER)
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while lifeline not in select.select([door.fileno(), lifeline], [], [])[0]:
            link, _ = door.accept()
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                server.serve(folder, link)
                os._exit(0)
            link.close()
        os.killpg(0, signal.SIGKILL)  # `run` itself was killed.
    except Exception as error:
        from cudabuiltins.host.journal import report_failure

        report_failure(folder, error)
    finally:
        os._exit(1)
