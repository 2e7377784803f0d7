"""Tries cures for the first fault that is left, until each fault has a cause."""

from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Fault, Key, Places
from cudabuiltins.emulator.diagnosis.barrier_cures import barriers, is_update
from cudabuiltins.emulator.diagnosis.cure import Case, Cure
from cudabuiltins.emulator.diagnosis.edits import Edit
from cudabuiltins.emulator.diagnosis.folding import Cause
from cudabuiltins.emulator.diagnosis.group_cures import GroupCures
from cudabuiltins.emulator.diagnosis.handoffs import broken_handoff
from cudabuiltins.emulator.diagnosis.mbarrier_cures import arrival_counts, parities
from cudabuiltins.emulator.diagnosis.product_cures import product_waits
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.diagnosis.trials import Trial, Trials
from cudabuiltins.emulator.diagnosis.waste import Waste
from cudabuiltins.emulator.operations import Code
from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime import shared_race, wait_too_lax, wrong_stage

#: The other faults that a wrong parity or count can lead to, apart from races.
_OF_MBARRIERS = ("wrong-arrival-count", "lagging-waiter", "deadlock", "wrong-byte-count")
_OF_SUMS = "accumulator-in-flight"


class _Tried(NamedTuple):
    cure: Cure
    trial: Trial
    left: dict[Key, Fault]

    @property
    def badness(self) -> tuple[int, int]:
        return len(_places_of(self.left)), len(self.left)


def _places_of(faults: dict[Key, Fault]) -> set[Places]:
    return {key.places for key in faults}


class Search:
    def __init__(self, faults: dict[Key, Fault], sites: Sites, trials: Trials, threads: int) -> None:
        self._sites, self._trials, self._threads = sites, trials, threads
        self._open = {key: each for key, each in faults.items() if each.is_problem}
        self._notes = {key: each for key, each in faults.items() if not each.is_problem}
        self._harmless = _places_of(self._notes) - _places_of(self._open)
        self._edits: list[Edit] = []
        self._causes: list[Cause] = []
        self._last_cured: Cause | None = None

    def causes(self) -> list[Cause]:
        while self._open:
            key = min(self._open, key=lambda each: (self._open[each].cluster, self._open[each].moment))
            if not _may_have_cure(key, self._open[key]):
                self._causes.append(Cause({key: self._open.pop(key)}))
            elif not (self._trials.can_go_on and self._settle(key)):
                self._leave_uncured(key, is_tried=False)
        return self._causes + [Cause({key: note}) for key, note in self._notes.items()]

    def _settle(self, key: Key) -> bool:
        """Give a fault its cause, with all that follow from that.

        It fails if its block alone does not show it.
        """
        fault = self._open[key]
        here = {key: each for key, each in self._open.items() if each.cluster == fault.cluster}
        moment = max(each.moment for each in here.values())
        base = self._trials.run(self._edits, fault.cluster, moment, fault.thread)
        if key not in base.faults:
            return self._fold_if_cured(key, base, moment)
        best = self._best_cure(key, self._case(base.faults[key], base), moment)
        waste = (best.trial if best else base).waste
        if waste and _is_in_ring(fault, waste):
            self._blame_the_stage(waste, best)
        elif best:
            self._accept(best, [each for each in here if each in base.faults])
        else:
            self._leave_uncured(key, is_tried=True)
        return True

    def _case(self, fault: Fault, base: Trial) -> Case:
        assert base.trace
        trace, others = base.trace.ops, list(self._problems_in(base).values())
        before = trace[: base.trace.lengths.get(fault, len(trace))]
        return Case(fault, others, self._sites, base, before, trace, self._threads)

    def _problems_in(self, trial: Trial) -> dict[Key, Fault]:
        return {
            key: each
            for key, each in trial.faults.items()
            if each.is_problem and key.places not in self._harmless
        }

    def _best_cure(self, key: Key, case: Case, moment: int) -> _Tried | None:
        """The first that leaves nothing, or else the one that leaves the least."""
        best, known = None, _places_of(self._problems_in(case.trial))
        for cure in _candidates(case):
            if not self._trials.can_go_on:
                break
            trial = self._trials.run([*self._edits, *cure.edits], case.fault.cluster, moment)
            tried = _Tried(cure, trial, self._problems_in(trial))
            breaks_more = trial.halt not in (None, case.trial.halt) or tried.badness[0] > len(known)
            if key in tried.left or breaks_more or (cure.may_loosen and _only_loosens(case, tried, known)):
                continue
            best = tried if best is None or tried.badness < best.badness else best
            if not tried.left:
                break
        return best

    def _accept(self, tried: _Tried, shown: list[Key]) -> None:
        """`shown` has the faults that the block had without the cure.

        One that only changes its rule has a second cause.
        """
        cured = {key: self._open.pop(key) for key in shown if key not in tried.left}
        places = _places_of(cured)
        self._open = {key: each for key, each in tried.left.items() if key.places in places} | self._open
        if not tried.trial.is_cut:
            self._notes = {key: each for key, each in self._notes.items() if key in tried.trial.faults}
        self._edits += tried.cure.edits
        faults = _early_reads_first(cured)
        edited = frozenset[int]().union(*(each.instructions for each in tried.cure.edits))
        self._last_cured = Cause(faults, tried.cure.diagnosis(next(iter(faults.values()))), edited)
        self._causes.append(self._last_cured)

    def _fold_if_cured(self, key: Key, edited: Trial, moment: int) -> bool:
        """Another block's cure has cured a fault if this block shows it only without the edits."""
        if self._last_cured is None:
            return False
        unedited = self._trials.run([], self._open[key].cluster, moment)
        cured = [each for each in self._open if each in unedited.faults and each not in edited.faults]
        self._last_cured.faults.update({each: self._open.pop(each) for each in cured})
        return key in cured

    def _blame_the_stage(self, waste: Waste, masking: _Tried | None) -> None:
        """A cure that leaves a stage unread only hides the fault."""
        hidden = self._open.keys() - masking.left.keys() if masking else set()
        keys = [key for key, each in self._open.items() if _is_in_ring(each, waste) or key in hidden]
        faults = _early_reads_first({key: self._open.pop(key) for key in keys})
        variables = {each.variable for each in faults.values()}
        self._notes = {key: each for key, each in self._notes.items() if each.variable not in variables}
        said = wrong_stage.wrong_stage(waste.place, waste.copy, waste.replacer, waste.stale_reader)
        self._causes.append(Cause(faults, said))

    def _leave_uncured(self, key: Key, is_tried: bool) -> None:
        if handoff := broken_handoff(key, self._open, self._sites):
            self._open = {each: fault for each, fault in self._open.items() if each not in handoff.faults}
            self._causes.append(handoff)
            return
        site = self._sites.site_of(self._open[key].instruction)
        for each, fault in list(self._open.items()):
            if each.rule == key.rule and self._sites.site_of(fault.instruction) == site:
                said = _without_count(fault) if is_tried else None
                if is_update(fault, self._sites):
                    said = fault.diagnosis._replace(help=shared_race.IN_ONE_STATEMENT)
                self._causes.append(Cause({each: self._open.pop(each)}, said))


