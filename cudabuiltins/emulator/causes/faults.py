"""The faults of a launch: one for each rule and pair of places."""

from dataclasses import dataclass
from typing import NamedTuple

from cudabuiltins.emulator.operations import ANY_SUSPECT
from cudabuiltins.model.results import Severity
from cudabuiltins.model.source import Span
from cudabuiltins.rules.base import Diagnosis

_LAST_LABEL = ANY_SUSPECT - 1


class Origin(NamedTuple):
    """Where an instruction comes from."""

    #: The kernel's own line, or in a file of PTX the instruction itself.
    span: Span
    notes: tuple[tuple[Span, str], ...] = ()
    #: The user's lines that lead on from the kernel's, outermost first.
    calls: tuple[Span, ...] = ()
    is_ptx: bool = False
    #: For PTX, the chain of lines that its line table gives.
    compiled_from: tuple[Span, ...] = ()

    @property
    def chain(self) -> tuple[Span, ...]:
        """All copies that unrolling has made of an instruction have the same."""
        return self.compiled_from or (self.span, *self.calls)


class Race(NamedTuple):
    """What was known of two accesses when nothing was found to order them."""

    #: The instruction and the thread of the earlier one.
    earlier: int
    earlier_thread: int
    place: str
    was_written: bool
    is_written: bool
    was_copy: bool
    is_copy: bool
    is_within_warp: bool
    is_between_blocks: bool
    #: If the earlier is the tensor cores' or of tensor memory: whether it is known to have been issued.
    is_after_issue: bool = False
    #: Whether the earlier is a copy that a group is to complete, and whether it is in none yet.
    needs_group: bool = False
    is_uncommitted: bool = False
    #: How many groups were committed after its own.
    newer_groups: int = 0
    #: Its thread's last wait since, and the count with which that would have covered it.
    wait: int | None = None
    needed: int | None = None
    #: The arrival with which the earlier one's thread gave its bytes up before it had used them.
    early_release: int | None = None

    @property
    def is_early_read(self) -> bool:
        return self.was_copy and self.was_written and not self.is_written

    @property
    def overwrites_read(self) -> bool:
        return self.is_written and not self.was_written


class Counts(NamedTuple):
    """The state of the mbarrier that a fault is about."""

    made_at: int
    expected: int
    pending: int
    is_deadlock: bool
    #: The variable of mbarriers that nothing has waited on, if there is just one other such.
    unwatched: str | None


@dataclass(eq=False)
class Fault:
    diagnosis: Diagnosis
    instruction: int
    #: Its thread is numbered through its cluster.
    thread: int
    cluster: int
    #: How many instructions its cluster had issued.
    moment: int = 0
    race: Race | None = None
    counts: Counts | None = None
    #: The variable or the buffer that it is about, if it is about one.
    variable: str = ""
    #: Its warp's last wait on an mbarrier, if it has not arrived on one since.
    last_wait: int | None = None
    #: How many threads, of all blocks, meet it.
    count: int = 0
    #: What marks the values that it leaves in doubt, or 0.
    label: int = 0
    #: The instructions of some faults that follow from it.
    followers: tuple[int, ...] = ()

    @property
    def is_problem(self) -> bool:
        return self.diagnosis.severity is not Severity.NOTE

    def excuse(self) -> None:
        message = f"{self.diagnosis.message}; no result depends on it"
        self.diagnosis = self.diagnosis._replace(message=message, severity=Severity.NOTE)


Chain = tuple[Span, ...]
#: The chain of a fault's own instruction, and that of the other which takes part.
Places = tuple[Chain, Chain | None]


class Key(NamedTuple):
    rule: str
    places: Places


class Faults:
    def __init__(self, origins: list[Origin]) -> None:
        self._origins = origins
        self.found: dict[Key, Fault] = {}
        #: The fault that was met last.
        self.last: Key | None = None
        self._labelled: dict[int, list[Key]] = {ANY_SUSPECT: []}
        #: The doubtful reads whose values mattered, and the pairs of which the first answers for the second.
        self._harmful: set[Key] = set()
        self._absorbed: set[tuple[Key, Key]] = set()

    def add(self, fault: Fault) -> Fault:
        """It returns the one that stands for its kind."""
        said = fault.diagnosis
        other = self._origins[said.others[0][0]].chain if said.others else None
        key = self.last = Key(said.rule, (self._origins[fault.instruction].chain, other))
        if key not in self.found and said.is_doubt:
            fault.label = min(len(self._labelled), _LAST_LABEL)
            self._labelled.setdefault(fault.label, []).append(key)
            self._labelled[ANY_SUSPECT] += [key] if fault.race and fault.race.overwrites_read else []
        return self._enter(key, fault)

    def _enter(self, key: Key, fault: Fault) -> Fault:
        """The first of its kind stands, unless a later one is graver."""
        first, order = self.found.setdefault(key, fault), list(Severity)
        if order.index(fault.diagnosis.severity) < order.index(first.diagnosis.severity):
            first.diagnosis, first.race = fault.diagnosis, fault.race
            first.thread, first.cluster, first.moment = fault.thread, fault.cluster, fault.moment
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

    def excuse_harmless(self, has_followed_suspects: bool) -> None:
        """A doubt that nothing depends on, such as that about a last prefetch, becomes a note."""
        while more := {second for first, second in self._absorbed if first in self._harmful} - self._harmful:
            self._harmful |= more
        for key, fault in self.found.items():
            is_followed = has_followed_suspects or not (fault.race and fault.race.overwrites_read)
            if fault.label and is_followed and key not in self._harmful:
                fault.excuse()
