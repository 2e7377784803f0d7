"""Branches and exits, and the instructions that change nothing here."""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes
from cudabuiltins.emulator.operations import Code
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Name


def _labelled(d: Decoder, label: str) -> int:
    """The instruction at a label. The program later puts that instruction's operation in its place."""
    index = d.placed.instruction.scope.label(label)
    if index is None:
        raise Unsupported("its label is not defined")
    return d.placed.frame.starts[index]


def _name(d: Decoder) -> str:
    term = d.term()
    return term.text if isinstance(term, Name) else ""


@decodes("bra")
def branch(d: Decoder) -> None:
    d.take("uni")
    d.emit(Code.BRANCH, offset=_labelled(d, _name(d)))


@decodes("brx")
def branch_by_index(d: Decoder) -> None:
    d.take("uni")
    d.take("idx")
    index, labels = d.source(), d.placed.instruction.scope.branch_targets(_name(d))
    targets = [_labelled(d, label) for label in labels]
    if not targets:
        raise Unsupported("its list of labels is not defined")
    d.unit.switches.append(
        d.emit(Code.JUMP, a=index, bits=32, first=d.unit.listed(targets), count=len(targets))
    )


@decodes("ret exit")
def leave(d: Decoder) -> None:
    d.take("uni")
    frame = d.placed.frame
    if d.name == "exit" or frame.function.entry:
        d.emit(Code.EXIT)
    elif frame.caller or d.index != frame.starts[-1]:  # A routine's epilogue follows its last instruction.
        d.emit(Code.BRANCH, offset=frame.starts[-1])


@decodes("trap brkpt")
def trap(d: Decoder) -> None:
    d.emit(Code.TRAP)


@decodes("nanosleep")
def sleep(d: Decoder) -> None:
    d.kind("u32")
    d.emit(Code.SLEEP, a=d.source())


@decodes("griddepcontrol pmevent")
def no_effect(d: Decoder) -> None:
    d.take("launch_dependents wait mask")
    d.operands.clear()
