"""C's and C++'s rules for passing an argument to a builtin, which several rules share."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from cudabuiltins.isa.builtins import Builtin, Param, pointer_spelling
from cudabuiltins.isa.operations import Space
from cudabuiltins.model.address import place_of
from cudabuiltins.model.site import Category, Site, Value

_NUMBERS = (Category.INTEGER, Category.BOOL, Category.FLOAT)
_WORDS_OF_64_BITS = ("long", "long long", "unsigned long", "unsigned long long")


class Mismatch(Enum):
    TYPE = auto()
    SPACE = auto()
    QUALIFIER = auto()


class Argument(NamedTuple):
    param: Param
    value: Value
    plain_c: bool

    @property
    def base(self) -> str:
        """The parameter's type, or what it points to, as the compiler spells it."""
        if self.param.base != "int64_t":
            return self.param.base
        return "long long" if self.plain_c else "long"

    @property
    def wanted(self) -> str:
        space = self.param.space
        return self.base if space is None else pointer_spelling(self.base, space, self.param.const)

    @property
    def mismatch(self) -> Mismatch | None:
        given, space = self.value.type, self.param.space
        if given.category is Category.UNKNOWN or self.param.optional:
            return None
        if space is None:
            return None if given.category in _NUMBERS else Mismatch.TYPE
        if given.category is Category.NULLPTR or self.value.null_literal:
            return None
        return self._pointer_mismatch(space) if given.category is Category.POINTER else Mismatch.TYPE

    def _pointer_mismatch(self, space: Space) -> Mismatch | None:
        given = self.value.type
        if given.space is not space and space is not Space.GENERIC:
            return Mismatch.SPACE
        converts = self.base in ("void", given.pointee) or (self.plain_c and given.pointee == "void")
        if not converts:
            return Mismatch.TYPE
        loses_qualifier = given.volatile or (given.const and not self.param.const)
        return Mismatch.QUALIFIER if loses_qualifier else None

    @property
    def cast(self) -> str | None:
        """The pointer with a cast to the parameter's type, where it is certain that nothing else is amiss."""
        given, param = self.value.type, self.param
        if given.category is not Category.POINTER or param.space is None or (given.const and not param.const):
            return None
        if self.base != "void" and given.pointee not in _WORDS_OF_64_BITS:
            return None
        if given.space is not param.space and not self._points_into(param.space):
            return None
        text = self.value.text
        return f"({self.wanted}){text if text.isidentifier() else f'({text})'}"

    def _points_into(self, space: Space) -> bool:
        """Whether a generic pointer is proved to point into some memory."""
        place = place_of(self.value.expr)
        if place is None or (self.value.type.space, place.window) != (Space.GENERIC, Space.GENERIC):
            return False
        return place.space is space

    @property
    def refusal(self) -> str:
        """Clang's words for an argument that C++ does not convert."""
        kind = "an lvalue" if self.value.lvalue else "an rvalue"
        given = self.value.type.spelling
        return f"cannot initialize a parameter of type '{self.wanted}' with {kind} of type '{given}'"

    @property
    def passing(self) -> str:
        """The core of Clang's words for the same in C."""
        return f"passing '{self.value.type.spelling}' to parameter of type '{self.wanted}'"


def builtin_call(site: Site) -> tuple[Builtin, tuple[Value, ...]] | None:
    """The builtin and the arguments, if the site is a call of one."""
    call = site.call
    return (call.builtin, call.arguments) if call and call.builtin and call.called else None


def arguments(site: Site) -> Iterator[Argument]:
    """Each argument with its parameter. With the wrong number of them, only a copy's pointers count."""
    call = site.call
    if call and call.builtin and len(call.arguments) >= call.builtin.required:
        for param, value in zip(call.builtin.params, call.arguments, strict=False):
            if site.operands or (call.builtin.size and not param.optional):
                yield Argument(param, value, call.plain_c)
