"""Matches an instruction's operands against the catalog, and says what ptxas would refuse in them.

It judges shapes and widths. Values, literal or not, are left to the rules, which serve every spelling.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cudabuiltins.isa.grammar import Field, Form, Shape
from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.model.site import Feature, Flaw, Operand, Value
from cudabuiltins.ptx.opcodes import fields_of, item_count, match_opcode

_USAGES = {Shape.ADDRESS: "[%s]", Shape.TENSOR: "[%s, {coordinates}]", Shape.VECTOR: "{%s}"}
_CONSTRAINTS = {16: "h", 32: "r", 64: "l"}
#: How many operands each of these qualifiers puts between a tensor map and its coordinates.
_OVERRIDES = {"override::global_address": 1, "override::global_dim": 1, "override::global_dim_stride": 3}


class Given(NamedTuple):
    """An operand as it was written."""

    shape: Shape
    value: Value
    bits: int = 0  # a register's width, if it is known
    items: tuple["Given", ...] = ()


class Match(NamedTuple):
    form: Form | None
    operands: tuple[Operand, ...]
    features: tuple[Feature, ...]
    flaws: tuple[Flaw, ...]


def usage(fields: Iterable[Field]) -> str:
    """The operands by their roles, with braces around one that may be left out."""
    text = ""
    for field in fields:
        written = "_" if field.shape is Shape.SINK else _USAGES.get(field.shape, "%s") % field.role
        text += f"{{, {written}}}" if field.optional else f", {written}"
    return text.removeprefix(", ")


def match(text: str, given: Sequence[Given]) -> Match:
    opcode = match_opcode(text)
    if opcode.form is None or opcode.flaws:
        return Match(opcode.form, (), opcode.features, opcode.flaws)
    given = _without_report(given, opcode.qualifiers)
    fields = _fields_for(len(given), fields_of(text))
    if len(fields) != len(given):
        return Match(opcode.form, (), opcode.features, (_count_flaw(opcode.form, fields_of(text), given),))
    operands: list[Operand] = []
    flaws: list[Flaw] = []
    features = list(opcode.features)
    for field, each in zip(fields, given, strict=True):
        if each.shape in field.variants:
            role, requires = field.variants[each.shape]
            field = Field(role, each.shape, requires=requires)
        if field.requires:
            features.append(Feature("_" if each.shape is Shape.SINK else str(field.role), field.requires))
        flaws += _operand_flaws(field, each, opcode.qualifiers)
        operands += _operands(field, each)
    return Match(opcode.form, () if flaws else tuple(operands), tuple(features), tuple(flaws))


def _without_report(given: Sequence[Given], qualifiers: Sequence[str]) -> Sequence[Given]:
    """The operands, less the register in which a wait may receive a report's value."""
    if "phase_type::primary" in qualifiers and len(given) > 3 and given[1].shape is Shape.REGISTER:
        return [given[0], *given[2:]]
    return given


def _fields_for(count: int, fields: list[Field]) -> list[Field]:
    """The fields that so many operands fill. A form has at most one that is optional."""
    return fields if count == len(fields) else [field for field in fields if not field.optional]


def _count_flaw(form: Form, fields: list[Field], given: Sequence[Given]) -> Flaw:
    least, most = sum(not field.optional for field in fields), len(fields)
    cure = f"write them as `{usage(fields)}`" if fields else "it takes none"
    if len(given) < least:
        expected = f"at least {least}" if least < most else least
        message = f"too few operands to `{form.name}`, expected {expected}, have {len(given)}"
        return Flaw("too-few-arguments", message, cure)
    if meant := _field_lacking_qualifier(form, fields, given[most]):
        cure += f"; a `{meant.role}` needs `.{meant.when[0]}`"
    expected = f"at most {most}" if least < most else most
    message = f"too many operands to `{form.name}`, expected {expected}, have {len(given)}"
    return Flaw("too-many-arguments", message, cure, given[most].value)


