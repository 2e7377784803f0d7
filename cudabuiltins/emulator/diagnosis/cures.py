"""What a cure is, and the cures for a missing barrier and for mbarriers."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.diagnosis import edits
from cudabuiltins.emulator.diagnosis.edits import Edit
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.diagnosis.spelling import Spelling
from cudabuiltins.emulator.diagnosis.trials import Trial
from cudabuiltins.emulator.operations import Code, Flag, Mode, Op
from cudabuiltins.rules.base import Diagnosis, Remark
from cudabuiltins.rules.runtime import read_without_barrier, wrong_arrival_count, wrong_parity

_MOST_WAITS = 6


class Cure(NamedTuple):
    edits: list[Edit]
    #: It words the cause, given the fault that is to stand for all those which the edits cure.
    diagnosis: Callable[[Fault], Diagnosis]
    #: Whether it can end a deadlock merely by letting a wait pass too early.
    may_loosen: bool = False


class Case(NamedTuple):
    """A fault, and what a trial without a cure has shown of it."""

    fault: Fault
    #: All that are left in its block.
    others: list[Fault]
    sites: Sites
    trial: Trial
    #: What its thread did before it, and in all.
    before: list[Op]
    trace: list[Op]
    threads: int

    def last(self, code: int) -> int | None:
        """The place in the trace of the last operation of a kind before the fault."""
        return next((at for at in reversed(range(len(self.before))) if self.before[at].code == code), None)

    def ahead_of_access(self) -> set[int]:
        """Where something that all threads run can go before the faulty access."""
        chain = self.sites.chain_of(self.fault.instruction)
        twins = self.sites.unrolled(
            each.instruction for each in self.others if self.sites.chain_of(each.instruction) == chain
        )
        return set(map(self.trial.uniform_place, twins))


def helped(fault: Fault, cure: str, *remarks: Remark) -> Diagnosis:
    """The fault's own words, with a cure that was tried."""
    known = {instruction for instruction, _ in fault.diagnosis.others}
    more = (remark for remark in remarks if remark[0] not in known)
    return fault.diagnosis._replace(help=cure, others=(*fault.diagnosis.others, *more))


def barriers(case: Case) -> Iterator[Cure]:
    race, sites = case.fault.race, case.sites
    if race is None or (race.is_within_warp and not race.was_copy and not race.is_copy):
        return
    spelt = Spelling(sites, race.earlier).barrier()
    last_wait, last_barrier = case.last(Code.WAIT), case.last(Code.BLOCK_BARRIER)
    waits = [] if race.wait is None else [race.wait]
    if last_wait is not None and last_wait > (last_barrier or -1):
        waits.insert(0, case.before[last_wait].instruction)
    if (misplaced := _barrier_before_wait(case)) is not None:
        yield _moved_barrier(sites, *misplaced)
    for wait in list({sites.site_of(each): each for each in reversed(waits)}.values())[::-1]:
        yield _after_wait(sites, wait, spelt)
    cure = f"put {spelt} between the two, before {sites.named(case.fault.instruction)}"
    yield Cure([edits.before(case.ahead_of_access(), edits.barrier())], lambda fault: helped(fault, cure))


def _barrier_before_wait(case: Case) -> tuple[int, int] | None:
    """The last barrier, and a wait that comes straight after it."""
    barrier = case.last(Code.BLOCK_BARRIER)
    following = [] if barrier is None else case.trace[barrier + 1 : barrier + 3]
    wait = next((op for op in following if op.code != Code.COMMIT), None)
    if barrier is None or wait is None or wait.code != Code.WAIT:
        return None
    return case.before[barrier].instruction, wait.instruction


def _moved_barrier(sites: Sites, barrier: int, wait: int) -> Cure:
    cure = f"move the barrier at {sites.named(barrier)} after the wait at {sites.named(wait)}"
    changes = [edits.removed(sites.at_site_of(barrier)), edits.after(sites.at_site_of(wait), edits.barrier())]
    return Cure(changes, _unshared_wait(wait, cure, (barrier, "this barrier comes before the wait")))


