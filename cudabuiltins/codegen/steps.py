"""Turns a function's outline into the steps that a preview shows."""

import os
from collections.abc import Iterator
from dataclasses import replace

from cudabuiltins.codegen.body import Written
from cudabuiltins.codegen.lowering import src_size_of
from cudabuiltins.codegen.outline import Entry, Level, shared_depth
from cudabuiltins.model.results import Step, StepKind
from cudabuiltins.model.site import Site


def steps_of(entries: list[Entry], written: list[Written | None]) -> tuple[Step, ...]:
    steps: list[Step] = []
    around: tuple[Level, ...] = ()
    for entry, code in zip(entries, written, strict=True):
        for depth in range(shared_depth(around, entry.levels), len(entry.levels)):
            level = entry.levels[depth]
            step = Step(level.kind, depth, level.text)
            steps.append(_placed(step, entry.view) if level.kind is StepKind.CALL else step)
        around = entry.levels
        steps += _own_steps(entry, code)
    return tuple(steps)


def _own_steps(entry: Entry, code: Written | None) -> Iterator[Step]:
    depth, site = len(entry.levels), entry.site
    if site is None or code is None:
        yield Step(StepKind.REMARK, depth, entry.remark)
        return
    if site.retries:
        yield Step(StepKind.LOOP, depth, "until the phase is complete")
    step = Step(
        StepKind.OPERATION, depth + site.retries, "", llvm="\n".join(code.llvm), ptx=code.ptx, nvvm=code.nvvm
    )
    if site is entry.view:
        step = _placed(replace(step, text=site.written, src_size=src_size_of(site)), site)
    yield step


def _placed(step: Step, view: Site) -> Step:
    place = view.frames[-1].span if view.frames else view.span
    names = [frame.callee.name for frame in reversed(view.frames)]
    if names:
        names[-1] += f" ({os.path.basename(view.span.file)}:{view.span.line})"
    return replace(step, file=place.file, line=place.line, through=tuple(names) or None)
