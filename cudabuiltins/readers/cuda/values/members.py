"""Follows the integer and pointer members of local objects, from their initialisers and constructors.

A member is known only if nothing changes it unseen. It is then kept as the result of a `load` of its address,
so that a method's reads resolve as soon as its `this` is filled in.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cudabuiltins.model.expr import Expr, Rewriter, binary, const, load, select
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node
from cudabuiltins.readers.cuda.values.objects import Objects

_MOST_MEMBERS = 64


class Member(NamedTuple):
    offset: int
    #: Its own declaration, and those of the members that hold it.
    fields: frozenset[int]
    value: Expr

    def within(self, field: lc.Cursor, offset: int) -> "Member":
        return Member(self.offset + offset, self.fields | {field.decl}, self.value)


def merged(exits: list[tuple[Expr, list[Member]]]) -> list[Member]:
    """The members that every `return` of a function gives, from the condition and the members of each."""
    members = exits[-1][1] if exits else []
    for condition, own in reversed(exits[:-1]):
        values = {each.offset: each.value for each in own}
        members = [
            each._replace(value=select(condition, values[each.offset], each.value, merged=True))
            for each in members
            if each.offset in values
        ]
    return members


class Members:
    """What one function knows of its objects."""

    def __init__(self) -> None:
        self._objects: dict[Expr, dict[int, Member]] = {}
        #: For each parameter that is an unchanged copy, the address of its original.
        self._originals: dict[Expr, Expr] = {}

    def store(self, address: Expr, members: list[Member], unseen: frozenset[int]) -> None:
        """Note the members of the object at an address, apart from those that may change unseen."""
        base, start = _split(address)
        known = self._objects.setdefault(base, {})
        for member in members:
            if unseen.isdisjoint(member.fields):
                known[start + member.offset] = member._replace(offset=start + member.offset)

    def copy_of(self, parameter: Expr, original: Expr) -> None:
        self._originals[parameter] = original

    def of(self, address: Expr, size: int) -> list[Member]:
        base, start = _split(address)
        inside = (each for each in self._objects.get(base, {}).values() if 0 <= each.offset - start < size)
        return [each._replace(offset=each.offset - start) for each in inside]

    def read(self, address: Expr) -> Expr:
        base, offset = _split(address)
        if base in self._originals:
            return load(binary("add", self._originals[base], const(offset)))
        member = self._objects.get(base, {}).get(offset)
        return member.value if member else load(address)

    def resolving(self, substitute: Callable[[Expr], Expr]) -> Callable[[Expr], Expr]:
        """A substitution into a callee's summary, which also resolves its reads of these objects."""
        if not (self._objects or self._originals):
            return substitute

        def resolved(expr: Expr) -> Expr:
            expr = substitute(expr)
            reads = {atom: self.read(atom.args[0]) for atom in expr.atoms if atom.op == "load"}
            known = {atom: value for atom, value in reads.items() if value != atom}
            return Rewriter(known)(expr) if known else expr

        return resolved


def _split(address: Expr) -> tuple[Expr, int]:
    if address.op == "add" and address.args[1].op == "const":
        return address.args[0], address.args[1].data
    return address, 0


def followed_fields(objects: Objects, record: lc.Type) -> Iterator[tuple[lc.Cursor, int | None]]:
    """Each of a class's own members in order, with its offset if it can be followed."""
    fields = lc.fields(record)
    if lc.declaration(record).kind == K.UNION or len(fields) > _MOST_MEMBERS:
        return
    for field in fields:
        is_plain = not (lc.is_bit_field(field) or lc.is_mutable(field) or objects.types.of(field).reference)
        yield field, objects.field_offset(field, record).constant if is_plain and lc.spelling(field) else None


def is_trivial_copy(call: Node) -> bool:
    """Whether a call is that of a copy or move constructor which the compiler wrote."""
    if call.kind != K.CALL or (constructor := call.target).kind != K.CONSTRUCTOR or len(call.operands) != 1:
        return False
    is_copy = lc.is_copy_constructor(constructor) or lc.is_move_constructor(constructor)
    return bool(is_copy and lc.is_defaulted(constructor))
