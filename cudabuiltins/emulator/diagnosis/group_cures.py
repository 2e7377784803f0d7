"""The cures for copies that groups complete: a commit, a wait, or another count.

Several may work, as a lower count makes up for a missing commit. So they come in the order in which the
thread's trace speaks for them, and the first that cures all names the cause.
"""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Fault, Race
from cudabuiltins.emulator.diagnosis import edits
from cudabuiltins.emulator.diagnosis.cure import Case, Cure, helped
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
        return (
            op.code in (*_COPIES, Code.COMMIT, Code.WAIT)
            and op.flags & (Flag.BULK | Flag.PRODUCTS) == self._flags
        )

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
                following = next(
                    (each for each in islice(self._all, at, None) if each.code != Code.WAIT), None
                )
                late = following.instruction if following and following.code == Code.COMMIT else None
                yield _Crossing(copy, op.instruction, late, at)
            elif op.code != Code.WAIT:
                copy = None if op.code == Code.COMMIT else op.instruction

    def _commits(self) -> Iterator[Cure]:
        sites, crossings = self._sites, list(self._crossings())
        earlier = [each for each in crossings if each.at < len(self._before)]
        if not earlier:
            return
        copy, wait, late, _ = earlier[-1] if self._race.is_uncommitted else earlier[0]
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
        text = f"put {self._spelling.commit()} before the wait at {sites.named(wait)}, in every iteration"
        cures = [self._missing_commit(before_waits, text, copy, wait), self._commit_after(copy, wait, wait)]
        is_of_prologue = all(op.code != Code.WAIT for op in self._all[: alike[-1].at])
        yield from reversed(cures) if is_of_prologue else cures

    def _commit_after(self, copy: int, following: int, wait: int) -> Cure:
        """It names the call in which a stage's last copy parts from the operation that is `following` it."""
        sites = self._sites
        line = sites.named(copy, min(sites.parting(copy, following), sites.depth_of(copy)))
        text = f"put {self._spelling.commit()} after the copies that end at {line}, for each stage"
        return self._missing_commit(
            edits.after(sites.unrolled([copy]), edits.commit(self._flags)), text, copy, wait
        )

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
        first_wait = next((at for at, op in enumerate(self._all) if op.code == Code.WAIT), None)
        if first_wait is None or not self._is_loop_sound(self._all[first_wait:]):
            return
        for copy, following in self._seams(self._all[:first_wait])[:_MOST_GUESSES]:
            yield self._commit_after(copy, following, self._all[first_wait].instruction)

    def _is_loop_sound(self, loop: list[Op]) -> bool:
        """Whether its own copies race with nothing, though it ran long enough to show a lax wait."""
        sites, wait = self._sites, loop[0]
        groups = sum(op.code in _COPIES and following.code == Code.COMMIT for op, following in pairwise(loop))
        iterations = sum(sites.site_of(op.instruction) == sites.site_of(wait.instruction) for op in loop)
        copies = {sites.chain_of(op.instruction) for op in loop if op.code in _COPIES}
        raced = (each.race.earlier for each in self._case.others if each.race and each.race.was_copy)
        return min(groups, iterations) > wait.size + 1 and copies.isdisjoint(map(sites.chain_of, raced))

    def _seams(self, prologue: list[Op]) -> list[tuple[int, int]]:
        """Each copy that one from another line follows with no commit.

        Those that part furthest out come first.
        """
        pairs = (
            (op.instruction, following.instruction)
            for op, following in pairwise(prologue)
            if op.code in _COPIES and following.code in _COPIES
        )
        seams = (pair for pair in pairs if self._sites.chain_of(pair[0]) != self._sites.chain_of(pair[1]))
        return sorted(seams, key=lambda pair: self._sites.parting(*pair))

    def _lacks_wait(self) -> bool:
        """Whether the barrier before the fault has no wait of its own."""
        wait, barrier = self._case.last(Code.WAIT), self._case.last(Code.BLOCK_BARRIER)
        if wait is None or barrier is None:
            return wait is None
        return any(op.code in (Code.COMMIT, Code.BLOCK_BARRIER) for op in self._case.before[wait:barrier])

    def _waits(self) -> Iterator[Cure]:
        """A wait goes before the last barrier if the copy was issued by then, or else before the access."""
        case, sites, race = self._case, self._sites, self._race
        newer = None if race.is_uncommitted else race.newer_groups
        yield from self._waits_at_barrier(newer)
        if race.earlier_thread == case.fault.thread:
            access = f"the access at {sites.named(case.fault.instruction)}"
            yield from self._waits_at(set(sites.unrolled([case.fault.instruction])), access, newer)
        if (
            race.needed is None or self._lacks_wait()
        ):  # Otherwise a lax count and a missing barrier are two bugs.
            access = f"the access at {case.place_ahead()}"
            yield from self._waits_at(case.ahead_of_access(), access, newer, adds_barrier=True)

    def _waits_at_barrier(self, newer: int | None) -> Iterator[Cure]:
        sites, last = self._sites, self._case.last(Code.BLOCK_BARRIER)
        if last is None:
            return
        since, barrier = self._case.before[last:], self._case.before[last].instruction
        commits = sum(op.code == Code.COMMIT and self._is_of_groups(op) for op in since)
        is_in_later_group = not commits if newer is None else newer < commits
        if is_in_later_group and any(op.instruction == self._race.earlier for op in since):
            return
        newer_then = None if newer is None or newer < commits else newer - commits
        at_site, in_function = set(sites.at_site_of(barrier)), set(sites.in_function_with(barrier))
        yield from self._waits_at(at_site, f"the barrier at {sites.named(barrier)}", newer_then, barrier)
        if in_function > at_site:
            yield from self._waits_at(
                in_function, f"the barrier at {sites.named(barrier, -1)}", newer_then, barrier
            )

    def _waits_at(
        self,
        places: set[int],
        place: str,
        newer: int | None,
        barrier: int | None = None,
        adds_barrier: bool = False,
    ) -> Iterator[Cure]:
        """`newer` is how many groups follow the copy's own there, or None if it is in no group yet."""
        spelling = self._spelling
        is_last = not any(op.code == Code.COMMIT for op in self._all[len(self._before) + 1 :])
        remarks = [] if barrier is None else [(barrier, read_before_wait.BARE_BARRIER)]

        def of_read(race: Race) -> Diagnosis:
            return read_before_wait.missing(race.place, race.earlier, *remarks)

        for count in dict.fromkeys((0 if is_last else newer or 0, 0)):
            steps = [(edits.commit(self._flags), spelling.commit())] if newer is None else []
            steps += [(edits.wait(self._flags, count), spelling.wait(count))]
            steps += [(edits.barrier(), spelling.barrier())] if adds_barrier else []
            cure = f"put {', then '.join(text for _, text in steps)} before {place}"
            if newer is None and not is_last and self._race.is_early_read:
                cure += "; or, if that is to read the old data, issue the copy after it"
            yield self._cure([edits.before(places, *(op for op, _ in steps))], cure, of_read, *remarks)

    def _counts(self) -> Iterator[Cure]:
        """The thread's own last wait comes first, and then that of the copy's thread."""
        sites = self._sites
        own = [op.instruction for op in reversed(self._before) if op.code == Code.WAIT][:1]
        everywhere = (each for each in sites.having(Code.WAIT) if self._is_of_groups(sites.op_of(each)))
        waits = (*own, *filter(None, [self._race.wait]), *everywhere)
        for wait in sites.one_per_site(each for each in waits if sites.op_of(each).size > 0)[:_MOST_GUESSES]:
            allowed = sites.op_of(wait).size
            guess = min([allowed - 1, *self._needed_at(wait)])
            for count in dict.fromkeys((guess, max(guess - 1, 0), 0)):
                yield self._count(wait, allowed, count)

    def _needed_at(self, wait: int) -> Iterator[int]:
        for race in filter(None, (each.race for each in self._case.others)):
            if (
                race.wait
                and race.needed is not None
                and self._sites.site_of(race.wait) == self._sites.site_of(wait)
            ):
                yield race.needed

    def _count(self, wait: int, allowed: int, count: int) -> Cure:
        return self._cure(
            [edits.changed(self._sites.at_site_of(wait), Code.WAIT, size=count)],
            f"make the wait at {self._sites.named(wait)} {self._spelling.wait(count, in_place_of=wait)}",
            lambda race: wait_too_lax.wait_too_lax(race.place, race.earlier, wait, allowed, count),
            (wait, wait_too_lax.leaving(allowed)),
        )
