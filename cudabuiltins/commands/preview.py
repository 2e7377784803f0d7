"""The job of `emit` in a worker: judge one file, and build the module of its sound operations."""

import os
from dataclasses import replace
from functools import partial

from cudabuiltins.analysis.judging import Judge, Judged, plain_site, record
from cudabuiltins.analysis.outcome import Outcome, merge
from cudabuiltins.codegen.backend import compile_with_comments
from cudabuiltins.codegen.body import Body, Written
from cudabuiltins.codegen.lowering import Abi, src_size_of
from cudabuiltins.codegen.module import PREVIEW, STAND_INS, UNIFIED, Module, between_remarks
from cudabuiltins.codegen.outline import Entry
from cudabuiltins.codegen.steps import steps_of
from cudabuiltins.commands.contents import OTHER_TARGET, Contents
from cudabuiltins.commands.one_file import Preview, Wanted
from cudabuiltins.model import results
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Kernel, LeftOut
from cudabuiltins.model.site import Site, Spelling
from cudabuiltins.readers.languages import read_source
from cudabuiltins.workers.limits import start_step

_COMPILED_AS_FILLED = (
    "No released LLVM accepts the `unified` form, so this is compiled from the `filled` one."
)


def preview_file(path: str, build: Options, wanted: Wanted) -> Preview:
    judge = Judge(read_source(path))
    readings = list(judge.judge([build]))
    # A module has one target, so of the readings that it took to see all the code, the fullest is emitted.
    chosen = max(readings, key=lambda judged: sum(site.live for site in judged.reading.sites))
    contents = Contents(chosen, wanted.kernel, [judged.reading for judged in readings])
    module = Module(contents.outlines, Abi(wanted.abi), contents.target)
    outcome = _outcome(
        [chosen, *(other for other in readings if other is not chosen)], contents, module, wanted
    )
    left_out = _left_out(outcome, contents)
    kernels = tuple(
        Kernel(function.name, *function.span[:2], steps_of(entries, module.bodies[function].written))
        for function, entries in contents.outlines.items()
    )
    text = _text(path, contents, module, wanted, left_out)
    uses_builtins = any(site.spelling is Spelling.BUILTIN for site in chosen.reading.sites)
    preview = Preview(outcome, text, kernels, left_out, contents.target, uses_builtins, build.dialect, ())
    for reader in judge.cuda_readers:
        preview = preview._replace(dialect=reader.includes.dialect, headers=reader.headers)
    return preview


def _outcome(readings: list[Judged], contents: Contents, module: Module, wanted: Wanted) -> Outcome:
    in_module = {
        id(entry.site): written
        for function, entries in contents.outlines.items()
        for entry, written in zip(entries, module.bodies[function].written, strict=True)
    }
    outcome = Outcome()
    for judged in readings:
        record(outcome, judged, partial(_described, contents, in_module, Abi(wanted.abi)))
    if wanted.kernel:
        outcome.sites = [each for each in outcome.sites if contents.reaches(each.site)]
        # Code that could not be read may hide a call from any kernel.
        outcome.gaps = [
            (key, gap)
            for key, gap in outcome.gaps
            if gap.blocking or contents.may_include(gap.file, gap.line)
        ]
    return outcome


def _described(
    contents: Contents, in_module: dict[int, Written | None], abi: Abi, site: Site
) -> results.Site:
    """A site in a wrapper is lowered as it is written there, and not as any one caller sees it."""
    omitted = contents.why_not_one_call(site)
    written = in_module.get(id(site))
    if not (written or omitted):
        [written] = Body([Entry(site, (), site)], abi, contents.target).written
    return replace(
        plain_site(site),
        llvm=written.llvm[-1] if written else None,
        ptx=written.ptx if written else None,
        nvvm=written.nvvm if written else None,
        src_size=src_size_of(site),
        source=site.written,
        omitted=omitted,
    )


def _left_out(outcome: Outcome, contents: Contents) -> tuple[LeftOut, ...]:
    report = merge([outcome])
    elsewhere = (
        LeftOut(site.file, site.line, OTHER_TARGET) for site in report.sites if site.omitted == OTHER_TARGET
    )
    unread = (LeftOut(gap.file, gap.line, gap.reason) for gap in report.unanalysed)
    return tuple(sorted({*contents.left_out, *elsewhere, *unread}))


def _text(
    path: str, contents: Contents, module: Module, wanted: Wanted, left_out: tuple[LeftOut, ...]
) -> str:
    arch, ptx = contents.target
    assert arch
    before = [PREVIEW, STAND_INS, f"From {os.path.basename(path)}, for {arch} and PTX {ptx}."]
    after = [f"Left out, {os.path.basename(each.file)}:{each.line}: {each.reason}." for each in left_out]
    is_unified = wanted.abi == Abi.UNIFIED
    if wanted.to == "nvvm":
        return between_remarks(module.nvvm_text(), "//", before, after)
    if wanted.to == "llvm":
        return between_remarks(module.llvm_text(), ";", [*before, UNIFIED] if is_unified else before, after)
    if is_unified:
        module = Module(contents.outlines, Abi.FILLED, contents.target)
        before.append(_COMPILED_AS_FILLED)
    start_step()
    return between_remarks(compile_with_comments(module.llvm_text(), arch, ptx), "//", before, after)
