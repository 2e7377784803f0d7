"""The cures for a `wgmma` that nothing has waited for: a lower count, a wait, or a commit with its wait."""

from collections.abc import Iterator

from cudabuiltins.emulator.diagnosis import edits
from cudabuiltins.emulator.diagnosis.cure import Case, Cure, helped
from cudabuiltins.emulator.diagnosis.spelling import Spelling
from cudabuiltins.emulator.operations import Code, Flag
from cudabuiltins.rules.base import Remark
from cudabuiltins.rules.runtime import wait_too_lax

_MOST_GUESSES = 3


def product_waits(case: Case, product: int) -> Iterator[Cure]:
    """A use of the sums most often lacks the last wait, and a refill the one in the loop."""
    yield from _missing_commit(case, product)
    if case.fault.race is None:
        yield from _wait_before_use(case, product)
    yield from _lower_counts(case, product)
    yield from _waits_after_commit(case, product)


def _cure(edit: edits.Edit, text: str, *remarks: Remark) -> Cure:
    return Cure([edit], lambda fault: helped(fault, text, *remarks))


def _following(case: Case, code: int, instruction: int) -> list[int]:
    """The commits or the waits of products, starting with those that follow an instruction."""
    sites = case.sites
    found = (each for each in sites.having(code) if sites.op_of(each).flags & Flag.PRODUCTS)
    return sites.one_per_site(sorted(found, key=lambda each: (each < instruction, each)))


def _missing_commit(case: Case, product: int) -> Iterator[Cure]:
    """A commit that is one too many would hide a lax count, so it is tried only where there is none."""
    sites, commits = case.sites, case.sites.having(Code.COMMIT)
    for wait in _following(case, Code.WAIT, product)[:1]:
        last = max((each for each in sites.having(Code.GROUP_MULTIPLY) if each < wait), default=wait)
        if product < wait and not any(last < each < wait for each in commits):
            text = f"put {Spelling(sites, product).commit()} before the wait at {sites.named(wait)}"
            edit = edits.before(sites.at_site_of(wait), edits.commit(Flag.PRODUCTS))
            yield _cure(edit, text, (wait, "this waits only for what is committed"))


def _wait_before_use(case: Case, product: int) -> Iterator[Cure]:
    use, spelling = case.fault.instruction, Spelling(case.sites, product)
    uses = [each.instruction for each in case.others if each.diagnosis.rule == case.fault.diagnosis.rule]
    line = case.sites.named(use, min(case.sites.parting(use, product), case.sites.depth_of(use)))
    wait, commit = edits.wait(Flag.PRODUCTS, 0), edits.commit(Flag.PRODUCTS)
    yield _cure(edits.before(uses, wait), f"put {spelling.wait(0)} before {line}")
    yield _cure(
        edits.before(uses, commit, wait), f"put {spelling.commit()}, then {spelling.wait(0)} before {line}"
    )


def _lower_counts(case: Case, product: int) -> Iterator[Cure]:
    sites, spelling = case.sites, Spelling(case.sites, product)
    for wait in [each for each in _following(case, Code.WAIT, product) if sites.op_of(each).size > 0][
        :_MOST_GUESSES
    ]:
        allowed = sites.op_of(wait).size
        for count in dict.fromkeys((allowed - 1, 0)):
            text = f"make the wait at {sites.named(wait)} {spelling.wait(count, in_place_of=wait)}"
            yield _cure(
                edits.changed(sites.at_site_of(wait), Code.WAIT, size=count),
                text,
                (wait, wait_too_lax.leaving(allowed)),
            )


def _waits_after_commit(case: Case, product: int) -> Iterator[Cure]:
    sites, spelling = case.sites, Spelling(case.sites, product)
    for commit in _following(case, Code.COMMIT, product)[:_MOST_GUESSES]:
        for count in (1, 0):
            text = f"put {spelling.wait(count)} after the commit at {sites.named(commit)}"
            yield _cure(
                edits.after(sites.at_site_of(commit), edits.wait(Flag.PRODUCTS, count)),
                text,
                (commit, "no wait follows this commit"),
            )
