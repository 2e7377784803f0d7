"""Draws the steps of a preview as an indented outline."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from cudabuiltins.model.results import Step, StepKind
from cudabuiltins.report.frames import labelled
from cudabuiltins.report.sheet import code_lines
from cudabuiltins.report.words import printable

_RAIL = "\u2502 "
#: Steps that are deeper than this are not indented further, and say how deep they are.
_DEEPEST = 6
_STYLES = {StepKind.IF: "yellow", StepKind.LOOP: "magenta", StepKind.REMARK: "italic"}
_LABEL = 5


def step_rows(steps: Iterable[Step], width: int, with_nvvm: bool = False) -> Iterator[Text]:
    for step in steps:
        rails = _RAIL * min(step.depth, _DEEPEST) + (f"{step.depth} " if step.depth > _DEEPEST else "")
        for row in _rows(step, width - len(rails), with_nvvm):
            yield Text.assemble((rails, "dim"), row)


def _rows(step: Step, width: int, with_nvvm: bool) -> Iterator[Text]:
    if step.kind in _STYLES:
        yield from labelled(
            Text(), step.text, width, _STYLES[step.kind], indent=0 if step.kind is StepKind.REMARK else 2
        )
        return
    if step.text:
        yield from labelled(
            Text(f"line {step.line}  " if step.line else "", "bold blue"), step.text, width, "bold", 2
        )
    if step.through:
        yield from labelled(Text("  through ", "dim"), " > ".join(step.through), width, "dim", indent=4)
    if size := step.src_size:
        how = ("implicit", "bold yellow") if size.implicit else ("explicit", "bold green")
        *first, last = labelled(Text("  src_size "), f"{printable(size.text)}:", width - len(how[0]) - 1)
        yield from (*first, Text.assemble(last, " ", how))
    shows_nvvm = with_nvvm or step.text.startswith("nvgpu.")
    indent = "  " if step.text else ""
    for level, text in (("nvvm", step.nvvm if shows_nvvm else None), ("IR", step.llvm), ("PTX", step.ptx)):
        lines = [
            line
            for part in (text or "").splitlines()
            for line in code_lines(part, width - len(indent) - _LABEL)
        ]
        for at, line in enumerate(lines):
            yield Text.assemble(indent, (f"{'' if at else level:{_LABEL}}", "green"), line)