def _field_lacking_qualifier(form: Form, fields: list[Field], extra: Given) -> Field | None:
    """The field that an extra operand would fill, if the instruction had one more qualifier."""
    present = {field.role for field in fields}
    for field in form.fields:
        needs_qualifier = field.when and not field.when[0].startswith("!")
        if needs_qualifier and field.role not in present and field.bits == extra.bits:
            return field
    return None


def _operands(field: Field, given: Given) -> Iterator[Operand]:
    if field.shape is Shape.TENSOR:
        yield Operand(Role.TENSOR, given.value, Space.GENERIC, bits=given.bits)
        if given.items:
            yield from (Operand(Role.COORDINATE, item.value) for item in given.items[-1].items)
    elif field.shape is Shape.VECTOR:
        yield from (Operand(field.role, item.value) for item in given.items)
    else:
        yield Operand(field.role, given.value, field.space, bits=given.bits)


def _flaw(message: str, cure: str, given: Given) -> Flaw:
    return Flaw("invalid-operand", message, cure, given.value)


def _operand_flaws(field: Field, given: Given, qualifiers: Sequence[str]) -> Iterator[Flaw]:
    role, shape = field.role, field.shape
    if given.shape is Shape.ANY and shape not in (Shape.ADDRESS, Shape.TENSOR, Shape.VECTOR):
        return
    allowed = (Shape.REGISTER, Shape.LITERAL) if shape is Shape.VALUE else (shape,)
    if given.shape not in allowed:
        yield _shape_flaw(field, given)
    elif shape is Shape.TENSOR:
        yield from _tensor_flaws(field, given, qualifiers)
    elif shape is Shape.VECTOR:
        item = Field(role, Shape.VALUE, field.bits)
        yield from _list_flaws(item, item_count(field, qualifiers), given)
    elif given.shape is Shape.REGISTER and given.bits not in (0, field.bits):
        yield _width_flaw(field, given)
    elif role is Role.MAP_SIZE and (size := given.value.expr.constant) not in (None, 128):
        yield _flaw(f"`{role}` is {size}, but a tensor map has 128 bytes", "write 128", given)


def _shape_flaw(field: Field, given: Given) -> Flaw:
    if field.shape is Shape.LITERAL and given.shape is Shape.REGISTER:
        message = f"`{field.role}` must be a constant integer, but is a register"
        cure = 'it is part of the instruction; write a literal, or in inline asm use the constraint "n"'
        return Flaw("non-constant-operand", message, cure, given.value)
    message = f"`{field.role}` must be {field.shape.value}, but `{given.value.text}` is {given.shape.value}"
    cure = f"write {field.shape.value} there"
    if field.shape is Shape.SINK:
        cure += " with `.shared::cluster`"
    return _flaw(message, cure, given)


def _width_flaw(field: Field, given: Given) -> Flaw:
    message = f"`{field.role}` must be {field.bits} bits wide, but `{given.value.text}` has {given.bits}"
    constraint = _CONSTRAINTS[field.bits]
    cure = f'use a {field.bits}-bit register, which in inline asm is the constraint "{constraint}"'
    return _flaw(message, cure, given)


def _tensor_flaws(field: Field, given: Given, qualifiers: Sequence[str]) -> Iterator[Flaw]:
    overrides = sum(_OVERRIDES.get(word, 0) for word in qualifiers)
    if len(given.items) == overrides + 1 and given.items[-1].shape is Shape.VECTOR:
        item = Field(Role.COORDINATE, Shape.VALUE, 32)
        yield from _list_flaws(item, item_count(field, qualifiers), given.items[-1])
        return
    message = "a tensor map needs its coordinates"
    if overrides:
        message = f"a tensor map is followed by {overrides} overrides and its coordinates here"
    yield _flaw(message, "put the coordinates last and in braces, even a single one", given)


def _list_flaws(item: Field, count: int, given: Given) -> Iterator[Flaw]:
    if len(given.items) != count:
        message = f"this form takes {count} `{item.role}` values, but has {len(given.items)}"
        yield _flaw(message, "make the list and the qualifiers agree", given)
    for each in given.items:
        yield from _operand_flaws(item, each, ())
