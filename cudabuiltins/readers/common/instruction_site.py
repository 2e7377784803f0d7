"""Makes a Site of a PTX instruction, however it was spelt."""

from collections.abc import Sequence
from functools import reduce

from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.isa.targets import Requirement
from cudabuiltins.model.site import Category, CType, Flaw, Function, Operand, Site, Spelling
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.matching import Given, match

UNTYPED = CType("?", Category.UNKNOWN)


def site_of_instruction(
    opcode: str,
    given: Sequence[Given],
    span: Span,
    spelling: Spelling,
    function: Function,
    text: str,
    flaws: Sequence[Flaw] = (),
) -> Site:
    """Match the operands to the opcode. `flaws` are what the reader met before they could be matched."""
    matched = match(opcode, given)
    kind = matched.form.kind if matched.form else None
    operands = () if flaws else matched.operands
    if kind is Kind.COPY and _lacks_src_size(operands):
        operands += (implicit_src_size(operands),)
    requirements = [each.requires for each in matched.features]
    name = "".join(opcode.split())
    return Site(
        span=span,
        spelling=spelling,
        name=name,
        instruction=name,
        kind=kind,
        operands=operands,
        requires=reduce(Requirement.joined, requirements) if requirements else None,
        function=function,
        features=matched.features,
        flaws=_flaws_to_report(flaws, matched.flaws),
        text=text,
    )


def _flaws_to_report(of_reader: Sequence[Flaw], of_matcher: tuple[Flaw, ...]) -> tuple[Flaw, ...]:
    """The reader's flaws explain the matcher's, unless there is no such instruction at all."""
    if not of_reader:
        return of_matcher
    no_instruction = tuple(each for each in of_matcher if each.rule == "unknown-instruction")
    return no_instruction or tuple(of_reader)


def _lacks_src_size(operands: Sequence[Operand]) -> bool:
    return bool(operands) and all(each.role is not Role.SRC_SIZE for each in operands)


def implicit_src_size(operands: Sequence[Operand]) -> Operand:
    """The `src_size` of a copy that states none: its size, in digits if that is a constant."""
    size = next(each.value for each in operands if each.role is Role.SIZE)
    if size.expr.op == "const" and size.text != str(size.expr.data):
        size = size._replace(text=str(size.expr.data))
    return Operand(Role.SRC_SIZE, size, implicit=True)
