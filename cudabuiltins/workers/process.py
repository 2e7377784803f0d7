"""One worker process, as its parent sees it.

A worker is a fresh interpreter and not a `multiprocessing` child, so callers need no `__main__` guard.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cudabuiltins.model.errors import Error
from cudabuiltins.workers import limits

_START = "import sys; sys.path[:] = sys.argv[1:]; from cudabuiltins.workers.worker import main; main()"
#: libclang would search these unseen. Their folders reach it among the options.
_HIDDEN_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")


class Killed(Error):
    """Something outside ended the process, most likely the kernel for want of memory."""


class Process:
    def __init__(self) -> None:
        # The current folder stays off the path: it is the checked project's, and may hold Python files.
        path = [entry for entry in sys.path if os.path.abspath(entry) != os.getcwd() or "-packages" in entry]
        home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        command = [sys.executable, "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-c", _START, *path, home]
        env = {name: value for name, value in os.environ.items() if name not in _HIDDEN_VARIABLES}
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env)
        self._is_new = True
        self._cpu_seconds = self._idle_seconds = 0.0
        self.is_closed = False

    def call(self, name: str, common_arguments: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
        """The result of `module:function`, or an `Error`. The common arguments are sent only once."""
        requests, replies = self._child.stdin, self._child.stdout
        assert requests and replies
        try:
            if self._is_new:
                pickle.dump((limits.STEP_SECONDS, common_arguments), requests)
                self._is_new = False
            pickle.dump((name, arguments), requests)
            requests.flush()
            result, is_spent = pickle.load(replies)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            result, is_spent = self._cause_of_death(self._child.wait()), True
        if is_spent:
            self.close()
        return result

    def end_if_blocked(self, seconds: float) -> None:
        """Note that so many seconds have passed in a job. One that waits for good uses no CPU time."""
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(self._child.pid)
            used = sum(process.cpu_times()[:2])
            is_idle = used == self._cpu_seconds and process.status() != psutil.STATUS_STOPPED
            self._cpu_seconds, self._idle_seconds = used, self._idle_seconds + seconds if is_idle else 0.0
            if self._idle_seconds >= limits.IDLE_SECONDS:
                self._child.kill()

    def close(self) -> None:
        self.is_closed = True
        self._child.kill()
        self._child.wait()
        for pipe in filter(None, (self._child.stdin, self._child.stdout)):
            with suppress(OSError):
                pipe.close()

    def _cause_of_death(self, status: int) -> Error:
        if self._idle_seconds >= limits.IDLE_SECONDS:
            limit = f"the limit of {limits.IDLE_SECONDS:g} seconds"
            return Error(f"reading it waited past {limit} for input; a header may be a pipe or a device")
        if sys.platform != "win32" and status == -signal.SIGPROF:
            return Error(f"one step of reading it took longer than {limits.time_limit_in_words()}")
        if sys.platform != "win32" and status == -signal.SIGKILL:
            return Killed(
                "the process that read it was killed (signal 9); the usual cause is a lack of memory"
            )
        how = f"signal {-status}" if status < 0 else f"status {status}"
        return Error(
            f"the process that read it crashed ({how}); the usual cause is an expression or a template "
            "that is too long or too deep for libclang"
        )


_spares: list[Process] = []


@contextmanager
def spare_process() -> Iterator[None]:
    """Start a process now, for the first job to find. If none can start, that job says so.

    The guess is that a job will come. When the answer is cached or the command line is wrong, none does, and
    the process was started for nothing. No verdict depends on it.
    """
    with suppress(OSError):
        _spares.append(Process())
    try:
        yield
    finally:
        while _spares:
            _spares.pop().close()


def take_process() -> Process:
    try:
        return _spares.pop()
    except IndexError:
        return Process()
