"""Records one thread's copies, groups, waits and barriers, with the state of each stage after each."""

from cudabuiltins.emulator.clocks import Clocks, Stream
from cudabuiltins.emulator.faults import Array, Faults
from cudabuiltins.emulator.memory import Shared
from cudabuiltins.model.results import Severity

MOST_EVENTS = 5000


class Recorder:
    """A stage is a place that the thread copies to, or for a bulk store from."""

    def __init__(self, thread: int, shared: Shared, clocks: Clocks, faults: Faults) -> None:
        self._faults = faults
        #: The index of the first event at which the thread met a fault.
        self.first_fault: int | None = None
        self._thread, self._shared, self._clocks = thread, shared, clocks
        self._stages: dict[str, tuple[Stream | None, int, int]] = {}
        #: Each event's instruction, its description, and the stages' states.
        self.events: list[tuple[int, str, tuple[tuple[str, str], ...]]] = []

    def _place(self, offset: int) -> str:
        name, _, inside = self._shared.locate(offset)
        return f"{name}+{inside}"

    def note(self, what: str, pc: int, threads: Array) -> None:
        if self._thread in threads and len(self.events) < MOST_EVENTS:
            met = (each for each in self._faults.found.values() if each.severity is not Severity.NOTE)
            if self.first_fault is None and any(self._thread in each.threads for each in met):
                self.first_fault = len(self.events)
            self.events.append(
                (pc, what, tuple((name, self._state(*copy)) for name, copy in self._stages.items()))
            )

    def access(self, what: str, pc: int, threads: Array, offsets: Array) -> None:
        for offset in offsets[threads == self._thread].tolist():
            self.note(f"{what} {self._place(offset)}", pc, threads)

    def copy(
        self, pc: int, threads: Array, offsets: Array, stream: Stream | None, actors: Array, times: Array
    ) -> None:
        for at in (threads == self._thread).nonzero()[0]:
            self._stages[self._place(int(offsets[at]))] = (stream, int(actors[at]), int(times[at]))
        self.access("copy", pc, threads, offsets)

    def _state(self, stream: Stream | None, actor: int, time: int) -> str:
        known = self._clocks.known[:, actor]
        if known[self._thread] >= time:
            return "shared" if known.min() >= time else "complete"
        waitable = (
            stream is None or stream.handed[self._thread] >= time or stream.group_of(self._thread, time)
        )
        return "in flight" if waitable else "uncommitted"
