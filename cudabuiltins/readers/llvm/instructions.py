"""Says how an LLVM instruction's value follows from its operands."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import Expr, convert, select, shuffled, special
from cudabuiltins.readers.common.integers import compared, computed, resized
from cudabuiltins.readers.common.lists import closing, split_list
from cudabuiltins.readers.llvm.types import NAME, bits_of, space_of, split_operand

_INSTRUCTION = re.compile(
    r"(?:\w*tail )?(\w+)(?: (?:n[su]+w|exact|disjoint|nneg|inbounds|samesign|inrange\(.*?\)))* *(.*)"
)
_SPECIAL = re.compile(r"@llvm\.nvvm\.read\.ptx\.sreg\.(n?(?:tid|ctaid)\.[xyz]|laneid)\(")
_CALLEE = re.compile(r"@llvm\.(?:([su]m(?:in|ax))\.i(\d+)|nvvm\.shfl\.sync\.idx\.i32)\(")
#: A name where a value may stand.
_NAMES = re.compile(rf"(%{NAME})(?=,|\)| to |\Z)", re.ASCII)
_PLACE = re.compile(r"%\$(\d+)\$")
#: None for a `getelementptr`, whose first operand is a type.
Compute = Callable[..., Expr | None] | None


class Recipe(NamedTuple):
    compute: Compute
    operands: list[str]


def recipe_of(text: str) -> tuple[Compute, list[str]] | None:
    """For an instruction or a constant expression. Those that differ only in names are taken apart once."""
    pieces = _NAMES.split(text)
    found = _nameless(*pieces[::2])
    if found is None:
        return None
    compute, operands, places = found
    operands = operands.copy()
    for index, place in places:
        operands[index] = (
            pieces[place] if place else _PLACE.sub(lambda at: pieces[int(at[1])], operands[index])
        )
    return compute, operands


@lru_cache(maxsize=1 << 14)
def _nameless(*between: str) -> tuple[Compute, list[str], list[tuple[int, int]]] | None:
    """It lists the operands that hold names, each with its place among the pieces if it is just a name."""
    text = "".join(f"{piece}%${2 * at + 1}$" for at, piece in enumerate(between[:-1])) + between[-1]
    instruction = _INSTRUCTION.fullmatch(text)
    found = _recipe(*instruction.groups()) if instruction else None
    if found is None:
        return None
    named = [(index, _PLACE.fullmatch(each)) for index, each in enumerate(found.operands) if "%" in each]
    return *found, [(index, int(place[1]) if place else 0) for index, place in named]


def _recipe(name: str, rest: str) -> Recipe | None:
    if name == "call":
        return _call(rest)
    parts = split_list(rest[1:-1] if rest.startswith("(") else rest)
    if name == "getelementptr" and len(parts) > 1:
        return Recipe(None, [parts[0], *map(_value, parts[1:])])
    if name == "select" and len(parts) == 3:
        return Recipe(select, [*map(_value, parts)])
    if len(parts) == 1 and " to " in parts[0]:
        operand, _, new = parts[0].rpartition(" to ")
        old, value = split_operand(operand)
        cast = _cast(name, old, split_operand(new)[0])
        return Recipe(cast, [value]) if cast else None
    if len(parts) != 2 or name in ("phi", "load", "alloca") or parts[0].startswith("<"):
        return None
    predicate, _, first = parts[0].partition(" ") if name == "icmp" else ("", "", parts[0])
    kind, value = split_operand(first)
    compute = partial(compared if predicate else computed, predicate or name, bits=bits_of(kind))
    return Recipe(compute, [value, parts[1]])


def _value(operand: str) -> str:
    return split_operand(operand)[1]


def _cast(name: str, old: str, new: str) -> Callable[[Expr], Expr] | None:
    if name == "addrspacecast":
        return partial(convert, space=space_of(new) or Space.GENERIC)
    if name in ("zext", "sext", "trunc") and (old, name) != ("i1", "sext"):
        return partial(resized, old=bits_of(old), new=bits_of(new), signed=name == "sext")
    same = name in ("ptrtoint", "inttoptr") or (name == "bitcast" and old.startswith("ptr"))
    return (lambda value: value) if same else None


def _call(text: str) -> Recipe | None:
    if register := _SPECIAL.search(text):
        return Recipe(partial(special, register[1]), [])
    callee = _CALLEE.search(text)
    arguments = split_list(text[callee.end() : closing(text, callee.end() - 1)]) if callee else []
    if not (callee and len(arguments) >= 2):
        return None
    a, b, *_ = map(_value, arguments)
    return (
        Recipe(partial(computed, callee[1], bits=int(callee[2])), [a, b])
        if callee[1]
        else Recipe(shuffled, [b])
    )
