"""What a run can end with. The kernel is wrong, or the tool does not model it: the two are kept apart."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy.typing as npt

from cudabuiltins.model.results import Severity
from cudabuiltins.model.source import Span

Array = npt.NDArray[Any]
#: The threads that execute a step. None stands for all of the block's.
Mask = Array | None


class Unsupported(Exception):
    """The emulator does not model this, or has reached a limit. The verdict is `incomplete`."""


class Halt(Exception):
    """A fault was recorded that leaves nothing to go on with."""


class Origin(NamedTuple):
    """Where an instruction comes from."""

    span: Span
    #: The lines that it was inlined or compiled from.
    notes: tuple[tuple[Span, str], ...] = ()


@dataclass
class Fault:
    rule: str
    message: str
    help: str
    pc: int
    thread: int
    #: Other instructions that take part, each with what to say of it. The first tells faults apart.
    others: tuple[tuple[int, str], ...] = ()
    severity: Severity = Severity.ERROR
    block: tuple[int, int, int] = (0, 0, 0)
    #: How many threads, of all blocks, meet it.
    count: int = 0
    threads: set[int] = field(default_factory=set)  # of the block at hand


Key = tuple[str, Span, Span | None]


class Faults:
    """One fault for each rule and pair of sites."""

    def __init__(self, origins: list[Origin]) -> None:
        self._origins = origins
        self._block = (0, 0, 0)
        self.found: dict[Key, Fault] = {}

    def enter(self, block: tuple[int, int, int]) -> None:
        self._block = block
        for fault in self.found.values():
            fault.threads = set()

    def add(self, fault: Fault, threads: Array | None = None) -> Key:
        other = self._origins[fault.others[0][0]].span if fault.others else None
        key = (fault.rule, self._origins[fault.pc].span, other)
        fault.block = self._block
        first = self.found.setdefault(key, fault)
        fresh = {fault.thread, *(() if threads is None else threads.tolist())} - first.threads
        first.threads |= fresh
        first.count += len(fresh)
        return key

    def halt(self, fault: Fault, threads: Array | None = None) -> Halt:
        self.add(fault, threads)
        return Halt()
