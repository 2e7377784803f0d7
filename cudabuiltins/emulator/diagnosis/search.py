"""Tries cures for the first fault that is left, until each fault has a cause."""

from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Chain, Fault, Key
from cudabuiltins.emulator.diagnosis import cures
from cudabuiltins.emulator.diagnosis.cures import Case, Cure
from cudabuiltins.emulator.diagnosis.edits import Edit
from cudabuiltins.emulator.diagnosis.folding import Cause
from cudabuiltins.emulator.diagnosis.group_cures import GroupCures
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.diagnosis.trials import Trial, Trials
from cudabuiltins.emulator.diagnosis.waste import Waste
from cudabuiltins.rules.runtime import wait_too_lax, wrong_stage

Pair = tuple[Chain, Chain | None]
#: The faults that a wrong parity or count can lead to, apart from races.
_OF_MBARRIERS = ("wrong-parity", "wrong-arrival-count", "lagging-waiter", "deadlock", "wrong-byte-count")


class _Tried(NamedTuple):
    cure: Cure
    trial: Trial
    left: dict[Key, Fault]

    @property
    def badness(self) -> tuple[int, int]:
        return len({key[1:] for key in self.left}), len(self.left)


class Search:
    def __init__(self, faults: dict[Key, Fault], sites: Sites, trials: Trials, threads: int) -> None:
        self._sites, self._trials, self._threads = sites, trials, threads
        self._open = {key: each for key, each in faults.items() if each.is_problem}
        self._notes = {key: each for key, each in faults.items() if not each.is_problem}
        self._harmless = {key[1:] for key in self._notes} - {key[1:] for key in self._open}
        self._edits: list[Edit] = []
        self._causes: list[Cause] = []
        self._last_cured: Cause | None = None

    def causes(self) -> list[Cause]:
        while self._open:
            key = min(self._open, key=lambda each: (self._open[each].block, self._open[each].moment))
            if not (self._trials.can_go_on and _may_have_cure(key, self._open[key]) and self._settle(key)):
                self._causes.append(Cause({key: self._open.pop(key)}))
        return self._causes + [Cause({key: note}) for key, note in self._notes.items()]

    def _settle(self, key: Key) -> bool:
        """Give a fault its cause, with all that follow from that."""
        fault = self._open[key]
        here = {key: each for key, each in self._open.items() if each.block == fault.block}
        moment = max(each.moment for each in here.values())
        base = self._trials.run(self._edits, fault.block, moment, fault.thread)
        if (
            key not in base.faults
        ):  # Another block's cure has cured it too, or the block cannot run by itself.
            return self._fold_cured(here, base)
        best = self._best_cure(key, self._case(base.faults[key], base), moment)
        waste = (best.trial if best else base).waste
        if waste and _is_in_ring(fault, waste):
            self._blame_the_stage(waste, best)
        elif best:
            self._accept(best, here)
        else:
            self._withdraw_advice(key)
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
            if each.is_problem and key[1:] not in self._harmless
        }

    def _best_cure(self, key: Key, case: Case, moment: int) -> _Tried | None:
        """The first that leaves nothing, or else the one that leaves the least."""
        best, known = None, {each[1:] for each in self._problems_in(case.trial)}
        for cure in _candidates(case):
            if not self._trials.can_go_on:
                break
            trial = self._trials.run([*self._edits, *cure.edits], case.fault.block, moment)
            tried = _Tried(cure, trial, self._problems_in(trial))
            breaks_more = trial.halt not in (None, case.trial.halt) or tried.badness[0] > len(known)
            if key in tried.left or breaks_more or (cure.may_loosen and _only_loosens(case, tried, known)):
                continue
            best = tried if best is None or tried.badness < best.badness else best
            if not tried.left:
                break
        return best

    def _accept(self, tried: _Tried, here: dict[Key, Fault]) -> None:
        """A fault that only changes its rule has a second cause."""
        cured = {key: self._open.pop(key) for key in here if key not in tried.left}
        pairs = {key[1:] for key in cured}
        self._open |= {
            key: each for key, each in tried.left.items() if key[1:] in pairs and key not in self._open
        }
        if not tried.trial.is_cut:
            self._notes = {key: each for key, each in self._notes.items() if key in tried.trial.faults}
        self._edits += tried.cure.edits
        in_order = sorted(cured.items(), key=lambda pair: (not _is_early_read(pair[1]), pair[1].moment))
        self._last_cured = Cause(dict(in_order), tried.cure.diagnosis(in_order[0][1])._replace(is_tried=True))
        self._causes.append(self._last_cured)

    def _fold_cured(self, here: dict[Key, Fault], base: Trial) -> bool:
        if self._last_cured is None:
            return False
        self._last_cured.faults.update({key: self._open.pop(key) for key in here if key not in base.faults})
        return True

    def _blame_the_stage(self, waste: Waste, masking: _Tried | None) -> None:
        """A cure that leaves a stage unread only hides the fault."""
        hidden = self._open.keys() - masking.left.keys() if masking else set()
        keys = [key for key, each in self._open.items() if _is_in_ring(each, waste) or key in hidden]
        faults = {
            key: self._open.pop(key)
            for key in sorted(keys, key=lambda key: not _is_early_read(self._open[key]))
        }
        self._notes.clear()
        said = wrong_stage.wrong_stage(waste.place, waste.copy, waste.replacer, waste.stale_reader)
        self._causes.append(Cause(faults, said))

    def _withdraw_advice(self, key: Key) -> None:
        """No cure has worked, for it or for the others of its rule and sites."""
        site = self._sites.site_of(self._open[key].instruction)
        alike = [
            each
            for each, fault in self._open.items()
            if each[0] == key[0] and self._sites.site_of(fault.instruction) == site
        ]
        for each in alike:
            fault = self._open.pop(each)
            is_count = (
                fault.race and fault.race.needed is not None and each[0] == wait_too_lax.wait_too_lax.name
            )
            said = (
                wait_too_lax.with_no_cure(fault.diagnosis, fault.race.place)
                if fault.race and is_count
                else None
            )
            self._causes.append(Cause({each: fault}, said))


