"""Finds an opcode's form in the catalog, and says what ptxas would refuse in its qualifiers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from cudabuiltins.isa.forms import CLUSTER, FORMS, SPACES
from cudabuiltins.isa.grammar import Choice, Field, Form, Link, Shape
from cudabuiltins.isa.operations import Space
from cudabuiltins.model.errors import suggestion
from cudabuiltins.model.site import Feature, Flaw

_BY_NAME = {form.name: [each for each in FORMS if each.name == form.name] for form in FORMS}
_ALL_QUALIFIERS = {name for form in FORMS for name in form.options}


class Opcode(NamedTuple):
    form: Form | None
    qualifiers: tuple[str, ...] = ()
    features: tuple[Feature, ...] = ()
    flaws: tuple[Flaw, ...] = ()


def listed(names: Iterable[str], word: str = "or") -> str:
    *first, last = (f"`.{name}`" for name in names)
    return f"{', '.join(first)} {word} {last}" if first else last


@lru_cache(maxsize=4096)
def match_opcode(opcode: str) -> Opcode:
    name = _name_of(opcode)
    words = "".join(opcode[len(name) :].split()).split(".")[1:]
    if not name or _is_misspelt_name(name, words):
        return Opcode(None, flaws=(_unknown_instruction(opcode),))
    forms = _BY_NAME[name]
    spaces = _spaces_among(words) if forms[0].spaces else ()
    form = next((form for form in forms if form.spaces == spaces), None)
    if form is None:
        return Opcode(None, flaws=(_wrong_spaces(name, spaces),))
    qualifiers = tuple(word for word in words if word not in spaces)
    first_flaw = islice(_qualifier_flaws(form, qualifiers), 1)
    return Opcode(form, qualifiers, tuple(_features(form, qualifiers)), tuple(first_flaw))


def _name_of(opcode: str) -> str:
    """The longest name of an instruction that the opcode starts with."""
    names = [name for name in _BY_NAME if re.match(rf"{re.escape(name)}(?![\w:])", opcode)]
    return max(names, key=len, default="")


def _is_misspelt_name(name: str, words: Sequence[str]) -> bool:
    """Whether the words after a name are none of its qualifiers, and so the rest of some longer name."""
    if not (words and _BY_NAME[name][0].spaces):
        return False
    return not any(word in SPACES or word in _ALL_QUALIFIERS for word in words)


def _spaces_among(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(word for word in words if word in SPACES)


def _unknown_instruction(opcode: str) -> Flaw:
    compact = "".join(opcode.split())
    start = ".".join(compact.split(".")[:2])
    near = suggestion(compact, _BY_NAME) or suggestion(start, _BY_NAME)
    cure = near or "`cudabuiltins explain` lists the instructions"
    return Flaw("unknown-instruction", f"PTX has no instruction `{opcode[:100]}`", cure)


def _flaw(message: str, cure: str) -> Flaw:
    return Flaw("invalid-qualifier", message, cure)


def _wrong_spaces(name: str, spaces: Sequence[str]) -> Flaw:
    ways = [".".join(form.spaces) for form in _BY_NAME[name]]
    cure = f"write {listed(ways)}; a destination comes first"
    if not spaces:
        return _flaw(f"`{name}` needs its state spaces", cure)
    return _flaw(f"`{name}` has no form for {listed(['.'.join(spaces)])}", cure)


def _features(form: Form, qualifiers: Sequence[str]) -> Iterator[Feature]:
    """The parts of an opcode that not every target has."""
    spaces_matter = form.requires != _BY_NAME[form.name][-1].requires
    yield Feature(form.title if spaces_matter else form.name, form.requires)
    options = form.options
    for word in qualifiers:
        if needs := options.get(word):
            yield Feature(f".{word}", needs)
    present = set(qualifiers)
    for link in form.links:
        if link.requires and present.intersection(link.these) and present.intersection(link.those):
            yield Feature(f".{link.these[0]}.{link.those[0]}", link.requires)


def _qualifier_flaws(form: Form, qualifiers: Sequence[str]) -> Iterator[Flaw]:
    options = form.options
    for word in qualifiers:
        if word not in options:
            yield _unknown_qualifier(form, word)
    for choice in form.choices:
        yield from _choice_flaws(form, choice, qualifiers)
    for link in form.links:
        yield from _link_flaws(form, link, qualifiers)


def _unknown_qualifier(form: Form, word: str) -> Flaw:
    options = form.options
    near = "" if word in _ALL_QUALIFIERS else suggestion(f".{word}", (f".{name}" for name in options))
    known = f"its qualifiers are {listed(options, 'and')}" if options else "it takes none"
    return _flaw(f"`{form.title}` has no qualifier `.{word[:60]}`", near or f"remove it; {known}")


def _choice_flaws(form: Form, choice: Choice, qualifiers: Sequence[str]) -> Iterator[Flaw]:
    chosen = [word for word in qualifiers if word in choice.options]
    if len(chosen) > 1:
        message = f"`{form.name}` takes one {choice.what}, but has {listed(chosen, 'and')}"
        yield _flaw(message, "keep one of them")
    elif choice.leading and chosen and chosen[0] != qualifiers[0]:
        yield _flaw(f"`.{chosen[0]}` is part of the name", f"write `{form.name}.{chosen[0]}` first")
    elif choice.required and not chosen:
        yield _flaw(f"`{form.title}` lacks its {choice.what}", f"add {listed(choice.options)}")


def _link_flaws(form: Form, link: Link, qualifiers: Sequence[str]) -> Iterator[Flaw]:
    this = _first_of(qualifiers, link.these)
    that = _first_of(qualifiers, link.those)
    if this is None or link.requires:
        return
    if link.clash and that:
        yield _flaw(f"`.{this}` cannot be combined with `.{that}`", "keep one of them")
    elif not (link.clash or that):
        message = f"`.{this}` needs {listed(link.those)} on `{form.title}`"
        yield _flaw(message, f"use it only with {listed(link.those)}")


def _first_of(qualifiers: Sequence[str], wanted: Sequence[str]) -> str | None:
    return next((word for word in qualifiers if word in wanted), None)


@lru_cache(maxsize=4096)
def fields_of(text: str) -> list[Field]:
    """The operands that an opcode takes, with the spaces that its qualifiers give them."""
    opcode = match_opcode(text)
    assert opcode.form
    present = [field for field in opcode.form.fields if _is_present(field, opcode.qualifiers)]
    return [_qualified(field, opcode.qualifiers) for field in present]


def _is_present(field: Field, qualifiers: Sequence[str]) -> bool:
    for word in field.when:
        wanted = not word.startswith("!")
        if (word.removeprefix("!") in qualifiers) == wanted:
            return True
    return not field.when


def _qualified(field: Field, qualifiers: Sequence[str]) -> Field:
    """A field as these qualifiers make it."""
    if field.shape is Shape.ADDRESS and field.space is None:
        spaces = _spaces_among(qualifiers)
        field = field._replace(space=SPACES[spaces[0]] if spaces else Space.GENERIC)
    if Shape.SINK in field.variants and CLUSTER in qualifiers:  # A remote barrier returns no state.
        field = field._replace(shape=Shape.SINK, variants={})
    if Shape.PAIR in field.variants and "phase_type::primary" not in qualifiers:
        field = field._replace(variants={})
    if field.excused_by in qualifiers:
        field = field._replace(optional=False, requires=None)
    return field


def item_count(field: Field, qualifiers: Sequence[str]) -> int:
    """How many coordinates or offsets a tensor instruction takes."""
    dimensions = next(int(word[0]) for word in qualifiers if re.fullmatch(r"\dd", word))
    if field.shape is Shape.VECTOR:
        return dimensions - 2 if "im2col" in qualifiers else 2
    return 5 if {"tile::gather4", "tile::scatter4"} & set(qualifiers) else dimensions
