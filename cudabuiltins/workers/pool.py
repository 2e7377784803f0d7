"""Runs jobs in worker processes, since libclang can crash or hang and LLVM can abort."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from math import inf
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.workers.memory import HEAVY_BYTES, MemoryGate
from cudabuiltins.workers.process import Killed, Process, take_process

_WATCH_SECONDS = 1.0


class Job(NamedTuple):
    arguments: tuple[Any, ...]
    #: Whether it may take gigabytes.
    is_heavy: bool = False


class _Worker:
    """One process at a time: after a failure or a large job, the next job starts another."""

    def __init__(self, common_arguments: tuple[Any, ...]) -> None:
        self._common_arguments = common_arguments
        self._process: Process | None = None
        self._lock = threading.Lock()
        self._is_dismissed = False
        self._is_busy = False

    def call(self, name: str, arguments: tuple[Any, ...]) -> Any:
        try:
            with self._lock:
                if self._is_dismissed:
                    return Error("interrupted")
                if self._process is None or self._process.is_closed:
                    self._process = take_process()
        except OSError as error:
            return Error(f"cannot start a worker process: {error}")
        self._is_busy = True
        result = self._process.call(name, self._common_arguments, arguments)
        self._is_busy = False
        return result

    def watch(self, seconds: float) -> None:
        if self._is_busy and self._process:
            self._process.end_if_blocked(seconds)

    def dismiss(self) -> None:
        with self._lock:
            self._is_dismissed = True
        if self._process:
            self._process.close()


class Pool:
    """Workers that start when they are first needed, and last until the pool is closed."""

    def __init__(self, width: int, *common_arguments: Any) -> None:
        """The common arguments come before each job's own."""
        self._width, self._common_arguments = width, common_arguments
        self._workers: list[_Worker] = []
        self._gate = MemoryGate()

    def run(self, name: str, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        """Call `module:function` for each job, and yield each index and result as they arrive.

        The result of a failed job is an `Error`.
        """
        pending = enumerate(jobs)
        done: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        while len(self._workers) < min(self._width, len(jobs)):
            self._workers.append(_Worker(self._common_arguments))

        def drive(worker: _Worker) -> None:
            for index, job in pending:
                done.put((index, self._call(worker, name, job)))

        for worker in self._workers:
            threading.Thread(target=drive, args=(worker,), daemon=True).start()
        for _ in jobs:
            yield self._next_result(done)

    def close(self) -> None:
        for worker in self._workers:
            worker.dismiss()

    def _call(self, worker: _Worker, name: str, job: Job) -> Any:
        if not job.is_heavy or len(self._workers) == 1:
            return worker.call(name, job.arguments)
        with self._gate.reserving(HEAVY_BYTES):
            result = worker.call(name, job.arguments)
        if isinstance(result, Killed):  # It may fit with no other heavy job beside it.
            with self._gate.reserving(inf):
                result = worker.call(name, job.arguments)
        return result

    def call(self, name: str, *arguments: Any) -> Any:
        """The result of one job. A failure raises `Error`."""
        [(_, result)] = self.run(name, [Job(arguments)])
        if isinstance(result, Error):
            raise Error(str(result))
        return result

    def _next_result(self, done: SimpleQueue[tuple[int, Any]]) -> tuple[int, Any]:
        while True:
            try:
                return done.get(timeout=_WATCH_SECONDS)
            except Empty:
                for worker in self._workers:
                    worker.watch(_WATCH_SECONDS)


def run_job(name: str, *arguments: Any) -> Any:
    """The result of one call of `module:function` in a worker. A failure raises `Error`."""
    with closing(Pool(1)) as pool:
        return pool.call(name, *arguments)
