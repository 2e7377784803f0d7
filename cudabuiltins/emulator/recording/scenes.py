"""Makes the scenes of a page: one for each cluster that has a finding, or else one of the first cluster."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from cudabuiltins.emulator.attempt import Probes
from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.execution import Execution, Rerun
from cudabuiltins.emulator.recording.locating import FaultLocator, FaultSteps, Occurrence
from cudabuiltins.emulator.recording.numbering import StepCounter, Watched
from cudabuiltins.emulator.recording.roles import one_of_each_role, warps_of
from cudabuiltins.emulator.recording.rows import rows_of
from cudabuiltins.emulator.recording.steps import StepRecorder
from cudabuiltins.model.results import Finding
from cudabuiltins.model.scenes import Access, Moment, Piece, Scene, Step

#: A page has the moments of this many findings.
MOST_FINDINGS = 8
#: How many steps are kept from the start, before a finding and after it, and around the other access of a
#: race.
_START, _BEFORE, _AFTER, _AROUND = 600, 200, 60, 20
#: With more warps than this, only one of each role has a lane.
_MOST_LANES = 8


def scenes_of(execution: Execution, findings: Mapping[Finding, Fault], name: str) -> Iterator[Scene]:
    """Errors and warnings go before notes."""
    chosen = sorted(findings, key=lambda each: not findings[each].is_problem)[:MOST_FINDINGS]
    for cluster in dict.fromkeys(findings[each].cluster for each in chosen) or [0]:
        here = {findings[each]: each for each in chosen if findings[each].cluster == cluster}
        with execution.results_kept():
            scene = _scene(execution, _watched(execution, cluster, list(here)), here, name)
        yield scene


def _watched(execution: Execution, cluster: int, faults: list[Fault]) -> Watched:
    threads = [each.thread for each in faults]
    threads += (each.race.earlier_thread for each in faults if each.race)
    involved = [each >> 5 for each in threads] or [0]
    ranks = sorted({each >> 5 for each in involved})
    warps = [warp for rank in ranks for warp in warps_of(execution, rank)]
    if len(warps) <= _MOST_LANES:
        return Watched(cluster, warps, warps, faults)
    roles = one_of_each_role(execution, cluster, involved[0])[:_MOST_LANES]
    return Watched(cluster, warps, sorted({*involved, *roles}), faults)


def _rerun(execution: Execution, recorder: StepCounter) -> Rerun:
    """The clusters before its own run too, as they may leave it something in global memory."""
    linked, cluster = execution.linked, recorder.watched.cluster
    probes, limit = Probes(cluster, recorder), execution.effort.max_instructions
    end = linked.clusters if execution.clusters_wait else linked.end_of_run(cluster + 1)
    return execution.rerun(linked, probes, range(end), limit)


def _located(execution: Execution, watched: Watched) -> dict[Fault, FaultSteps]:
    """A fault that stops its thread, or that is no step, shows after the last."""
    if not watched.faults:
        return {}
    locator = FaultLocator(execution.linked, watched)
    _rerun(execution, locator)
    return {
        each: locator.located.get(each) or FaultSteps(Occurrence(locator.steps + 1))
        for each in watched.faults
    }


def _stretches(located: list[FaultSteps]) -> list[range]:
    stretches = [range(_START + 1)]
    for later, earlier, _ in located:
        stretches.append(range(later.step - _BEFORE, later.step + _AFTER + 1))
        if earlier:
            stretches.append(range(earlier.step - _AROUND, earlier.step + _AROUND + 1))
    return sorted(stretches, key=lambda each: each.stop)


def _scene(execution: Execution, watched: Watched, findings: dict[Fault, Finding], name: str) -> Scene:
    linked, located = execution.linked, _located(execution, watched)
    occurrences = (occurrence for each in located.values() for occurrence in each[:2])
    wanted = {each.access for each in occurrences if each and each.access}
    recorder = StepRecorder(linked, watched, _stretches(list(located.values())), wanted)
    rerun = _rerun(execution, recorder)
    recorder.note_mbarriers()
    patterns: dict[tuple[Piece, ...], int] = {}
    accesses = list(recorder.memory.finished(patterns))
    index_of = partial(_index_of, accesses, list(patterns))
    moments = tuple(
        _moment(recorder, fault, findings[fault], found, index_of) for fault, found in located.items()
    )
    ranks = sorted({each >> 5 for each in watched.warps})
    block = linked.launch.thread_name(watched.cluster, ranks[0] << 10).partition(" of ")[2]
    return Scene(
        title=f"{name}, {block}" if block else name,
        threads=linked.threads,
        lanes=tuple(watched.shown_warps),
        has_all_warps=watched.shown_warps == watched.warps,
        rows=tuple(rows_of(linked, ranks, recorder.stages, [piece for each in patterns for piece in each])),
        places=tuple(recorder.places),
        patterns=tuple(patterns),
        accesses=tuple(access for _, access in accesses),
        steps=tuple(recorder.recorded),
        moments=moments,
        is_cut=rerun.is_cut,
    )


def _index_of(
    accesses: list[tuple[int, Access]], patterns: list[tuple[Piece, ...]], made: Occurrence, offset: int
) -> int | None:
    """That of the part of an access which touches a byte."""
    for at, (number, access) in enumerate(accesses):
        pieces = patterns[access.pattern] if number == made.access else ()
        if any(start <= offset < start + size * count for start, size, _, count in pieces):
            return at
    return None


def _moment(
    recorder: StepRecorder,
    fault: Fault,
    finding: Finding,
    found: FaultSteps,
    index_of: Callable[[Occurrence, int], int | None],
) -> Moment:
    """A fault that is no recorded step gets one at its end."""
    later, earlier, offset = found
    if later.step not in recorder.step_indices:
        place = recorder.place_of(fault.instruction)
        recorder.recorded.append(Step(fault.thread >> 5, place, "fault", finding.rule, 0, (), ()))
        return Moment(finding.mark, len(recorder.recorded) - 1)
    step = recorder.step_indices[later.step]
    if earlier is None or offset is None:
        return Moment(finding.mark, step)
    return Moment(finding.mark, step, index_of(earlier, offset), index_of(later, offset), offset)
