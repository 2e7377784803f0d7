"""Makes a Site of a PTX instruction, however it was spelt."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce

from cudabuiltins.isa.grammar import Shape
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.isa.targets import NEWEST_PTX, Requirement, Target, parse_arch, parse_ptx_version
from cudabuiltins.model.expr import unknown
from cudabuiltins.model.site import Category, CType, Flaw, Function, Operand, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.matching import Given, fields_of, match, match_opcode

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


def site_of_roles(
    opcode: str, values: Mapping[Role, Sequence[Value]], span: Span, spelling: Spelling, function: Function
) -> Site:
    """For a spelling that names its operands. One that the opcode does not take is passed over."""
    matched = match_opcode(opcode)
    given = []
    for field in fields_of(opcode) if matched.form and not matched.flaws else ():
        own = values.get(field.role, ())
        first = own[0] if own else Value(field.role, span, UNTYPED, unknown())
        if field.shape in (Shape.TENSOR, Shape.VECTOR):
            items = values.get(Role.COORDINATE, ()) if field.shape is Shape.TENSOR else own
            listed = Given(Shape.VECTOR, first, items=tuple(Given(Shape.ANY, each) for each in items))
            given.append(
                Given(field.shape, first, items=(listed,)) if field.shape is Shape.TENSOR else listed
            )
        elif own or not field.optional:
            given.append(Given(field.shape if field.shape is Shape.ADDRESS else Shape.ANY, first))
    return site_of_instruction(opcode, given, span, spelling, function, "")


def stated_target(attributes: str) -> Target:
    """The first architecture and the newest PTX version that a module's attributes name."""
    arch, versions = re.search(r"sm_\d+[af]?", attributes), re.findall(r"\+ptx\d\d", attributes)
    with suppress(ValueError):
        return Target(arch and parse_arch(arch[0]), max(map(parse_ptx_version, versions), default=NEWEST_PTX))
    return Target()
