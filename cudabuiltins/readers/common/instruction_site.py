"""Makes a Site of a PTX instruction, however it was spelt."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from typing import cast

from cudabuiltins.isa.grammar import Shape
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.isa.targets import NEWEST_PTX, Requirement, Target, parse_arch, parse_ptx_version
from cudabuiltins.model.expr import unknown
from cudabuiltins.model.site import Category, CType, Flaw, Function, Operand, Side, Site, Spelling, Value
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
        operands = (*operands, _implicit_src_size(operands[2].value))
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


def _implicit_src_size(size: Value) -> Operand:
    plain = size.expr.op != "const" or size.text == str(size.expr.data)
    return Operand(Role.SRC_SIZE, size if plain else size._replace(text=str(size.expr.data)), implicit=True)


def site_of_roles(
    opcode: str, values: Mapping[Role, Sequence[Value]], span: Span, spelling: Spelling, function: Function
) -> Site:
    """For a spelling that names its operands. One that the opcode does not take is passed over."""
    plan = _plan(opcode, tuple([(role, len(own)) for role, own in values.items()]))
    if plan.flaws:
        return _matched(opcode, values, span, spelling, function)
    operands = []
    for role, origin, space, implicit, _ in plan.operands:
        own = values.get(cast(Role, origin.text))
        value = own[origin.span.line] if own else Value(origin.text, span, UNTYPED, unknown())
        operands.append(_implicit_src_size(value) if implicit else Operand(role, value, space))
    name = plan.name
    return Site(
        span,
        spelling,
        name,
        name,
        plan.kind,
        tuple(operands),
        plan.requires,
        function,
        features=plan.features,
    )


@lru_cache(maxsize=1024)
def _plan(opcode: str, counts: tuple[tuple[Role, int], ...]) -> Site:
    """A Site whose values say where the real ones come from: the role as text, and the index as a line."""
    values = {
        role: [Value(role, Span("", at, 0), UNTYPED, unknown()) for at in range(count)]
        for role, count in counts
    }
    nowhere = Span("", 0, 0)
    return _matched(opcode, values, nowhere, Spelling.PTX, Function("", nowhere, Side.DEVICE))


def _matched(
    opcode: str, values: Mapping[Role, Sequence[Value]], span: Span, spelling: Spelling, function: Function
) -> Site:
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
