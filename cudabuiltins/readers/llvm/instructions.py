"""Says how an LLVM instruction's value follows from its operands."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import Expr, convert, shuffled, special
from cudabuiltins.readers.common.integers import (
    ARITHMETIC,
    as_index,
    chosen,
    compared,
    computed,
    held,
    narrow_address,
    resized,
)
from cudabuiltins.readers.common.lists import closing, split_list
from cudabuiltins.readers.common.spaces import SPACE_TESTS, isspacep
from cudabuiltins.readers.llvm.addresses import moved
from cudabuiltins.readers.llvm.globals import Globals
from cudabuiltins.readers.llvm.types import NAME, bits_of, space_of, split_operand

_INSTRUCTION = re.compile(
    r"(?:\w*tail )?(\w+)(?: (?:n[su]+w|exact|disjoint|nneg|inbounds|samesign|inrange\(.*?\)))* *(.*)"
)
_SPECIAL = re.compile(r"@llvm\.nvvm\.read\.ptx\.sreg\.(n?(?:tid|ctaid)\.[xyz]|laneid)\(")
_REFLECT = re.compile(rf"@(?:__nvvm_|llvm\.nvvm\.)reflect\([^@]*(@{NAME})")
_INTRINSIC = re.compile(r"@llvm\.([\w.]+)\(")
_EXTREME = re.compile(r"([su]m(?:in|ax))\.i(\d+)")
#: A name where a value may stand.
_NAMES = re.compile(rf"(%{NAME})(?=,|\)| to |\Z)", re.ASCII)
_PLACE = re.compile(r"%\$(\d+)\$")
_SAME = ("ptrtoint", "ptrtoaddr", "bitcast")


class Recipe(NamedTuple):
    compute: Callable[..., Expr | None]
    operands: list[str]
    #: Whether `compute` takes the module, and its first operand as it is written: a type or a global's name.
    takes_type: bool = False


class _Nameless(NamedTuple):
    """A recipe in which `%$3$` stands for the name that is the third piece of the instruction."""

    recipe: Recipe
    #: The index of each operand that holds names, with its piece if it is just a name, and otherwise 0.
    places: list[tuple[int, int]]


def recipe_of(text: str) -> tuple[Recipe, list[str]] | None:
    """The recipe of an instruction or a constant expression, and its operands.

    All that differ only in names share one recipe, whose own operands have no names.
    """
    pieces = _NAMES.split(text)
    found = _nameless(*pieces[::2])
    if found is None:
        return None
    recipe, places = found
    operands = recipe.operands.copy()
    for index, place in places:
        operands[index] = pieces[place] if place else _with_names(operands[index], pieces)
    return recipe, operands


def _with_names(operand: str, pieces: list[str]) -> str:
    return _PLACE.sub(lambda place: pieces[int(place[1])], operand)


@lru_cache(maxsize=1 << 14)
def _nameless(*between: str) -> _Nameless | None:
    text = "".join(f"{piece}%${2 * at + 1}$" for at, piece in enumerate(between[:-1])) + between[-1]
    instruction = _INSTRUCTION.fullmatch(text)
    recipe = _recipe(*instruction.groups()) if instruction else None
    if recipe is None:
        return None
    places = []
    for index, operand in enumerate(recipe.operands):
        if "%" in operand:
            whole = _PLACE.fullmatch(operand)
            places.append((index, int(whole[1]) if whole else 0))
    return _Nameless(recipe, places)


def _recipe(name: str, rest: str) -> Recipe | None:
    if name == "call":
        return _call(rest)
    parts = split_list(rest[1:-1] if rest.startswith("(") else rest)
    match name, parts:
        case "getelementptr", [kind, base, *indices]:
            return _element_address(kind, base, indices)
        case "select", [_, then, _]:
            return Recipe(partial(chosen, bits=bits_of(split_operand(then)[0])), [*map(_value, parts)])
        case "freeze", [operand]:
            return Recipe(partial(held, bits=bits_of(split_operand(operand)[0])), [_value(operand)])
        case "icmp", [first, second]:
            predicate, _, first = first.partition(" ")
            return _binary(partial(compared, predicate), first, second)
        case _, [first, second] if name in ARITHMETIC:
            return _binary(partial(computed, name), first, second)
        case _, [operand] if " to " in operand:
            return _cast(name, operand)
    return None


def _value(operand: str) -> str:
    return split_operand(operand)[1]


def _binary(compute: Callable[..., Expr | None], first: str, second: str) -> Recipe | None:
    kind, value = split_operand(first)
    if kind.startswith("<"):
        return None
    # In a constant expression, the second operand has its type too.
    other = _value(second) if second.startswith(f"{kind} ") else second
    return Recipe(partial(compute, bits=bits_of(kind)), [value, other])


def _cast(name: str, text: str) -> Recipe | None:
    operand, _, target = text.rpartition(" to ")
    old, value = split_operand(operand)
    new, _ = split_operand(target)
    if name == "addrspacecast":
        return Recipe(partial(convert, space=space_of(new) or Space.GENERIC), [value])
    if name in ("zext", "sext", "trunc"):
        return Recipe(partial(resized, old=bits_of(old), new=bits_of(new), signed=name == "sext"), [value])
    if name == "inttoptr":
        return Recipe(narrow_address if old == "i32" else partial(held, bits=64), [value])
    if name in _SAME and old.startswith("ptr"):
        return Recipe(partial(held, bits=bits_of(new)), [value])
    return None


def _call(text: str) -> Recipe | None:
    if register := _SPECIAL.search(text):
        return Recipe(partial(special, register[1]), [])
    if question := _REFLECT.search(text):
        return Recipe(Globals.reflected, [question[1]], takes_type=True)
    callee = _INTRINSIC.search(text)
    if callee is None:
        return None
    arguments = map(_value, split_list(text[callee.end() : closing(text, callee.end() - 1)]))
    match callee[1], list(arguments):
        case "nvvm.shfl.sync.idx.i32", [_, value, *_]:
            return Recipe(shuffled, [value])
        case name, [address] if name in SPACE_TESTS:
            return Recipe(partial(isspacep, space=SPACE_TESTS[name]), [address])
        case name, [value, _] if name.startswith("expect.i"):
            return Recipe(lambda same: same, [value])
        case name, [a, b] if extreme := _EXTREME.fullmatch(name):
            return Recipe(partial(computed, extreme[1], bits=int(extreme[2])), [a, b])
    return None


def _element_address(kind: str, base: str, indices: list[str]) -> Recipe:
    """The recipe of a `getelementptr`. Its type is an operand, since that may hold names too."""
    pointer, address = split_operand(base)
    widths = [bits_of(split_operand(index)[0]) for index in indices]
    is_shared = space_of(pointer) is Space.SHARED

    def compute(module: Globals, element: str, start: Expr, *values: Expr) -> Expr:
        numbers = [as_index(value, bits) for value, bits in zip(values, widths, strict=True)]
        address = moved(module.layouts, element, start, numbers)
        return narrow_address(address) if is_shared and module.narrow_shared else address

    return Recipe(compute, [kind, address, *map(_value, indices)], takes_type=True)
