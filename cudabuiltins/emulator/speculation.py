"""Decides when a launch is spread over several processes, and takes their results in."""

import os
import time
from collections.abc import Callable
from functools import partial
from itertools import combinations, pairwise
from typing import NamedTuple

from cudabuiltins.emulator.attempt import Attempt
from cudabuiltins.emulator.causes.faults import Faults
from cudabuiltins.emulator.device.forking import (
    Fork,
    Traces,
    are_independent,
    contents_of,
    take_over,
    traces_of,
)
from cudabuiltins.emulator.device.memory import Array, Device, Use, uses_of
from cudabuiltins.emulator.stops import Halt

#: A launch is spread once it has run for this many seconds, unless it is then nearly done.
PATIENCE = 0.02


class _Share(NamedTuple):
    """What came of the blocks that another process ran."""

    faults: Faults
    output: bytearray
    executed: int
    traces: Traces
    contents: list[Array]
    uses: dict[int, Use]
    actions: list[int]


class Speculation:
    def __init__(self, attempt: Attempt, another: Callable[[], Attempt], device: Device, jobs: int) -> None:
        self._attempt, self._another, self._device = attempt, another, device
        self._jobs = jobs if hasattr(os, "fork") else 1
        self._due = time.monotonic() + PATIENCE
        self._first_process = os.getpid()
        self._forks: list[Fork] = []
        self._end = attempt.scheduler.end
        #: The thread-instructions of the other processes, once they are taken in.
        self.executed = 0
        self._taken: list[_Share] = []

    def consider(self) -> None:
        """Fork, if the time has come and the blocks so far were independent."""
        if self._jobs == 1 or time.monotonic() < self._due:
            return
        jobs, self._jobs, scheduler = self._jobs, 1, self._attempt.scheduler
        left = scheduler.end - scheduler.finished
        if scheduler.has_waited or self._attempt.history.has_atomics or left < 2 * scheduler.finished:
            return
        jobs = min(jobs, left)
        bounds = [scheduler.finished + -(-left * share // jobs) for share in range(1, jobs + 1)]
        bounds = list(dict.fromkeys(map(self._attempt.linked.end_of_run, bounds)))
        for first, end in pairwise(bounds):
            self._forks.append(Fork(partial(self._work, first, end)))
        scheduler.end = bounds[0]

    def _work(self, first: int, end: int) -> _Share:
        attempt = self._another()
        scheduler = attempt.scheduler

        def give_up_if_useless() -> None:
            if scheduler.has_waited or os.getppid() != self._first_process:
                raise Halt

        scheduler.next, scheduler.end, scheduler.on_pause = first, end, give_up_if_useless
        attempt.run()
        traces = traces_of(self._device)
        contents = contents_of(self._device, traces)
        output, uses = attempt.printer.output, uses_of(self._device)
        return _Share(attempt.faults, output, scheduler.executed, traces, contents, uses, attempt.actions())

    @property
    def is_spread(self) -> bool:
        return bool(self._forks)

    def take_in(self) -> bool:
        """Take the other processes' results, if they are what this one would get.

        Otherwise give it their blocks.
        """
        shares = [fork.result() for fork in self._forks]
        traces = [traces_of(self._device), *(share.traces for share in shares if share)]
        is_sound = all(shares) and all(are_independent(*pair) for pair in combinations(traces, 2))
        for share in shares if is_sound else ():
            take_over(self._device, share.traces, share.contents)
            self._attempt.faults.include(share.faults)
            self._attempt.printer.output += share.output
            self.executed += share.executed
            self._taken.append(share._replace(contents=[], traces={}))
        self.abandon()
        return is_sound

    def uses(self) -> dict[int, Use]:
        """Those of this process, and of the others that were taken in."""
        uses = uses_of(self._device)
        for base, use in (pair for each in self._taken for pair in each.uses.items()):
            uses[base] = use.joined(uses.get(base, use))
        return uses

    def actions(self) -> list[int]:
        return list(
            map(sum, zip(self._attempt.actions(), *(each.actions for each in self._taken), strict=True))
        )

    def abandon(self) -> None:
        while self._forks:
            self._forks.pop().close()
        self._attempt.scheduler.end = self._end
