"""A launch that is saved, so that it can be run from the same memory any number of times."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

from cudabuiltins.emulator.attempt import Attempt, Probes
from cudabuiltins.emulator.causes.faults import Fault, Key
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.memory import Use
from cudabuiltins.emulator.device.printing import MOST_OUTPUT
from cudabuiltins.emulator.launch import Effort
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.emulator.speculation import Speculation
from cudabuiltins.emulator.stops import Enough, Halt, Restart, Unsupported

#: It is told how many blocks are done.
Progress = Callable[[int], None]
T = TypeVar("T")


class Outcome(NamedTuple):
    faults: dict[Key, Fault]
    #: How many instructions all threads together executed.
    executed: int
    output: bytes
    #: The fault that stopped it, or else why it is incomplete.
    halt: Key | None
    gap: Unsupported | None
    #: What it accessed of each buffer, by that one's address.
    uses: Mapping[int, Use] = {}
    #: How often each of the kernel's counted operations was done.
    actions: tuple[int, ...] = ()

    @property
    def finished(self) -> bool:
        return self.halt is None and self.gap is None


class Rerun(NamedTuple):
    attempt: Attempt
    halt: Key | None = None
    #: Whether it reached its limit, or something that is not modelled.
    is_cut: bool = False


class Execution:
    def __init__(self, linked: Linked, parameters: bytes, effort: Effort) -> None:
        self.linked, self.parameters, self.effort = linked, parameters, effort
        #: The buffers in which copies and other accesses have been seen to meet.
        self._shadowed: set[Region] = set()
        #: Whether clusters have waited for each other, so that none can run by itself.
        self.clusters_wait = False
        linked.device.save()

    def run(self, progress: Progress = lambda _: None) -> tuple[Outcome, Attempt]:
        """Run all blocks, and leave their results in the device's memory."""
        return self._with_restarts(self.linked, lambda: self._once(progress))

    def rerun(self, linked: Linked, probes: Probes, clusters: range, limit: int) -> Rerun:
        """Run some blocks of this kernel or an edited one from the same memory, `limit` instructions each."""

        def once() -> Rerun:
            if probes.recorder:
                probes.recorder.reset()
            attempt = Attempt(linked, self.effort._replace(max_instructions=limit), self._shadowed, probes)
            attempt.scheduler.next, attempt.scheduler.end = clusters.start, clusters.stop
            try:
                attempt.run()
            except Halt:
                return Rerun(attempt, attempt.faults.last)
            except (Unsupported, Enough):
                return Rerun(attempt, is_cut=True)
            attempt.faults.excuse_harmless(bool(probes.suspects and probes.suspects.is_following))
            return Rerun(attempt)

        return self._with_restarts(linked, once)

    @contextmanager
    def results_kept(self) -> Iterator[None]:
        """Reruns leave no trace in the device's memory."""
        device = self.linked.device
        changes = [(region, region.changed_pages()) for region in device.touched]
        try:
            yield
        finally:
            device.restore()
            for region, pages in changes:
                region.put_pages(pages)

    def _with_restarts(self, linked: Linked, once: Callable[[], T]) -> T:
        linked.pass_parameters(self.parameters)
        while True:
            linked.device.restore()
            try:
                return once()
            except Restart as restart:
                self._shadowed.add(restart.args[0])

    def _once(self, progress: Progress) -> tuple[Outcome, Attempt]:
        new_attempt = partial(Attempt, self.linked, self.effort, self._shadowed, Probes())
        attempt, clusters = new_attempt(), self.linked.clusters
        scheduler = attempt.scheduler
        speculation = Speculation(attempt, new_attempt, self.linked.device, self.effort.jobs)

        def pause() -> None:
            if scheduler.has_waited:
                speculation.abandon()
            speculation.consider()
            progress(scheduler.finished * clusters // scheduler.end * self.linked.launch.cluster_size)

        scheduler.on_pause = pause
        halt, gap = None, None
        try:
            attempt.run()
            if speculation.is_spread and not speculation.take_in():
                attempt.run()
            attempt.faults.excuse_harmless(has_followed_suspects=False)
        except Halt:
            halt = attempt.faults.last
        except Unsupported as error:
            gap = error.with_traceback(None)
        finally:
            speculation.abandon()
            scheduler.on_pause = lambda: None  # It holds the scheduler, which holds the blocks' memory.
        self.clusters_wait = scheduler.has_waited
        executed, output = scheduler.executed + speculation.executed, _within_limit(attempt.printer.output)
        done = (speculation.uses(), tuple(speculation.actions()))
        return Outcome(attempt.faults.found, executed, output, halt, gap, *done), attempt


def _within_limit(output: bytearray) -> bytes:
    if len(output) <= MOST_OUTPUT:
        return bytes(output)
    return bytes(output[:MOST_OUTPUT]) + b"\n[The output is cut here, at 1 MiB.]\n"