def _without_count(fault: Fault) -> Diagnosis | None:
    """A lower count is not offered once it has failed."""
    if (
        fault.race
        and fault.race.needed is not None
        and fault.diagnosis.rule == wait_too_lax.wait_too_lax.name
    ):
        return wait_too_lax.with_no_cure(fault.diagnosis, fault.race.place)
    return None


def _only_loosens(case: Case, tried: _Tried, known: set[Places]) -> bool:
    """Any deadlock ends if its wait passes at once.

    That is no cure if it brings races, or no further work.
    """
    if any(each.race and key.places not in known for key, each in tried.left.items()):
        return True
    return case.fault.diagnosis.rule in _OF_MBARRIERS and tried.trial.progress <= case.trial.progress


def _may_have_cure(key: Key, fault: Fault) -> bool:
    if key.rule == "cluster-race" and fault.diagnosis.severity is Severity.WARNING:
        return False  # It needs another scope, not another barrier.
    if fault.race and key.rule == "overlapping-copies":
        return not fault.race.is_uncommitted  # Two copies of one group need other addresses.
    return bool(fault.race) or key.rule in (*_OF_MBARRIERS, "wrong-parity", "unwritten-read", _OF_SUMS)


def _candidates(case: Case) -> Iterator[Cure]:
    race, rule = case.fault.race, case.fault.diagnosis.rule
    if rule == _OF_SUMS:
        yield from product_waits(case, case.fault.diagnosis.others[0][0])
        return
    if race and case.sites.op_of(race.earlier).code == Code.GROUP_MULTIPLY:
        yield from product_waits(case, race.earlier)
    if rule in _OF_MBARRIERS:
        yield from arrival_counts(case)
    yield from parities(case)
    if rule == "wrong-parity":
        yield from arrival_counts(case)
    elif race:
        lacks_barrier = rule == "read-without-barrier" or not race.was_copy
        of_groups = GroupCures(case, race).cures() if race.needs_group else ()
        for cures in (barriers(case), of_groups) if lacks_barrier else (of_groups, barriers(case)):
            yield from cures


def _early_reads_first(faults: dict[Key, Fault]) -> dict[Key, Fault]:
    """An early read names its cause best."""

    def rank(key: Key) -> tuple[bool, int]:
        race = faults[key].race
        return not (race and race.is_early_read), faults[key].moment

    return {key: faults[key] for key in sorted(faults, key=rank)}


def _is_in_ring(fault: Fault, waste: Waste) -> bool:
    if fault.race:
        is_beside = (fault.race.is_copy or fault.race.was_copy) and fault.variable in waste.variables
        return is_beside or not waste.ring.isdisjoint((fault.race.earlier, fault.instruction))
    return fault.diagnosis.rule == "unwritten-read" and fault.variable in waste.variables
