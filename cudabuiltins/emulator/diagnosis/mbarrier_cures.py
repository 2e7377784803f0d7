"""The cures for mbarriers: another parity, or another count."""

from collections.abc import Callable, Iterator

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.diagnosis import edits
from cudabuiltins.emulator.diagnosis.cure import Case, Cure, helped
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.operations import Code, Flag, Mode
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime import wrong_arrival_count, wrong_parity

_MOST_WAITS = 6


def parities(case: Case) -> Iterator[Cure]:
    """The waits that the fault names come first."""
    sites = case.sites
    named = {case.fault.instruction, *(instruction for instruction, _ in case.fault.diagnosis.others)}
    waits = (each for each in sites.having(Code.MBARRIER_WAIT) if sites.op_of(each).flags & Flag.PARITY)
    ordered = sorted(
        (each for each in waits if _states_parity(sites, each)), key=lambda each: each not in named
    )
    for first, mode in enumerate((Mode.FROM_EVEN, Mode.FROM_ODD)):
        for wait in sites.one_per_site(ordered)[:_MOST_WAITS]:
            edit = edits.changed(sites.at_site_of(wait), Code.MBARRIER_WAIT, mode=mode)
            yield Cure([edit], _wrong_parity(wait, sites.named(wait), first), may_loosen=True)


def _states_parity(sites: Sites, wait: int) -> bool:
    """A pipeline of the toolkit's keeps its own."""
    innermost = sites.statements_of(wait)[-1]
    return not innermost or "parity" in innermost or ("wait" not in innermost and "acquire" not in innermost)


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
    tried = (
        [counts.expected - counts.pending]
        if counts.is_deadlock
        else [each for each in usual if each > counts.expected]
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
