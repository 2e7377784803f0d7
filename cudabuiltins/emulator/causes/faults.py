"""The faults of a launch: one for each rule and pair of places."""

from dataclasses import dataclass
from typing import NamedTuple

from cudabuiltins.model.results import Severity
from cudabuiltins.model.source import Span
from cudabuiltins.rules.base import Diagnosis

_LAST_LABEL = 255


class Origin(NamedTuple):
    """Where an instruction comes from."""

    span: Span
    #: The lines that it was inlined or compiled from.
    notes: tuple[tuple[Span, str], ...] = ()


@dataclass(eq=False)
class Fault:
    diagnosis: Diagnosis
    instruction: int
    thread: int
    block: int
    #: How many threads, of all blocks, meet it.
    count: int = 0
    #: What marks the values that it leaves in doubt, or 0.
    label: int = 0


Key = tuple[str, Span, Span | None]


class Faults:
    def __init__(self, origins: list[Origin]) -> None:
        self._origins = origins
        self.found: dict[Key, Fault] = {}
        #: The fault that was met last.
        self.last: Key | None = None
        self._labelled: dict[int, list[Key]] = {}
        #: The doubtful reads whose values mattered, and the pairs of which the first answers for the second.
        self._harmful: set[Key] = set()
        self._absorbed: set[tuple[Key, Key]] = set()

    def add(self, diagnosis: Diagnosis, instruction: int, thread: int, block: int) -> Fault:
        other = self._origins[diagnosis.others[0][0]].span if diagnosis.others else None
        key = self.last = (diagnosis.rule, self._origins[instruction].span, other)
        fault = Fault(diagnosis, instruction, thread, block)
        if key not in self.found and diagnosis.is_doubt:
            fault.label = min(len(self._labelled) + 1, _LAST_LABEL)
            self._labelled.setdefault(fault.label, []).append(key)
        return self._enter(key, fault)

    def _enter(self, key: Key, fault: Fault) -> Fault:
        """The first of its kind stands, unless a later one is graver."""
        first, order = self.found.setdefault(key, fault), list(Severity)
        if order.index(fault.diagnosis.severity) < order.index(first.diagnosis.severity):
            first.diagnosis = fault.diagnosis
            first.thread = fault.thread
            first.block = fault.block
        return first

    def note_harm(self, harmful: set[int], absorbed: set[tuple[int, int]]) -> None:
        keys = self._labelled
        self._harmful |= {key for label in harmful for key in keys[label]}
        self._absorbed |= {(a, b) for first, second in absorbed for a in keys[first] for b in keys[second]}

    def include(self, later: "Faults") -> None:
        """Add those of later blocks."""
        for key, fault in later.found.items():
            first = self._enter(key, fault)
            first.count += fault.count if first is not fault else 0
        self._harmful |= later._harmful
        self._absorbed |= later._absorbed

    def excuse_harmless_reads(self) -> None:
        """A doubtful read that nothing depends on, such as a last prefetch, becomes a note."""
        while more := {second for first, second in self._absorbed if first in self._harmful} - self._harmful:
            self._harmful |= more
        for key, fault in self.found.items():
            if fault.label and key not in self._harmful:
                message = f"{fault.diagnosis.message}; no result depends on it"
                fault.diagnosis = fault.diagnosis._replace(message=message, severity=Severity.NOTE)
