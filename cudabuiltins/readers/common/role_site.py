"""Makes a Site of an intrinsic or an op, which names its operands and does not write them as PTX does."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice

from cudabuiltins.isa.grammar import Field, Shape
from cudabuiltins.isa.operations import Role
from cudabuiltins.model.expr import unknown
from cudabuiltins.model.site import Function, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.matching import Given
from cudabuiltins.ptx.opcodes import fields_of, match_opcode
from cudabuiltins.readers.common.instruction_site import UNTYPED, site_of_instruction
from cudabuiltins.readers.common.patterns import NO_FUNCTION, NOWHERE, Pattern, stand_in

Roles = Mapping[Role, Sequence[Value]]


def site_of_roles(opcode: str, values: Roles, span: Span, spelling: Spelling, function: Function) -> Site:
    """Hand the values to the opcode's operands. One that it does not take is passed over."""
    pattern = _pattern(opcode, spelling, tuple([(role, len(own)) for role, own in values.items()]))
    if pattern.is_flawed:
        return _matched(opcode, values, span, spelling, function)
    return pattern.filled(list(chain.from_iterable(values.values())), span, function)[0]


@lru_cache(maxsize=1024)
def _pattern(opcode: str, spelling: Spelling, counts: tuple[tuple[Role, int], ...]) -> Pattern:
    stand_ins = [stand_in(index) for index in range(sum(count for _, count in counts))]
    remaining = iter(stand_ins)
    values = {role: list(islice(remaining, count)) for role, count in counts}
    return Pattern([_matched(opcode, values, NOWHERE, spelling, NO_FUNCTION)], stand_ins)


def _matched(opcode: str, values: Roles, span: Span, spelling: Spelling, function: Function) -> Site:
    fields = [] if match_opcode(opcode).flaws else fields_of(opcode)
    given = [_given(field, values, span) for field in fields if values.get(field.role) or not field.optional]
    return site_of_instruction(opcode, given, span, spelling, function, "")


def _given(field: Field, values: Roles, span: Span) -> Given:
    """An operand as PTX would write it."""
    own = values.get(field.role, ())
    first = own[0] if own else Value(field.role.value, span, UNTYPED, unknown())
    match field.shape:
        case Shape.TENSOR:
            return Given(Shape.TENSOR, first, items=(_vector(first, values.get(Role.COORDINATE, ())),))
        case Shape.VECTOR:
            return _vector(first, own)
        case Shape.ADDRESS:
            return Given(Shape.ADDRESS, first)
    return Given(Shape.ANY, first)


def _vector(whole: Value, items: Sequence[Value]) -> Given:
    return Given(Shape.VECTOR, whole, items=tuple(Given(Shape.ANY, each) for each in items))
