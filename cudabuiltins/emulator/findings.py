"""Turns what a launch has met into the results that users see."""

from cudabuiltins.emulator.causes.faults import Fault, Origin
from cudabuiltins.emulator.decode.specials import Dimensions, position
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.emulator.timeline import Moment, Recorder
from cudabuiltins.model.results import Event, Finding, Related, Unanalysed


def finding_of(fault: Fault, origins: list[Origin], grid: Dimensions, remark: str = "") -> Finding:
    """`remark` is said after the thread that showed it."""
    origin, said = origins[fault.instruction], fault.diagnosis
    notes = list(origin.notes)
    for instruction, text in said.others:
        other = origins[instruction]
        notes += [(other.span, text), *(other.notes if other.span == origin.span else ())]
    related = tuple(Related(*span[:3], text, span.length) for span, text in dict.fromkeys(notes))
    message = f"{said.message} ({_witness(fault, grid)}{remark})" if fault.count else said.message
    return Finding(said.rule, said.severity, message, said.help, *origin.span, related)


def _witness(fault: Fault, grid: Dimensions) -> str:
    block = position(fault.block, grid)
    text = f"thread {fault.thread} of block {block if any(block[1:]) else block[0]}"
    return f"{text}, and {fault.count - 1} more" if fault.count > 1 else text


def gap_of(reason: Unsupported, origins: list[Origin]) -> Unanalysed:
    span = origins[reason.instruction or 0].span
    return Unanalysed(span.file, span.line, str(reason), blocking=True)


def timeline_of(recorder: Recorder, fault: Fault | None, origins: list[Origin]) -> tuple[Event, ...]:
    moments, at_fault = list(recorder.moments), recorder.first_fault
    if fault and at_fault is None:  # The fault stopped the thread before its instruction was recorded.
        at_fault = len(moments)
        moments.append(Moment(fault.instruction, "stops here", moments[-1].stages if moments else ()))
    rules = {at_fault: fault.diagnosis.rule} if fault else {}
    return tuple(
        Event(recorder.thread, origins[each.instruction].span.line, each.what, each.stages, rules.get(at))
        for at, each in enumerate(moments)
    )
