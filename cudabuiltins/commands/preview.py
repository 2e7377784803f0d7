"""The job of `emit` in a worker: judge one file, and build the module of its sound calls."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce

from cudabuiltins.analysis.judging import Judge, Judged, plain_site, record
from cudabuiltins.analysis.outcome import Outcome
from cudabuiltins.codegen.backend import compile_to_ptx
from cudabuiltins.codegen.lowering import Abi, obstacle, src_size_of
from cudabuiltins.codegen.module import PREVIEW, UNIFIED, Module, comment
from cudabuiltins.commands.one_file import Preview
from cudabuiltins.isa.targets import AMPERE, NEWEST_PTX, Arch, PtxVersion, Requirement, Target, oldest_ptx
from cudabuiltins.model import results
from cudabuiltins.model.options import Options
from cudabuiltins.model.site import Site
from cudabuiltins.model.source import Source
from cudabuiltins.workers.limits import start_step

_OTHER_TARGET = "it is compiled only for another target; choose one with --arch"
_COMPILED_AS_FILLED = (
    "No released LLVM accepts the `unified` form, so this is compiled from the `filled` one."
)


def preview_file(path: str, build: Options, to: str, abi: str) -> Preview:
    judge = Judge(Source.read(path))
    readings = list(judge.judge([build]))
    # A module has one target, so of the readings that it took to see all the code, the fullest is emitted.
    chosen = max(readings, key=lambda judged: sum(site.live for site in judged.reading.sites))
    omitted = {id(site): _why_omitted(site, chosen) for site in chosen.reading.sites}
    sound = [site for site in chosen.reading.sites if not omitted[id(site)]]
    needs = {each for site in sound for each in _requirements(site)} | chosen.reading.requirements
    arch, ptx = _target_for(needs, chosen.target)
    module = Module(sound, Abi(abi), Target(arch, ptx))
    outcome = Outcome()
    for judged in (chosen, *(other for other in readings if other is not chosen)):
        record(outcome, judged, partial(_described, module, omitted))
    remarks = [PREVIEW, f"From {os.path.basename(path)}, for {arch} and PTX {ptx}.", *_left_out(outcome)]
    text = (
        _as_ptx(sound, Abi(abi), arch, ptx, remarks) if to == "ptx" else _as_ir(module, Abi(abi), to, remarks)
    )
    uses_builtins = any(site.call for site in chosen.reading.sites)
    if not judge.cuda_readers:
        return Preview(outcome, text, Target(arch, ptx), uses_builtins, build.dialect, ())
    [reader] = judge.cuda_readers
    return Preview(outcome, text, Target(arch, ptx), uses_builtins, reader.includes.dialect, reader.headers)


def _described(module: Module, omitted: dict[int, str | None], site: Site) -> results.Site:
    lowered = module.lowered(site)
    return replace(
        plain_site(site),
        llvm=lowered.llvm if lowered else None,
        ptx=lowered.ptx if lowered else None,
        nvvm=module.nvvm_op(site),
        src_size=src_size_of(site),
        source=site.written,
        omitted=omitted.get(id(site), _OTHER_TARGET),
    )


def _as_ir(module: Module, abi: Abi, to: str, remarks: list[str]) -> str:
    if to == "nvvm":
        return module.nvvm_text(remarks)
    return module.text([*remarks, UNIFIED] if abi is Abi.UNIFIED else remarks)


def _as_ptx(sites: list[Site], abi: Abi, arch: Arch, ptx: PtxVersion, remarks: list[str]) -> str:
    if abi is Abi.UNIFIED:
        abi, remarks = Abi.FILLED, [*remarks, _COMPILED_AS_FILLED]
    start_step()
    code = compile_to_ptx(Module(sites, abi, Target(arch, ptx)).text(()), arch, ptx)
    return "".join(f"{comment('//', remark)}\n" for remark in remarks) + code


def _why_omitted(site: Site, judged: Judged) -> str | None:
    if rule := judged.verdict.error_in(site):
        return f"it has an error ({rule})"
    if site.host_pass:
        return "only the host compiler sees it"
    if site.function.pattern:
        return "its template is never instantiated"
    if not site.live:
        return "the compiler drops the branch that it is in"
    for needs in _requirements(site):
        if not needs.met_by(judged.target):
            why = "nothing uses its function" if site.requires else "the library emulates it here"
            return f"{why}, and it needs {needs}"
    return obstacle(site)


def _requirements(site: Site) -> list[Requirement]:
    return [site.requires] if site.requires else [feature.requires for feature in site.features]


def _left_out(outcome: Outcome) -> list[str]:
    sites: dict[object, results.Site] = {}
    for site, ordinal, _ in outcome.sites:
        sites.setdefault((site.file, site.line, site.column, site.function, site.instruction, ordinal), site)
    reasons = [(site.file, site.line, site.omitted) for site in sites.values() if site.omitted]
    reasons += ((gap.file, gap.line, gap.reason) for key, gap in outcome.gaps if key not in outcome.covered)
    return [f"Left out, {os.path.basename(file)}:{line}: {why}." for file, line, why in sorted(set(reasons))]


def _target_for(requirements: Iterable[Requirement], target: Target) -> tuple[Arch, PtxVersion]:
    """What was asked for, and otherwise the lowest that will do, which the most toolkits accept."""
    needs = reduce(Requirement.joined, requirements, AMPERE)
    arch = target.arch or needs.lowest[0]
    return arch, max(oldest_ptx(arch), needs.ptx if target.ptx == NEWEST_PTX else target.ptx)
