"""A launch that is saved, so that it can be run from the same memory any number of times."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from cudabuiltins.emulator.attempt import Attempt
from cudabuiltins.emulator.causes.faults import Fault, Faults, Key, Origin
from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.printing import MOST_OUTPUT
from cudabuiltins.emulator.device.shared_layout import static_size
from cudabuiltins.emulator.launch import Effort, Launch, most_shared
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.emulator.speculation import Speculation
from cudabuiltins.emulator.stops import Halt, Restart, Unsupported
from cudabuiltins.emulator.timeline import Recorder
from cudabuiltins.isa.targets import Arch
from cudabuiltins.rules.runtime.invalid_launch import invalid_launch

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

    @property
    def finished(self) -> bool:
        return self.halt is None and self.gap is None


def refusal_of(program: Program, launch: Launch, arch: Arch, origins: list[Origin]) -> Outcome | None:
    """The outcome of a launch that a GPU would refuse, or that is not modelled."""
    faults, directives, gap = Faults(origins), program.kernel.directives, None
    static, most = static_size(program.variables()), most_shared(arch)
    if static + launch.smem > most:
        faults.add(invalid_launch(static, launch.smem, str(arch), most), 0, 0, 0)
    elif prod(directives.get("reqnctapercluster", ())) > 1 or "blocksareclusters" in directives:
        gap = Unsupported("the kernel runs in clusters of several blocks, which are not modelled")
    return Outcome(faults.found, 0, b"", faults.last, gap) if faults.found or gap else None


class Execution:
    def __init__(self, linked: Linked, origins: list[Origin]) -> None:
        self._linked, self._origins = linked, origins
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

    def _once(self, effort: Effort, progress: Progress, recorder: Recorder | None) -> Outcome:
        def new_attempt() -> Attempt:
            return Attempt(self._linked, self._origins, effort, self._shadowed, recorder)

        attempt, blocks = new_attempt(), self._linked.blocks
        scheduler = attempt.scheduler
        speculation = Speculation(
            attempt, new_attempt, self._linked.device.buffers, 1 if recorder else effort.jobs
        )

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
        return Outcome(attempt.faults.found, executed, _within_limit(attempt.printer.output), halt, gap)


def _within_limit(output: bytearray) -> bytes:
    if len(output) <= MOST_OUTPUT:
        return bytes(output)
    return bytes(output[:MOST_OUTPUT]) + b"\n[The output is cut here, at 1 MiB.]\n"
