"""The cures for copies that groups complete: a commit, a wait, or another count.

Several may work, as a lower count makes up for a missing commit. So they come in the order in which the
thread's trace speaks for them, and the first that cures all names the cause.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Fault, Race
from cudabuiltins.emulator.diagnosis import edits
from cudabuiltins.emulator.diagnosis.cures import Case, Cure, helped
from cudabuiltins.emulator.diagnosis.spelling import Spelling
from cudabuiltins.emulator.operations import Code, Flag, Op
from cudabuiltins.rules.base import Diagnosis, Remark
from cudabuiltins.rules.runtime import read_before_commit, read_before_wait, wait_too_lax

_COPIES = (Code.COPY, Code.BULK_STORE)
_MOST_GUESSES = 3
Wording = Callable[[Race], Diagnosis]


class _Crossing(NamedTuple):
    """A wait that a thread comes to with a copy that it has not committed."""

    copy: int
    wait: int
    #: The commit that follows, if it comes before any further copy.
    commit: int | None
    #: Its place among the thread's group operations.
    at: int


class GroupCures:
    def __init__(self, case: Case, race: Race) -> None:
        self._case, self._race, self._sites = case, race, case.sites
        self._spelling = Spelling(case.sites, race.earlier)
        self._flags = self._spelling.flags
        self._all = list(filter(self._is_of_groups, case.trace))
        self._before = list(filter(self._is_of_groups, case.before))

    def _is_of_groups(self, op: Op) -> bool:
        return op.code in (*_COPIES, Code.COMMIT, Code.WAIT) and op.flags & Flag.BULK == self._flags

    def cures(self) -> Iterator[Cure]:
        yield from self._whole_wait()
        yield from self._commits()
        yield from self._skipped_commit()
        yield from self._commits_before_the_loop()
        is_wait_missing = self._lacks_wait()
        if is_wait_missing:
            yield from self._waits()
        yield from self._counts()
        if not is_wait_missing:
            yield from self._waits()

    def _cure(self, changes: list[edits.Edit], cure: str, of_read: Wording, *remarks: Remark) -> Cure:
        """An early read is named after its cause. Any other fault keeps its rule."""

        def diagnosis(fault: Fault) -> Diagnosis:
            if fault.race and fault.race.is_early_read:
                return of_read(fault.race)._replace(help=cure)
            return helped(fault, cure, *remarks)

        return Cure(changes, diagnosis)

    def _whole_wait(self) -> Iterator[Cure]:
        sites, wait = self._sites, self._race.wait
        if wait is not None and self._race.was_written and sites.op_of(wait).flags & Flag.SOURCES_ONLY:
            yield self._cure(
                [edits.changed(sites.at_site_of(wait), Code.WAIT, flags=self._flags)],
                f"leave `.read` out of the wait at {sites.named(wait)}",
                lambda race: wait_too_lax.for_sources_only(race.place, race.earlier, wait),
            )

    def _crossings(self) -> Iterator[_Crossing]:
        copy = None
        for at, op in enumerate(self._all):
            if op.code == Code.WAIT and copy is not None:
                following = next((each for each in self._all[at : at + 8] if each.code != Code.WAIT), None)
                is_late = following and following.code == Code.COMMIT
                yield _Crossing(
                    copy, op.instruction, following.instruction if following and is_late else None, at
                )
            elif op.code != Code.WAIT:
                copy = None if op.code == Code.COMMIT else op.instruction

    def _commits(self) -> Iterator[Cure]:
        sites, crossings = self._sites, list(self._crossings())
        earlier = [each for each in crossings if each.at < len(self._before)]
        if not earlier:
            return
        copy, wait, late, _ = earlier[-1] if self._race.newer_groups == -1 else earlier[0]
        alike = [each for each in crossings if sites.chain_of(each.copy) == sites.chain_of(copy)]
        commit = edits.commit(self._flags)
        before_waits = edits.before(sites.unrolled(each.wait for each in alike), commit)
        if late is not None:
            cure = f"move the commit at {sites.named(late)} before the wait at {sites.named(wait)}"
            yield self._cure(
                [before_waits, edits.removed(sites.unrolled([late]))],
                cure,
                lambda race: read_before_commit.too_late(race.place, race.earlier, wait, late),
                (late, read_before_commit.LATE),
            )
        cure = (
            f"put {self._spelling.commit()} after the copies that end at {sites.named(copy)}, for each stage"
        )
        for edit in (before_waits, edits.after(sites.unrolled([copy]), commit)):
            yield self._missing_commit(edit, cure, copy, wait)

    def _missing_commit(self, edit: edits.Edit, cure: str, copy: int, wait: int) -> Cure:
        def of_read(race: Race) -> Diagnosis:
            return read_before_commit.missing(race.place, race.earlier, copy, wait)

        return self._cure([edit], cure, of_read, (copy, read_before_commit.UNCOMMITTED))

    def _skipped_commit(self) -> Iterator[Cure]:
        """A loop's last iterations have no copy, and so skip the commit too."""
        sites, ops = self._sites, [op for op in self._before if op.code not in _COPIES]
        if len(ops) < 2 or ops[-1].code != Code.WAIT:
            return
        wait = ops[-1].instruction
        site = sites.site_of(wait)
        pairs = [
            (a, b) for a, b in pairwise(ops) if b.code == Code.WAIT and sites.site_of(b.instruction) == site
        ]
        commits = [a.instruction for a, _ in pairs if a.code == Code.COMMIT]
        if commits and any(sites.site_of(a.instruction) == site for a, _ in pairs):
            skipped = commits[-1]
            yield self._cure(
                edits.commit_if_skipped(sites.having(Code.COMMIT), sites.at_site_of(wait), self._flags),
                f"run the commit at {sites.named(skipped)} in every iteration, even with no copy",
                lambda race: wait_too_lax.after_skipped_commit(race.place, race.earlier, wait, skipped),
                (skipped, wait_too_lax.SKIPPED),
            )

    def _commits_before_the_loop(self) -> Iterator[Cure]:
        """If only the first stages are read too early, two of them share a group."""
        sites = self._sites
        first_wait = next((at for at, op in enumerate(self._all) if op.code == Code.WAIT), None)
        if first_wait is None:
            return
        prologue, rest, wait = self._all[:first_wait], self._all[first_wait:], self._all[first_wait]
        later = {sites.chain_of(op.instruction) for op in rest if op.code in _COPIES}
        raced = (each.race.earlier for each in self._case.others if each.race and each.race.was_copy)
        steady = sum(a.code in _COPIES and b.code == Code.COMMIT for a, b in pairwise(rest))
        repeats = sum(
            op.code == Code.WAIT and sites.site_of(op.instruction) == sites.site_of(wait.instruction)
            for op in rest
        )
        if min(steady, repeats) < wait.size + 2 or any(sites.chain_of(each) in later for each in raced):
            return
        ends: dict[int, int] = {}
        for a, b in pairwise(prologue):
            chains = sites.chain_of(a.instruction), sites.chain_of(b.instruction)
            if a.code in _COPIES and b.code in _COPIES and chains[0] != chains[1]:
                depth = next(
                    (at for at, pair in enumerate(zip(*chains, strict=False)) if pair[0] != pair[1]), 0
                )
                ends.setdefault(a.instruction, depth)
        for copy in sorted(ends, key=ends.__getitem__)[:_MOST_GUESSES]:
            cure = (
                f"put {self._spelling.commit()} after the copies that end at {sites.named(copy)}, "
                "for each stage"
            )
            edit = edits.after(sites.unrolled([copy]), edits.commit(self._flags))
            yield self._missing_commit(edit, cure, copy, wait.instruction)

    def _lacks_wait(self) -> bool:
        """Whether the barrier before the fault has no wait of its own."""
        wait, barrier = self._case.last(Code.WAIT), self._case.last(Code.BLOCK_BARRIER)
        if wait is None or barrier is None:
            return wait is None
        return any(op.code in (Code.COMMIT, Code.BLOCK_BARRIER) for op in self._case.before[wait:barrier])

    def _waits(self) -> Iterator[Cure]:
        case, sites, race = self._case, self._sites, self._race
        barrier = case.last(Code.BLOCK_BARRIER)
        since = case.before[barrier or 0 :]
        is_own = race.earlier_thread == case.fault.thread
        commits = sum(op.code == Code.COMMIT and self._is_of_groups(op) for op in since)
        newer = race.newer_groups or 0
        is_issued_since = (
            newer < commits
            and any(op.instruction == race.earlier for op in since)
            and (newer >= 0 or not commits)
        )
        if barrier is not None and not is_issued_since:
            at = case.before[barrier].instruction
            at_site, in_function = set(sites.at_site_of(at)), set(sites.in_function_with(at))
            yield from self._waits_at(at_site, f"the barrier at {sites.named(at)}", newer - commits, at)
            if in_function > at_site:
                place = f"the barrier at {sites.named(at, innermost=True)}"
                yield from self._waits_at(in_function, place, newer - commits, at)
        access = f"the access at {sites.named(case.fault.instruction)}"
        if is_own:
            yield from self._waits_at(set(sites.unrolled([case.fault.instruction])), access, newer)
        yield from self._waits_at(case.ahead_of_access(), access, newer, adds_barrier=True)

    def _waits_at(
        self, places: set[int], place: str, newer: int, barrier: int | None = None, adds_barrier: bool = False
    ) -> Iterator[Cure]:
        """With a `newer` below 0, the copy is in no group yet."""
        spelling = self._spelling
        is_last = not any(op.code == Code.COMMIT for op in self._all[len(self._before) + 1 :])
        remarks = [] if barrier is None else [(barrier, read_before_wait.BARE_BARRIER)]

        def of_read(race: Race) -> Diagnosis:
            return read_before_wait.missing(race.place, race.earlier, *remarks)

        for count in dict.fromkeys((0 if is_last else max(newer, 0), 0)):
            steps = [(edits.commit(self._flags), spelling.commit())] if newer < 0 else []
            steps += [(edits.wait(self._flags, count), spelling.wait(count))]
            steps += [(edits.barrier(), spelling.barrier())] if adds_barrier else []
            cure = f"put {', then '.join(text for _, text in steps)} before {place}"
            if newer < 0 and not is_last and self._race.is_early_read:
                cure += "; or, if that is to read the old data, issue the copy after it"
            yield self._cure([edits.before(places, *(op for op, _ in steps))], cure, of_read, *remarks)

    def _counts(self) -> Iterator[Cure]:
        sites, race = self._sites, self._race
        own = [op.instruction for op in reversed(self._before) if op.code == Code.WAIT][:1]
        everywhere = (each for each in sites.having(Code.WAIT) if self._is_of_groups(sites.op_of(each)))
        by_site: dict[object, int] = {}
        for wait in (*own, *filter(None, [race.wait]), *everywhere):
            if sites.op_of(wait).size > 0:
                by_site.setdefault(sites.site_of(wait), wait)
        for site, wait in list(by_site.items())[:_MOST_GUESSES]:
            allowed = sites.op_of(wait).size
            races = (each.race for each in self._case.others if each.race and each.race.wait is not None)
            needs = [
                each.needed
                for each in races
                if each.needed is not None and sites.site_of(each.wait or 0) == site
            ]
            guess = min([allowed - 1, *needs])
            for count in dict.fromkeys((guess, max(guess - 1, 0), 0)):
                yield self._count(wait, allowed, count)

    def _count(self, wait: int, allowed: int, count: int) -> Cure:
        return self._cure(
            [edits.changed(self._sites.at_site_of(wait), Code.WAIT, size=count)],
            f"make the wait at {self._sites.named(wait)} {self._spelling.wait(count, in_place_of=wait)}",
            lambda race: wait_too_lax.wait_too_lax(race.place, race.earlier, wait, allowed, count),
            (wait, wait_too_lax.leaving(allowed)),
        )
