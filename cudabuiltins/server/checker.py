"""Checks texts one at a time, in a worker that stays warm between edits.

A worker keeps the headers that it has read, so it is replaced when one of them changes.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, TypeVar

from cudabuiltins.commands.check import Check, Scope
from cudabuiltins.commands.scheduling import Task
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Report
from cudabuiltins.model.source import Source, Span
from cudabuiltins.project.configuration import configuration_places
from cudabuiltins.server.results import Checked, Inspected, failure
from cudabuiltins.server.stamps import Stamps
from cudabuiltins.workers.pool import Pool

T = TypeVar("T")
#: How long a stale job may go on. Letting a short one end is quicker than starting another worker.
_GRACE_SECONDS = 0.5
_KEPT_PLANS = 4
#: A worker's caches grow a little with each text, so it is replaced after this many jobs.
_JOBS_OF_A_WORKER = 200


class Checker:
    def __init__(self, options: Options, scope: Scope) -> None:
        self._options, self._scope = options, scope
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._pool = Pool(1)
        #: Every file that has been read since the worker started.
        self._read = Stamps()
        self._plan_for = lru_cache(maxsize=_KEPT_PLANS)(self._plan)
        #: The work that is being done. The lock keeps a late stop from hitting the next.
        self._current: object = None
        self._lock = threading.Lock()
        self._is_outdated = self._has_ended = False
        self._jobs = 0

    async def check(self, source: Source) -> Checked:
        return await self._in_turn(partial(self._check, source))

    async def describe(self, source: Source, span: Span) -> str:
        """The Markdown for the operations at a place."""
        return await self._in_turn(partial(self._describe, source, span))

    def forget(self) -> None:
        """Have the next job read everything afresh."""
        self._is_outdated = True

    def end(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._has_ended = True
        self._pool.close()

    async def _in_turn(self, work: Callable[[], T]) -> T:
        """Work that is cancelled never starts, or is stopped if it does not end soon."""
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._thread, self._do, work)
        except asyncio.CancelledError:
            loop.call_later(_GRACE_SECONDS, self._stop, work)
            raise

    def _do(self, work: Callable[[], T]) -> T:
        if self._is_outdated or self._jobs >= _JOBS_OF_A_WORKER or self._read.have_changed():
            self._start_afresh()
        self._jobs += 1
        with self._lock:
            self._current = work
        try:
            return work()
        finally:
            with self._lock:
                self._current = None

    def _stop(self, work: object) -> None:
        with self._lock:
            if self._current is work:
                self._pool.close()
                self._is_outdated = True

    def _start_afresh(self) -> None:
        self._is_outdated, self._jobs = False, 0
        self._read = Stamps()
        self._plan_for.cache_clear()
        self._pool.close()
        self._pool = Pool(1)

    def _plan(self, path: str) -> tuple[Check, Task | None]:
        """How `check` would read a file. There is no task if the settings exclude it."""
        check = Check([path], self._options, self._scope)
        return check, next(iter(check.tasks()), None)

    def _check(self, source: Source) -> Checked:
        started = time.time_ns()
        inputs = set(configuration_places(source.path, self._scope.build_dir))
        try:
            checked = self._judge(source, inputs)
        except Error as error:
            checked = Checked(failure(source.path, f"not checked: {error}"), Stamps())
        self._read.add(inputs, started)
        return checked._replace(inputs=self._read.of(inputs))

    def _judge(self, source: Source, inputs: set[str]) -> Checked:
        """It adds to `inputs` what it reads, also if it then fails."""
        check, task = self._plan_for(source.path)
        if task is None:
            return Checked(Report(), Stamps(), is_excluded=True)
        task = task._replace(data=source.data)
        inspected: Inspected = self._call("inspecting:inspect", task)
        inputs |= inspected.headers
        for file in {finding.file for finding, _ in inspected.outcome.findings}:
            inputs.update(configuration_places(file, self._scope.build_dir))
        report = check.report_of([task], [inspected.outcome])
        return Checked(report, Stamps(), inspected.operations, inspected.hints)

    def _describe(self, source: Source, span: Span) -> str:
        self._check(source)  # This notes what the worker reads. It parses only if another text came between.
        _, task = self._plan_for(source.path)
        page: str = self._call("hover:describe", task._replace(data=source.data), span) if task else ""
        return page

    def _call(self, name: str, *arguments: object) -> Any:
        if self._has_ended:
            raise Error("interrupted")
        return self._pool.call(f"{__package__}.{name}", *arguments)
