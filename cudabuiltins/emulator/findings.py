"""Turns what a launch has met into the results that users see."""

from collections.abc import Iterator

from cudabuiltins.emulator.causes.faults import Fault, Origin
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.diagnosis.stage_indices import stage_lines
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.operations import Code
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.model.results import Finding, Related, Unanalysed
from cudabuiltins.model.source import Span
from cudabuiltins.rules.runtime.wrong_stage import wrong_stage

_NOUNS: dict[int, str] = {
    Code.LOAD: "the read",
    Code.STORE: "the store",
    **dict.fromkeys((Code.COPY, Code.BULK_LOAD, Code.BULK_STORE), "the copy"),
    **dict.fromkeys((Code.GROUP_MULTIPLY, Code.TENSOR_MULTIPLY), "the MMA"),
    Code.TENSOR_LOAD: "the load",
    Code.MBARRIER_ARRIVE: "the arrival",
    Code.MBARRIER_WAIT: "the wait",
    Code.BLOCK_BARRIER: "the barrier",
}


def finding_of(fault: Fault, sites: Sites, launch: Launch, remark: str = "") -> Finding:
    """It stands at the kernel's own line. `remark` is said after the thread that showed it."""
    origin, said = sites.origins[fault.instruction], fault.diagnosis
    related = [_related(span, text) for span, text in origin.notes]
    noun = _NOUNS.get(sites.op_of(fault.instruction).code, "it")
    related += _place(sites, fault.instruction, f"{noun} is here", shows_kernels_line=False)
    for instruction, text in said.others:
        related += _place(sites, instruction, text)
    if said.rule == wrong_stage.name and not origin.is_ptx:
        for line in stage_lines(sites, [*(instruction for instruction, _ in said.others), fault.instruction]):
            related.append(_related(sites.statement_at(line).span, "its stage depends on", is_brief=True))
    for instruction in fault.followers:
        related.append(
            _related(
                _underlined(sites, instruction, sites.line_of(instruction)), "it also affects", is_brief=True
            )
        )
    message = f"{said.message} ({_witness(fault, launch)}{remark})" if fault.count else said.message
    span = _underlined(sites, fault.instruction, origin.span)
    return Finding(said.rule, said.severity, message, said.help, *span, tuple(related))


def _place(sites: Sites, instruction: int, text: str, shows_kernels_line: bool = True) -> Iterator[Related]:
    """An instruction's site, then the wrappers below it, and then the calls that lead to it."""
    origin = sites.origins[instruction]
    if origin.is_ptx:
        if shows_kernels_line:
            yield _related(origin.span, text)
        return
    chain, depth = [sites.statement_at(each).span for each in origin.chain], sites.depth_of(instruction)
    if depth or shows_kernels_line:
        yield _related(chain[depth], text)
    yield from (_related(each, "through", is_brief=True) for each in chain[depth + 1 :])
    callers = chain[0 if shows_kernels_line else 1 : depth]
    yield from (_related(each, "called from", is_brief=True) for each in reversed(callers))


def _underlined(sites: Sites, instruction: int, line: Span) -> Span:
    return line if sites.origins[instruction].is_ptx else sites.statement_at(line).span


def _related(span: Span, text: str, is_brief: bool = False) -> Related:
    return Related(*span[:3], text, span.length, is_brief)


def _witness(fault: Fault, launch: Launch) -> str:
    text = launch.thread_name(fault.cluster, fault.thread)
    return f"{text}, and {fault.count - 1} more" if fault.count > 1 else text


def gap_of(reason: Unsupported, origins: list[Origin]) -> Unanalysed:
    span = origins[reason.instruction or 0].span
    return Unanalysed(span.file, span.line, str(reason), blocking=True)