def _after_wait(sites: Sites, wait: int, spelt: str) -> Cure:
    cure = f"put {spelt} after the wait at {sites.named(wait)}"
    return Cure([edits.after(sites.at_site_of(wait), edits.barrier())], _unshared_wait(wait, cure))


def _unshared_wait(wait: int, cure: str, *remarks: Remark) -> Callable[[Fault], Diagnosis]:
    def diagnosis(fault: Fault) -> Diagnosis:
        race = fault.race
        if not (race and race.is_early_read):
            return helped(fault, cure, (wait, "the wait is here"), *remarks)
        issuer = f"thread {race.earlier_thread}"
        said = read_without_barrier.read_without_barrier(race.place, issuer, race.earlier, wait)
        return said._replace(
            help=f"a wait serves its own thread only; {cure}", others=(*said.others, *remarks)
        )

    return diagnosis


def parities(case: Case) -> Iterator[Cure]:
    """The waits that the fault names come first."""
    sites = case.sites
    named = {case.fault.instruction, *(instruction for instruction, _ in case.fault.diagnosis.others)}
    waits = (each for each in sites.having(Code.MBARRIER_WAIT) if sites.op_of(each).flags & Flag.PARITY)
    ordered = sorted(waits, key=lambda each: each not in named)
    by_site: dict[object, int] = {}
    for wait in ordered:
        by_site.setdefault(sites.site_of(wait), wait)
    for first, mode in enumerate((Mode.FROM_EVEN, Mode.FROM_ODD)):
        for wait in list(by_site.values())[:_MOST_WAITS]:
            edit = edits.changed(sites.at_site_of(wait), Code.MBARRIER_WAIT, mode=mode)
            yield Cure([edit], _wrong_parity(wait, sites.named(wait), first), may_loosen=True)


def _wrong_parity(wait: int, line: str, first: int) -> Callable[[Fault], Diagnosis]:
    cure = (
        f"at {line}, name parity {first} in a thread's first wait on each mbarrier, and flip it only for "
        "its next on the same one"
    )

    def diagnosis(fault: Fault) -> Diagnosis:
        if fault.diagnosis.rule == wrong_parity.wrong_parity.name:
            return helped(fault, cure, *([(wait, "this is that wait")] if wait != fault.instruction else []))
        return wrong_parity.leads_to(fault.diagnosis.message, wait)._replace(help=cure)

    return diagnosis


def arrival_counts(case: Case) -> Iterator[Cure]:
    counts, sites = case.fault.counts, case.sites
    if counts is None:
        return
    usual = (counts.expected + 1, 32, case.threads, case.threads - 32, 2 * counts.expected, case.threads + 1)
    is_short = case.fault.diagnosis.message.startswith("deadlock")
    tried = (
        [counts.expected - counts.pending] if is_short else [each for each in usual if each > counts.expected]
    )
    for count in dict.fromkeys(each for each in tried if 0 < each != counts.expected):
        edit = edits.with_arrivals(sites.at_site_of(counts.made_at), count)
        yield Cure([edit], _wrong_count(counts.made_at, sites.named(counts.made_at), counts.expected, count))


def _wrong_count(made_at: int, line: str, expected: int, count: int) -> Callable[[Fault], Diagnosis]:
    cure = (
        f"{count} arrivals come in each phase; initialise it with that count at {line}, or make "
        f"{expected} come"
    )

    def diagnosis(fault: Fault) -> Diagnosis:
        if fault.diagnosis.rule == wrong_arrival_count.wrong_arrival_count.name:
            return helped(fault, cure)
        return wrong_arrival_count.leads_to(fault.diagnosis.message, expected, made_at)._replace(help=cure)

    return diagnosis
