"""Gives the bytes that findings name as elements, such as `tile[2][17]`, where their types can be read."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from cudabuiltins.model.elements import variables_in, with_elements, with_parts
from cudabuiltins.model.errors import Error
from cudabuiltins.model.layouts import Layout
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import ProgramRun, Run, Severity
from cudabuiltins.model.scenes import Scene, Step

R = TypeVar("R", Run, ProgramRun)


def with_types(result: R, sources: Mapping[str, Options], buffers: Mapping[str, Any]) -> R:
    """A note is not worth a parse of the sources."""
    texts = [each.message for each in result.findings if each.severity is not Severity.NOTE]
    labels = {event.what for event in result.timeline}
    labels |= {name for event in result.timeline for name, _ in event.stages}
    for scene in result.scenes:
        labels |= {row.name for row in scene.rows} | {step.what for step in scene.steps}
        labels |= {each.name for step in scene.steps for each in step.mbarriers}
    texts += labels
    names = variables_in(" ".join(texts))
    if not names:
        return result
    declared = defaultdict(list, {name: [_layout_of(array)] for name, array in buffers.items()})
    for path, build in sources.items() if names - buffers.keys() else ():
        for layout in _shared_variables(path, build, names):
            declared[layout.name].append(layout)
    findings = tuple(replace(each, message=with_elements(each.message, declared)) for each in result.findings)
    parts = {name: with_parts(name, declared) for name in labels}
    timeline = tuple(
        replace(
            event, what=parts[event.what], stages=tuple((parts[name], state) for name, state in event.stages)
        )
        for event in result.timeline
    )
    scenes = tuple(_renamed(scene, parts) for scene in result.scenes)
    return replace(result, findings=findings, timeline=timeline, scenes=scenes)


def _renamed(scene: Scene, parts: Mapping[str, str]) -> Scene:
    def step(old: Step) -> Step:
        mbarriers = tuple(replace(each, name=parts[each.name]) for each in old.mbarriers)
        return replace(old, what=parts[old.what], mbarriers=mbarriers)

    rows = tuple(replace(row, name=parts[row.name]) for row in scene.rows)
    return replace(scene, rows=rows, steps=tuple(map(step, scene.steps)))


def _layout_of(array: Any) -> Layout:
    layout = Layout("", "", 0, array.itemsize, "opaque")
    for length in reversed(array.shape):
        layout = Layout("", "", 0, length * layout.size, "array", (layout,))
    return layout


def _shared_variables(path: str, build: Options, names: set[str]) -> list[Layout]:
    from cudabuiltins.workers.pool import run_job

    with suppress(Error):
        job = "cudabuiltins.readers.cuda.passes.shared_variables:shared_variables"
        layouts: list[Layout] = run_job(job, path, build, names)
        return layouts
    return []