def _only_loosens(case: Case, tried: _Tried, known: set[Pair]) -> bool:
    """Any deadlock ends if its wait passes at once.

    That is no cure if it brings races, or no further work.
    """
    if any(each.race and key[1:] not in known for key, each in tried.left.items()):
        return True
    is_other_misuse = case.fault.diagnosis.rule in _OF_MBARRIERS[1:]
    return is_other_misuse and tried.trial.progress <= case.trial.progress


def _may_have_cure(key: Key, fault: Fault) -> bool:
    if (
        fault.race
        and fault.race.is_copy
        and fault.race.was_copy
        and fault.race.is_written
        and fault.race.was_written
    ):
        return fault.race.newer_groups != -1  # Two copies of one group need other addresses.
    return bool(fault.race) or key[0] in (*_OF_MBARRIERS, "unwritten-read")


def _candidates(case: Case) -> Iterator[Cure]:
    race, rule = case.fault.race, case.fault.diagnosis.rule
    lacks_barrier = rule == "read-without-barrier" or not (race and race.was_copy)
    if rule in _OF_MBARRIERS:
        yield from cures.parities(case) if rule == "wrong-parity" else cures.arrival_counts(case)
        yield from cures.arrival_counts(case) if rule == "wrong-parity" else cures.parities(case)
        return
    yield from cures.parities(case)
    if lacks_barrier:
        yield from cures.barriers(case)
    if race and race.newer_groups is not None:
        yield from GroupCures(case, race).cures()
    if not lacks_barrier:
        yield from cures.barriers(case)


def _is_early_read(fault: Fault) -> bool:
    return bool(fault.race and fault.race.is_early_read)


def _is_in_ring(fault: Fault, waste: Waste) -> bool:
    race = fault.race
    return (
        not waste.ring.isdisjoint((race.earlier, fault.instruction))
        if race
        else fault.diagnosis.rule == "unwritten-read"
    )
