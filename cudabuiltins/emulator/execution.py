"""A launch that is saved, so that it can be run from the same memory any number of times."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from cudabuiltins.emulator.attempt import Attempt
from cudabuiltins.emulator.causes.faults import Fault, Key
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.memory import Use
from cudabuiltins.emulator.device.printing import MOST_OUTPUT
from cudabuiltins.emulator.findings import timeline_of
from cudabuiltins.emulator.launch import Effort
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.emulator.speculation import Speculation
from cudabuiltins.emulator.stops import Halt, Restart, Unsupported
from cudabuiltins.emulator.timeline import Recorder
from cudabuiltins.model.results import Event

#: It is told how many blocks are done.
Progress = Callable[[int], None]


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

    @property
    def finished(self) -> bool:
        return self.halt is None and self.gap is None


class Execution:
    def __init__(self, linked: Linked, parameters: bytes) -> None:
        self._linked, self._origins = linked, linked.kernel.origins
        linked.pass_parameters(parameters)
        #: The buffers in which copies and other accesses have been seen to meet.
        self._shadowed: set[Region] = set()
        linked.device.save()

    def run(
        self, effort: Effort, progress: Progress = lambda _: None, recorder: Recorder | None = None
    ) -> Outcome:
        """It leaves the results in the device's memory."""
        while True:
            self._linked.device.restore()
            if recorder:
                recorder.reset()
            try:
                return self._once(effort, progress, recorder)
            except Restart as restart:
                self._shadowed.add(restart.args[0])

    def timeline(self, effort: Effort, fault: Fault | None) -> tuple[Event, ...]:
        """Run again, to follow the thread that showed a fault, or else the first."""
        recorder = Recorder(self._linked, *((fault.block, fault.thread) if fault else (0, 0)))
        self.run(effort, recorder=recorder)
        return timeline_of(recorder, fault, self._origins)

    def _once(self, effort: Effort, progress: Progress, recorder: Recorder | None) -> Outcome:
        def new_attempt() -> Attempt:
            return Attempt(self._linked, self._origins, effort, self._shadowed, recorder)

        attempt, blocks = new_attempt(), self._linked.blocks
        scheduler = attempt.scheduler
        speculation = Speculation(attempt, new_attempt, self._linked.device, 1 if recorder else effort.jobs)

        def pause() -> None:
            if scheduler.has_waited:
                speculation.abandon()
            speculation.consider()
            progress(scheduler.finished * blocks // scheduler.end)

        scheduler.on_pause = pause
        halt, gap = None, None
        try:
            attempt.run()
            if speculation.is_spread and not speculation.take_in():
                attempt.run()
            attempt.faults.excuse_harmless_reads()
        except Halt:
            halt = attempt.faults.last
        except Unsupported as error:
            gap = error.with_traceback(None)
        finally:
            speculation.abandon()
            scheduler.on_pause = lambda: None  # It holds the scheduler, which holds the blocks' memory.
        executed = scheduler.executed + speculation.executed
        output = _within_limit(attempt.printer.output)
        return Outcome(attempt.faults.found, executed, output, halt, gap, speculation.uses())


def _within_limit(output: bytearray) -> bytes:
    if len(output) <= MOST_OUTPUT:
        return bytes(output)
    return bytes(output[:MOST_OUTPUT]) + b"\n[The output is cut here, at 1 MiB.]\n"
