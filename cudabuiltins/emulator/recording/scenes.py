"""Makes the scenes of a page: one for each cluster that has a finding, or else one of the first cluster."""

from collections.abc import Iterator, Mapping

from cudabuiltins.emulator.attempt import Probes
from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.execution import Execution, Rerun
from cudabuiltins.emulator.recording.filming import Camera
from cudabuiltins.emulator.recording.roles import one_of_each_role, warps_of
from cudabuiltins.emulator.recording.rows import rows_of
from cudabuiltins.emulator.recording.scouting import Scout, Showing, Sighting
from cudabuiltins.emulator.recording.stepping import Cast, Stepper
from cudabuiltins.model.results import Finding
from cudabuiltins.model.scenes import Moment, Scene, Step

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
            scene = _scene(execution, _cast(execution, cluster, list(here)), here, name)
        yield scene


def _cast(execution: Execution, cluster: int, faults: list[Fault]) -> Cast:
    threads = [each.thread for each in faults]
    threads += (each.race.earlier_thread for each in faults if each.race)
    involved = [each >> 5 for each in threads] or [0]
    ranks = sorted({each >> 5 for each in involved})
    warps = [warp for rank in ranks for warp in warps_of(execution, rank)]
    if len(warps) <= _MOST_LANES:
        return Cast(cluster, warps, warps, faults)
    roles = one_of_each_role(execution, cluster, involved[0])[:_MOST_LANES]
    return Cast(cluster, warps, sorted({*involved, *roles}), faults)


def _play(execution: Execution, recorder: Stepper) -> Rerun:
    """The clusters before its own run too, as they may leave it something in global memory."""
    linked, cluster = execution.linked, recorder.cast.cluster
    probes, limit = Probes(cluster, recorder), execution.effort.max_instructions
    end = linked.clusters if execution.clusters_wait else linked.end_of_run(cluster + 1)
    return execution.rerun(linked, probes, range(end), limit)


def _showings(execution: Execution, cast: Cast) -> dict[Fault, Showing]:
    """A fault that stops its thread, or that is no step, shows after the last."""
    if not cast.faults:
        return {}
    scout = Scout(execution.linked, cast)
    _play(execution, scout)
    return {each: scout.showings.get(each) or Showing(Sighting(scout.steps + 1)) for each in cast.faults}


def _stretches(showings: list[Showing]) -> list[range]:
    stretches = [range(_START)]
    for later, earlier, _ in showings:
        stretches.append(range(later.step - _BEFORE, later.step + _AFTER))
        if earlier:
            stretches.append(range(earlier.step - _AROUND, earlier.step + _AROUND))
    return sorted(stretches, key=lambda each: each.stop)


def _scene(execution: Execution, cast: Cast, findings: dict[Fault, Finding], name: str) -> Scene:
    linked, showings = execution.linked, _showings(execution, cast)
    sightings = (sighting for each in showings.values() for sighting in each[:2])
    wanted = {each.access for each in sightings if each and each.access}
    camera = Camera(linked, cast, _stretches(list(showings.values())), wanted)
    rerun = _play(execution, camera)
    camera.note_mbarriers()
    accesses, patterns = camera.memory.finished()
    moments = tuple(_moment(camera, fault, findings[fault], showing) for fault, showing in showings.items())
    ranks = sorted({each >> 5 for each in cast.warps})
    block = linked.launch.thread_name(cast.cluster, ranks[0] << 10).partition(" of ")[2]
    return Scene(
        title=f"{name}, {block}" if block else name,
        threads=linked.threads,
        lanes=tuple(cast.lanes),
        has_all_warps=cast.lanes == cast.warps,
        rows=tuple(rows_of(linked, ranks, camera.stages, [piece for each in patterns for piece in each])),
        places=tuple(camera.places),
        patterns=patterns,
        accesses=accesses,
        steps=tuple(camera.film),
        moments=moments,
        is_cut=rerun.is_cut,
    )


def _moment(camera: Camera, fault: Fault, finding: Finding, showing: Showing) -> Moment:
    """A fault that is no step of the film gets one at its end."""
    later, earlier, offset = showing
    if later.step not in camera.step_indices:
        place = camera.place_of(fault.instruction)
        camera.film.append(Step(fault.thread >> 5, place, "fault", finding.rule, 0, (), ()))
        return Moment(finding.mark, len(camera.film) - 1)
    first, second = (
        camera.access_indices.get(each.access or 0) if each else None for each in (earlier, later)
    )
    return Moment(finding.mark, camera.step_indices[later.step], first, second, offset)
