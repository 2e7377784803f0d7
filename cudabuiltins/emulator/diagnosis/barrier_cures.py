"""The cures for a missing barrier."""

from collections.abc import Callable, Iterator

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.diagnosis import edits
from cudabuiltins.emulator.diagnosis.cure import Case, Cure, helped
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.diagnosis.spelling import Spelling
from cudabuiltins.emulator.operations import Code
from cudabuiltins.rules.base import Diagnosis, Remark
from cudabuiltins.rules.runtime import read_without_barrier


def barriers(case: Case) -> Iterator[Cure]:
    race, sites = case.fault.race, case.sites
    if (
        race is None
        or race.early_release is not None
        or (race.is_within_warp and not race.was_copy and not race.is_copy)
    ):
        return
    if race.is_between_blocks and is_update(case.fault, sites):
        return
    if race.is_between_blocks:
        text = (
            f"put {Spelling(sites, race.earlier).cluster_barrier()} between the two, before "
            f"{case.place_ahead()}"
        )
        yield Cure(
            [edits.before(case.ahead_of_access(), *edits.cluster_barrier())],
            lambda fault: helped(fault, text),
        )
        return
    spelt = Spelling(sites, race.earlier).barrier()
    last_wait, last_barrier = case.last(Code.WAIT), case.last(Code.BLOCK_BARRIER)
    waits = [] if race.wait is None else [race.wait]
    if last_wait is not None and last_wait > (last_barrier or -1):
        waits.insert(0, case.before[last_wait].instruction)
    if (misplaced := _barrier_before_wait(case)) is not None:
        yield _moved_barrier(sites, *misplaced)
    for wait in sites.one_per_site(waits):
        yield _after_wait(sites, wait, spelt)
    cure = f"put {spelt} between the two, before {case.place_ahead()}"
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


def is_update(fault: Fault, sites: Sites) -> bool:
    """Whether a race is between the read and the write of one statement, where no barrier fits."""
    race = fault.race
    if race is None or race.is_copy or race.was_copy or race.is_written == race.was_written:
        return False
    return sites.line_of(race.earlier)[:2] == sites.line_of(fault.instruction)[:2]
