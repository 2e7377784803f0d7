"""Runs a launch, and says what is wrong with it: one finding for each cause."""

from typing import NamedTuple

from cudabuiltins.emulator.attempt import Attempt
from cudabuiltins.emulator.causes.faults import Fault, Key
from cudabuiltins.emulator.decoded import Decoded
from cudabuiltins.emulator.diagnosis.folding import Cause, as_one, joined
from cudabuiltins.emulator.diagnosis.harmless import excuse_overwritten_reads
from cudabuiltins.emulator.diagnosis.search import Search
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.diagnosis.trials import Trials
from cudabuiltins.emulator.diagnosis.waste import waste_in
from cudabuiltins.emulator.execution import Execution, Outcome, Progress
from cudabuiltins.emulator.findings import finding_of, gap_of
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.model.results import Finding, Unanalysed
from cudabuiltins.rules.runtime.unread_copy import unread_copy

#: A note needs less of a sign than an error: an index that lags by one reads just one stage again.
_LEAST_STALE = 0.01


class Judged(NamedTuple):
    outcome: Outcome
    #: Each with the fault that stands for it.
    findings: dict[Finding, Fault]
    #: The one that stopped the launch, and the rule of the very fault that did.
    halt: Finding | None
    halting_rule: str | None
    gap: Unanalysed | None


def judge(execution: Execution, progress: Progress = lambda _: None, remark: str = "") -> Judged:
    """It leaves the launch's results in the device's memory. `remark` is said after each finding's thread."""
    outcome, attempt = execution.run(progress)
    linked, outcome = execution.linked, _with_waste(execution, outcome, attempt)
    if not (outcome.faults and execution.effort.finds_races):
        return as_found(outcome, linked.kernel, linked.launch, remark)
    sites, findings, halt = Sites(linked.kernel), {}, None
    for cause in _causes(execution, outcome, sites):
        fault = as_one(cause, sites)
        finding = finding_of(fault, sites, linked.launch, remark)
        findings[finding] = fault
        halt = finding if outcome.halt in cause.faults else halt
    return _judged(outcome, linked.kernel, findings, halt)


def as_found(outcome: Outcome, kernel: Decoded, launch: Launch, remark: str = "") -> Judged:
    """With no search for causes."""
    if not outcome.faults:
        return _judged(outcome, kernel, {}, None)
    sites = Sites(kernel)
    findings = {key: finding_of(fault, sites, launch, remark) for key, fault in outcome.faults.items()}
    faults = {finding: outcome.faults[key] for key, finding in findings.items()}
    return _judged(outcome, kernel, faults, outcome.halt and findings[outcome.halt])


def _judged(
    outcome: Outcome, kernel: Decoded, findings: dict[Finding, Fault], halt: Finding | None
) -> Judged:
    gap = gap_of(outcome.gap, kernel.origins) if outcome.gap else None
    return Judged(outcome, findings, halt, outcome.halt and outcome.halt.rule, gap)


def _with_waste(execution: Execution, outcome: Outcome, attempt: Attempt) -> Outcome:
    if not outcome.finished or any(each.is_problem for each in outcome.faults.values()):
        return outcome
    waste = waste_in(execution.linked, attempt.history.stages, least_stale=_LEAST_STALE)
    if waste is None or waste.stale_reader is None:
        return outcome
    said = unread_copy(waste.place, waste.replacer, waste.stale_reader)
    key = Key(said.rule, (execution.linked.kernel.origins[waste.copy].chain, None))
    return outcome._replace(
        faults=outcome.faults | {key: Fault(said, waste.copy, 0, 0, variable=min(waste.variables))}
    )


def _causes(execution: Execution, outcome: Outcome, sites: Sites) -> list[Cause]:
    problems = [each for each in outcome.faults.values() if each.is_problem]
    if not problems:
        return joined([Cause({key: note}) for key, note in outcome.faults.items()], sites)
    trials = Trials(execution, outcome.executed)
    with execution.results_kept():
        causes = Search(outcome.faults, sites, trials, execution.linked.threads).causes()
        if outcome.finished:
            causes = excuse_overwritten_reads(execution, causes, trials.clusters_for(problems[0].cluster))
    return joined(causes, sites)
