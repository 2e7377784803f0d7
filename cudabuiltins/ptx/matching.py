"""Matches an instruction against the catalog, and says what ptxas would refuse in it.

It judges shapes and widths. Values, literal or not, are left to the rules, which serve every spelling.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from cudabuiltins.isa.forms import CLUSTER, FORMS, SPACES
from cudabuiltins.isa.grammar import Field, Form, Shape
from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.model.errors import suggestion
from cudabuiltins.model.site import Feature, Flaw, Operand, Value

_BY_NAME = {form.name: [each for each in FORMS if each.name == form.name] for form in FORMS}
_ALL_QUALIFIERS = {name for form in FORMS for name in form.options}
_QUALIFIER, _OPERAND = "invalid-qualifier", "invalid-operand"


class Given(NamedTuple):
    """An operand as it was written."""

    shape: Shape
    value: Value
    bits: int = 0  # a register's width, if it is known
    items: tuple["Given", ...] = ()


class Opcode(NamedTuple):
    form: Form | None
    qualifiers: tuple[str, ...] = ()
    features: tuple[Feature, ...] = ()
    flaws: tuple[Flaw, ...] = ()


class Match(NamedTuple):
    form: Form | None
    operands: tuple[Operand, ...]
    features: tuple[Feature, ...]
    flaws: tuple[Flaw, ...]


def listed(names: Iterable[str], word: str = "or") -> str:
    *first, last = (f"`.{name}`" for name in names)
    return f"{', '.join(first)} {word} {last}" if first else last


@lru_cache(maxsize=4096)
def match_opcode(opcode: str) -> Opcode:
    names = [name for name in _BY_NAME if re.match(rf"{re.escape(name)}(?![\w:])", opcode)]
    name = max(names, key=len, default="")
    words = "".join(opcode[len(name) :].split()).split(".")[1:]
    if not name or (words and _BY_NAME[name][0].spaces and not set(words) & {*SPACES, *_ALL_QUALIFIERS}):
        cure = suggestion("".join(opcode.split()), _BY_NAME) or _nearest_start(opcode)
        return Opcode(
            None, flaws=(Flaw("unknown-instruction", f"PTX has no instruction `{opcode[:100]}`", cure),)
        )
    forms = _BY_NAME[name]
    spaces = tuple(word for word in words if word in SPACES) if forms[0].spaces else ()
    form = next((form for form in forms if form.spaces == spaces), None)
    if form is None:
        ways = [".".join(form.spaces) for form in forms]
        message = (
            f"`{name}` has no form for {listed(['.'.join(spaces)])}"
            if spaces
            else f"`{name}` needs its state spaces"
        )
        return Opcode(
            None, flaws=(Flaw(_QUALIFIER, message, f"write {listed(ways)}; a destination comes first"),)
        )
    qualifiers = tuple(word for word in words if word not in spaces)
    options = form.options
    features = [Feature(form.title if form.requires != forms[-1].requires else name, form.requires)]
    features += (Feature(f".{word}", needs) for word in qualifiers if (needs := options.get(word)))
    for link in form.links:
        if link.requires and set(link.these) & set(qualifiers) and set(link.those) & set(qualifiers):
            features.append(Feature(f".{link.these[0]}.{link.those[0]}", link.requires))
    flaws = [Flaw(_QUALIFIER, *words) for words in islice(_qualifier_faults(form, qualifiers), 1)]
    return Opcode(form, qualifiers, tuple(features), tuple(flaws))


def _nearest_start(opcode: str) -> str:
    start = ".".join("".join(opcode.split()).split(".")[:2])
    return suggestion(start, _BY_NAME) or "`cudabuiltins explain` lists the instructions"


def _qualifier_faults(form: Form, qualifiers: Sequence[str]) -> Iterator[tuple[str, str]]:
    options = form.options
    for word in qualifiers:
        if word not in options:
            near = "" if word in _ALL_QUALIFIERS else suggestion(f".{word}", (f".{name}" for name in options))
            known = f"its qualifiers are {listed(options, 'and')}" if options else "it takes none"
            yield f"`{form.title}` has no qualifier `.{word[:60]}`", near or f"remove it; {known}"
    for choice in form.choices:
        chosen = [word for word in qualifiers if word in choice.options]
        if len(chosen) > 1:
            yield (
                f"`{form.name}` takes one {choice.what}, but has {listed(chosen, 'and')}",
                "keep one of them",
            )
        elif choice.leading and chosen and chosen[0] != qualifiers[0]:
            yield f"`.{chosen[0]}` is part of the name", f"write `{form.name}.{chosen[0]}` first"
        elif choice.required and not chosen:
            yield f"`{form.title}` lacks its {choice.what}", f"add {listed(choice.options)}"
    for link in form.links:
        these = [word for word in qualifiers if word in link.these]
        those = [word for word in qualifiers if word in link.those]
        if these and those and link.clash:
            yield f"`.{these[0]}` cannot be combined with `.{those[0]}`", "keep one of them"
        elif these and not (those or link.clash or link.requires):
            yield (
                f"`.{these[0]}` needs {listed(link.those)} on `{form.title}`",
                f"use it only with {listed(link.those)}",
            )


@lru_cache(maxsize=4096)
def fields_of(text: str) -> list[Field]:
    """The operands that an opcode takes, with the spaces that its qualifiers give them."""
    opcode = match_opcode(text)
    assert opcode.form
    words = opcode.qualifiers
    space = next((SPACES[word] for word in words if word in SPACES), Space.GENERIC)
    fields = []
    for field in opcode.form.fields:
        if not field.when or any(
            word in words if word[0] != "!" else word[1:] not in words for word in field.when
        ):
            if field.shape is Shape.ADDRESS and field.space is None:
                field = field._replace(space=space)
            if Shape.SINK in field.variants and CLUSTER in words:  # A remote barrier returns no state.
                field = field._replace(shape=Shape.SINK, variants={})
            if Shape.PAIR in field.variants and "phase_type::primary" not in words:
                field = field._replace(variants={})
            fields.append(
                field._replace(optional=False, requires=None) if field.excused_by in words else field
            )
    return fields


def item_count(field: Field, qualifiers: Sequence[str]) -> int:
    """How many coordinates or offsets a tensor instruction takes."""
    dimensions = next(int(word[0]) for word in qualifiers if re.fullmatch(r"\dd", word))
    if field.shape is Shape.VECTOR:
        return dimensions - 2 if "im2col" in qualifiers else 2
    return 5 if {"tile::gather4", "tile::scatter4"} & set(qualifiers) else dimensions


def usage(fields: Iterable[Field]) -> str:
    shapes = {
        Shape.ADDRESS: "[%s]",
        Shape.TENSOR: "[%s, {coordinates}]",
        Shape.VECTOR: "{%s}",
        Shape.SINK: "_%.0s",
    }
    parts = (
        ("{, %s}" if field.optional else ", %s") % (shapes.get(field.shape, "%s") % field.role)
        for field in fields
    )
    return "".join(parts).removeprefix(", ")


def match(text: str, given: Sequence[Given]) -> Match:
    opcode = match_opcode(text)
    if opcode.form is None or opcode.flaws:
        return Match(opcode.form, (), opcode.features, opcode.flaws)
    given = list(given)
    if "phase_type::primary" in opcode.qualifiers and len(given) > 3 and given[1].shape is Shape.REGISTER:
        del given[1]  # It receives the report's value.
    fields = fields_of(text)
    spare = len(given) - sum(not field.optional for field in fields)
    if spare < 0 or len(given) > len(fields):
        return Match(opcode.form, (), opcode.features, (_count_flaw(opcode.form, fields, given),))
    operands: list[Operand] = []
    flaws: list[Flaw] = []
    features = list(opcode.features)
    for field, each in zip((field for field in fields if spare or not field.optional), given, strict=True):
        if each.shape in field.variants:
            role, requires = field.variants[each.shape]
            field = Field(role, each.shape, requires=requires)
        if field.requires:
            features.append(Feature("_" if each.shape is Shape.SINK else str(field.role), field.requires))
        flaws += _operand_flaws(field, each, opcode.qualifiers)
        operands += _operands(field, each)
    return Match(opcode.form, () if flaws else tuple(operands), tuple(features), tuple(flaws))


def _count_flaw(form: Form, fields: list[Field], given: list[Given]) -> Flaw:
    least, most = sum(not field.optional for field in fields), len(fields)
    cure = f"write them as `{usage(fields)}`" if fields else "it takes none"
    if len(given) < least:
        expected = f"at least {least}" if least < most else least
        return Flaw(
            "too-few-arguments",
            f"too few operands to `{form.name}`, expected {expected}, have {len(given)}",
            cure,
        )
    present = {field.role for field in fields}
    for field in form.fields:
        if (
            field.role not in present
            and field.bits == given[most].bits
            and field.when
            and field.when[0][0] != "!"
        ):
            cure += f"; a `{field.role}` needs `.{field.when[0]}`"
            break
    message = (
        f"too many operands to `{form.name}`, expected {'at most ' * (least < most)}{most}, have {len(given)}"
    )
    return Flaw("too-many-arguments", message, cure, given[most].value)


def _operands(field: Field, given: Given) -> Iterator[Operand]:
    if field.shape is Shape.TENSOR:
        yield Operand(Role.TENSOR, given.value, Space.GENERIC, bits=given.bits)
        for item in given.items[-1].items if given.items else ():
            yield Operand(Role.COORDINATE, item.value)
    elif field.shape is Shape.VECTOR:
        yield from (Operand(field.role, item.value) for item in given.items)
    else:
        yield Operand(field.role, given.value, field.space, bits=given.bits)


def _operand_flaws(field: Field, given: Given, qualifiers: Sequence[str]) -> Iterator[Flaw]:
    role, shape, value = field.role, field.shape, given.value
    if given.shape is Shape.ANY and shape not in (Shape.ADDRESS, Shape.TENSOR, Shape.VECTOR):
        return
    if shape is Shape.LITERAL and given.shape is Shape.REGISTER:
        cure = 'it is part of the instruction; write a literal, or in inline asm use the constraint "n"'
        yield Flaw(
            "non-constant-operand", f"`{role}` must be a constant integer, but is a register", cure, value
        )
    elif given.shape not in ((Shape.REGISTER, Shape.LITERAL) if shape is Shape.VALUE else (shape,)):
        message = f"`{role}` must be {shape.value}, but `{value.text}` is {given.shape.value}"
        why = " with `.shared::cluster`" * (shape is Shape.SINK)
        yield Flaw(_OPERAND, message, f"write {shape.value} there{why}", value)
    elif shape in (Shape.TENSOR, Shape.VECTOR):
        yield from _list_flaws(field, given, qualifiers)
    elif given.shape is Shape.REGISTER and given.bits not in (0, field.bits):
        constraint = {16: "h", 32: "r", 64: "l"}[field.bits]
        cure = f'use a {field.bits}-bit register, which in inline asm is the constraint "{constraint}"'
        yield Flaw(
            _OPERAND,
            f"`{role}` must be {field.bits} bits wide, but `{value.text}` has {given.bits}",
            cure,
            value,
        )
    elif role is Role.MAP_SIZE and value.expr.constant not in (None, 128):
        yield Flaw(
            _OPERAND, f"`{role}` is {value.expr.constant}, but a tensor map has 128 bytes", "write 128", value
        )


def _list_flaws(field: Field, given: Given, qualifiers: Sequence[str]) -> Iterator[Flaw]:
    count = item_count(field, qualifiers)
    item = Field(field.role, Shape.VALUE, field.bits)
    if field.shape is Shape.TENSOR:
        overrides = {
            "override::global_address": 1,
            "override::global_dim": 1,
            "override::global_dim_stride": 3,
        }
        parts = 1 + sum(overrides.get(word, 0) for word in qualifiers)
        if len(given.items) != parts or given.items[-1].shape is not Shape.VECTOR:
            cure = "put the coordinates last and in braces, even a single one"
            message = f"a tensor map is followed by {parts - 1} overrides and its coordinates here"
            yield Flaw(
                _OPERAND, message if parts > 1 else "a tensor map needs its coordinates", cure, given.value
            )
            return
        given, item = given.items[-1], Field(Role.COORDINATE, Shape.VALUE, 32)
    if len(given.items) != count:
        message = f"this form takes {count} `{item.role}` values, but has {len(given.items)}"
        yield Flaw(_OPERAND, message, "make the list and the qualifiers agree", given.value)
    for each in given.items:
        yield from _operand_flaws(item, each, qualifiers)
