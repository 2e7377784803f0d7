"""Makes a Site of a PTX instruction, however it was spelt."""

from collections.abc import Sequence
from functools import reduce

from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.isa.targets import Requirement
from cudabuiltins.model.site import Flaw, Function, Operand, Site, Spelling
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.matching import Given, match


def site_of_instruction(
    opcode: str,
    given: Sequence[Given],
    span: Span,
    spelling: Spelling,
    function: Function,
    text: str,
    flaws: Sequence[Flaw] = (),
) -> Site:
    """`flaws` are what the reader met before the operands could be matched."""
    form, operands, features, found = match(opcode, given)
    if flaws:
        operands, found = (
            (),
            tuple(each for each in found if each.rule == "unknown-instruction") or tuple(flaws),
        )
    if (
        form
        and form.kind is Kind.COPY
        and operands
        and all(each.role is not Role.SRC_SIZE for each in operands)
    ):
        size = operands[2].value
        size = size if size.expr.constant is None else size._replace(text=str(size.expr.constant))
        operands = (*operands, Operand(Role.SRC_SIZE, size, implicit=True))
    opcode = "".join(opcode.split())
    requires = reduce(Requirement.joined, (each.requires for each in features)) if features else None
    kind = form.kind if form else None
    return Site(
        span,
        spelling,
        opcode,
        opcode,
        kind,
        operands,
        requires,
        function,
        features=features,
        flaws=found,
        text=text,
    )
