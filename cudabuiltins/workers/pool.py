"""Runs jobs in worker processes, since libclang can crash or hang and LLVM can abort.

A worker is a fresh interpreter and not a `multiprocessing` child, so callers need no `__main__` guard.
"""

import os
import pickle
import re
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from io import BufferedReader
from queue import SimpleQueue
from typing import Any, NamedTuple

from cudabuiltins.model.errors import Error

#: The longest that one step of a job may take: one parse, or the analysis of one.
STEP_SECONDS = 30.0
#: Large source gets this many times as long.
LARGE_FACTOR = 10
#: With one heap of huge pages, libclang parses a large file up to a tenth faster.
_HUGE_PAGES = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864:glibc.malloc.arena_max=1"
_START = "import sys; sys.path[:] = sys.argv[1:]; from cudabuiltins.workers.worker import main; main()"


class Shared(NamedTuple):
    """A large argument that all jobs have in common. Each worker is sent it once."""

    value: Any


def _spawn() -> "subprocess.Popen[bytes]":
    # The current folder stays off the path: it is the checked project's, and may hold Python files.
    path = [entry for entry in sys.path if os.path.abspath(entry) != os.getcwd() or "-packages" in entry]
    home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    command = [sys.executable, "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-c", _START, *path, home]
    env = {"GLIBC_TUNABLES": _HUGE_PAGES, **os.environ}
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env
    )


def _close(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


_spares: list["subprocess.Popen[bytes]"] = []


@contextmanager
def spare_worker() -> Iterator[None]:
    """Start a process now, for the first job to find. If none can start, that job says so."""
    with suppress(OSError):
        _spares.append(_spawn())
    try:
        yield
    finally:
        while _spares:
            _close(_spares.pop())


def _take_process() -> "subprocess.Popen[bytes]":
    try:
        return _spares.pop()
    except IndexError:
        return _spawn()


class _Worker:
    """One process at a time: after a failure or a large job, the next job starts another."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._dismissed = False

    def call(self, name: str, arguments: tuple[Any, ...]) -> Any:
        try:
            with self._lock:
                if self._dismissed:
                    return Error("interrupted")
                if self._process:
                    arguments = tuple(
                        Shared(None) if isinstance(each, Shared) else each for each in arguments
                    )
                process = self._process = self._process or _take_process()
        except OSError as error:
            return Error(f"cannot start a worker process: {error}")
        assert process.stdin and isinstance(process.stdout, BufferedReader)
        try:
            pickle.dump((name, arguments, STEP_SECONDS), process.stdin)
            process.stdin.flush()
            if process.stdout.peek(1).startswith(b"T"):  # The watchdog's `Timeout (0:00:30)!`
                hours, minutes, seconds = map(float, re.findall(rb"[\d.]+", process.stdout.readline()))
                self._end(process)
                limit = (hours * 60 + minutes) * 60 + seconds
                return Error(f"one step of reading it took longer than the limit of {limit:g} seconds")
            result, spent_process = pickle.load(process.stdout)
            if spent_process:
                self._end(process)
            return result
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            status = process.wait()
            self._end(process)
        how = f"signal {-status}" if status < 0 else f"status {status}"
        return Error(
            f"the process that read it crashed ({how}); the usual cause is an expression or a template "
            "that is too long or too deep for libclang"
        )

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            process = self._process
        if process:
            self._end(process)

    def _end(self, process: "subprocess.Popen[bytes]") -> None:
        _close(process)
        self._process = None


class Pool:
    """Its workers start when they are first needed, and last until it is closed."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._workers: list[_Worker] = []

    def run(self, name: str, jobs: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        """Call `module:function` with each job's arguments and a watchdog to reset between steps.

        It yields each job's index and result as they arrive. The result of a failed job is an `Error`.
        """
        pending = enumerate(jobs)
        done: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        self._workers += (_Worker() for _ in range(min(self._width, len(jobs)) - len(self._workers)))

        def drive(worker: _Worker) -> None:
            for index, arguments in pending:
                done.put((index, worker.call(name, arguments)))

        for worker in self._workers:
            threading.Thread(target=drive, args=(worker,), daemon=True).start()
        for _ in jobs:
            yield done.get()

    def close(self) -> None:
        for worker in self._workers:
            worker.dismiss()


def run_job(name: str, *arguments: Any) -> Any:
    with closing(Pool(1)) as pool:
        [(_, result)] = pool.run(name, [arguments])
    return result
