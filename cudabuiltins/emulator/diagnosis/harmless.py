"""Finds the writes that race only with reads whose values nothing depends on."""

from cudabuiltins.emulator.attempt import Probes
from cudabuiltins.emulator.causes.faults import Key
from cudabuiltins.emulator.diagnosis.folding import Cause
from cudabuiltins.emulator.execution import Execution
from cudabuiltins.emulator.native.loading import Suspects


def excuse_overwritten_reads(execution: Execution, causes: list[Cause], first_clusters: range) -> list[Cause]:
    """All blocks are run only if the first to show such a race gets no harm from it."""
    candidates = [each for each in causes if each.lead.is_problem and _are_all_overwrites(each)]
    for clusters in dict.fromkeys((first_clusters, range(execution.linked.clusters))):
        if candidates:
            harmful = _harmful_in(execution, clusters)
            candidates = [
                each for each in candidates if harmful is not None and harmful.isdisjoint(each.faults)
            ]
    for fault in (fault for cause in candidates for fault in cause.faults.values()):
        fault.excuse()
    return [
        each._replace(diagnosis=None) if any(each is one for one in candidates) else each for each in causes
    ]


def _are_all_overwrites(cause: Cause) -> bool:
    return all(each.label and each.race and each.race.overwrites_read for each in cause.faults.values())


def _harmful_in(execution: Execution, clusters: range) -> set[Key] | None:
    """None if they do not run to their end."""
    probes = Probes(clusters.start, suspects=(suspects := Suspects()))
    for is_following in (False, True):
        suspects.is_following = is_following
        rerun = execution.rerun(execution.linked, probes, clusters, execution.effort.max_instructions)
        if rerun.halt or rerun.is_cut:
            return None
    return {key for key, fault in rerun.attempt.faults.found.items() if fault.is_problem}
