"""Parses the declaration of PTX variables, registers and parameters."""

import re
from math import prod
from typing import NamedTuple

from cudabuiltins.ptx.syntax import Scope, SyntaxFault, Variable, type_bits
from cudabuiltins.ptx.terms import IDENTIFIER, BadTerm, parse_term, split_operands

_ATTRIBUTES = re.compile(r"(?:\s*\.(?:align\s+\w+|attribute\s*\([^=;]*\)|[\w:]+))+", re.ASCII)
_ATTRIBUTE = re.compile(r"\.([\w:]+)(?:(?<=align)\s+(\w+))?")
_DECLARATOR = re.compile(
    rf"(?P<name>{IDENTIFIER})\s*(?:<\s*(?P<count>\d{{1,9}})\s*>)?(?P<lengths>(?:\s*\[[^][]*\])*)"
    r"\s*(?:=(?P<initial>(?s:.*)))?",
    re.ASCII,
)
_LANES = {"v2": 2, "v4": 4}


class _Head(NamedTuple):
    """What the variables of one declaration have in common."""

    space: str
    type: str
    element_size: int
    align: int
    pointer: bool


# variables = space attribute* type declarator ("," declarator)*
def declare(text: str, start: int, scope: Scope) -> list[Variable]:
    """Add the variables of a declaration, which stands at `start`, to a scope."""
    attributes = _ATTRIBUTES.match(text)
    if attributes is None or attributes.end() == len(text):
        raise _incomplete(start)
    head = _head(attributes[0], start)
    parts = split_operands(text[attributes.end() :])
    return [_declarator(head, part, start + attributes.end() + offset, scope) for offset, part in parts]


def _incomplete(start: int) -> SyntaxFault:
    return SyntaxFault(start, "expected a state space, a type and a name")


def _head(text: str, start: int) -> _Head:
    attributes = _ATTRIBUTE.findall(text)
    words = [word for word, _ in attributes]
    kind = next(filter(_is_type, words), None)
    if kind is None:
        raise _incomplete(start)
    size = max(type_bits(kind) // 8, 1) * prod(_LANES.get(word, 1) for word in words)
    space = words[0].partition(":")[0]
    if "ptr" in words:  # The alignment is then that of what it points to.
        return _Head(space, kind, size, size, pointer="global" in words)
    stated = [_number(number, start) for _, number in attributes if number]
    return _Head(space, kind, size, max([size, *stated]), pointer=False)


def _is_type(word: str) -> bool:
    return type_bits(word) > 0 or word.endswith("ref")


# declarator = name ("<" count ">")? ("[" length? "]")* ("=" initial)?
def _declarator(head: _Head, text: str, start: int, scope: Scope) -> Variable:
    match = _DECLARATOR.fullmatch(text)
    if match is None:
        raise SyntaxFault(start, f"expected a name, found `{text[:30]}`")
    size = head.element_size
    for length in re.findall(r"\[(.*?)\]", match["lengths"]):
        size *= _number(length, start) if length.strip() else 0
    variable = Variable(
        name=match["name"],
        space=head.space,
        type=head.type,
        size=size or None,
        align=head.align,
        start=start,
        pointer=head.pointer,
        initial=match["initial"] or "",
    )
    if match["count"]:
        scope.series[variable.name] = (int(match["count"]), variable)
    else:
        scope.variables[variable.name] = variable
    return variable


def _number(text: str, offset: int) -> int:
    try:
        number = parse_term(text)
    except BadTerm:
        number = None
    if not isinstance(number, int):
        raise SyntaxFault(offset, f"expected a number, found `{text[:30]}`")
    return number
