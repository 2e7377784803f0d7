"""Works out the members that an object starts with."""

from abc import abstractmethod

from cudabuiltins.model.expr import Expr, const, unknown
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node
from cudabuiltins.readers.cuda.clang.typeinfo import TypeInfo
from cudabuiltins.readers.cuda.clang.walking import select
from cudabuiltins.readers.cuda.values.changes import Changes
from cudabuiltins.readers.cuda.values.expressions import Expressions, fitted
from cudabuiltins.readers.cuda.values.inheritance import Base
from cudabuiltins.readers.cuda.values.members import Member, followed_fields, is_trivial_copy

_AROUND_A_CONSTRUCTION = (K.UNEXPOSED, K.PAREN, K.FUNCTIONAL_CAST)


def _is_designated(item: Node) -> bool:
    """Whether an item of a list is written as `.pitch = 33`."""
    return bool(item.kids) and item.kids[0].kind == K.MEMBER_NAME


def _unwrapped(node: Node) -> Node:
    while node.kind in _AROUND_A_CONSTRUCTION and len(node.operands) == 1:
        node = node.operands[0]
    return node


class Construction(Expressions):
    @abstractmethod
    def constructed(self, call: Node) -> list[Member]:
        """Call a constructor that has a body or a function that returns an object, and give its members."""

    @abstractmethod
    def destroy(self, construction: Node) -> None:
        """Call the destructor of the object that a constructor's call makes."""

    def unchanged_object(self, node: Node) -> Expr:
        if not self._is_temporary(node):
            return self.reference(node)[0]
        address = unknown()
        self.members.store(address, self.members_from(node, self.type(node)), frozenset())
        return address

    def _is_temporary(self, node: Node) -> bool:
        """Whether an expression makes a new object of its own type."""
        info, start = self.type(node), _unwrapped(node)
        if info.pointer or info.record is None or start.kind not in (K.CALL, K.INIT_LIST):
            return False
        if start.kind == K.CALL and self.objects.returns_reference(start.target):
            return False
        return self._is_of(start, info.record)

    def _is_of(self, node: Node, record: lc.Type) -> bool:
        return bool(lc.unqualified(self.type(node).raw).key == record.key)

    def build(self, address: Expr, info: TypeInfo, start: Node, changes: Changes) -> None:
        """Visit the initialiser of the object at an address."""
        self.members.store(address, self.members_from(start, info), changes.unseen)

    def assign_member(self, assignment: Node, changes: Changes) -> None:
        """Visit an assignment such as `layout.pitch = 33`."""
        member, source = assignment.kids
        if not self.type(member).tracked:
            self.effects(assignment)
            return
        fields = frozenset(part.target.decl for part in member.walk() if part.kind == K.MEMBER_REF)
        value = self.value(source)
        if not (lc.is_bit_field(member.target) or lc.parent(member.target).kind == K.UNION):
            self.members.store(self.reference(member)[0], [Member(0, fields, value)], changes.unseen)

    def members_from(self, start: Node, info: TypeInfo) -> list[Member]:
        """Visit an initialiser. That of a number or a pointer gives it as the sole member."""
        if info.tracked:
            value, given = fitted(self.value(start), info), self.type(start).record
            is_upcast = info.record and given and info.record.key != given.key  # A list shows no such cast.
            return [] if is_upcast else [Member(0, frozenset(), value)]
        record = None if info.pointer else info.record
        start = _unwrapped(start)
        if record and start.kind == K.INIT_LIST:
            return self._listed(start.operands, record)
        if record and is_trivial_copy(start):
            self.destroy(start)
            return self.members.of(self.unchanged_object(start.operands[0]), info.size or 0)
        if record and start.kind == K.CALL and start.target.kind == K.CONSTRUCTOR:
            if not lc.is_defaulted(start.target):
                return self.constructed(start)
            self.destroy(start)
            return self.defaults(record)
        if record and self._is_temporary(start) and self._is_of(start, record):
            return self.constructed(start)
        self.effects(start)
        return []

    def members_of_base(self, base: Base, start: Node) -> list[Member]:
        members = self.members_from(start, self.types.describe(base.record))
        if base.offset is None or not members:
            return []
        # The padding of a base that was copied may have held a member of another class.
        own = self.objects.inheritance.fields(base.record)
        return [each._replace(offset=each.offset + base.offset) for each in members if each.fields & own]

    def members_of_field(self, field: lc.Cursor, offset: int | None, start: Node) -> list[Member]:
        if offset is None:
            self.effects(start)
            return []
        return [each.within(field, offset) for each in self.members_from(start, self.types.of(field))]

    def defaults(self, record: lc.Type, given: frozenset[int] = frozenset()) -> list[Member]:
        """The members whose declarations give them a constant, other than those that are given a value."""
        members = []
        for field, offset in followed_fields(self.objects, record):
            info = self.types.of(field)
            if offset is None or field.decl in given or not info.integer:
                continue
            start = next((each for each in reversed(select(field)) if 100 <= each.kind < 200), None)
            if start and isinstance(number := lc.evaluate(start), int):
                members.append(Member(offset, frozenset([field.decl]), fitted(const(number), info)))
        return members

    def _listed(self, items: list[Node], record: lc.Type) -> list[Member]:
        """The members of an aggregate. Where braces are left out, the rest of the list is not followed."""
        fields = list(followed_fields(self.objects, record))
        bases = list(self.objects.inheritance.direct_bases(record))
        members: list[Member] = []
        given = set()
        for at, item in enumerate(items):
            if (
                bases
                and not _is_designated(item)
                and (item.kind == K.INIT_LIST or self._is_of(item, bases[0].record))
            ):
                members += self.members_of_base(bases.pop(0), item)
                continue
            if _is_designated(item):
                bases = []
                named = item.kids[0].target.decl
                fields = [each for each in fields if len(item.kids) == 2]
                del fields[
                    : next((at for at, each in enumerate(fields) if each[0].decl == named), len(fields))
                ]
                item = item.kids[-1]
            if bases or not (fields and self._fills(item, fields[0][0])):
                for rest in items[at:]:
                    self.effects(rest)
                return members
            field, offset = fields.pop(0)
            given.add(field.decl)
            members += self.members_of_field(field, offset, item)
        return members + self.defaults(record, frozenset(given))

    def _fills(self, item: Node, field: lc.Cursor) -> bool:
        """Whether an item of a list is for a whole member, and not for the first part of it."""
        wanted, given = self.types.of(field), self.type(item)
        if item.kind == K.INIT_LIST or not (wanted.array or (wanted.record and not wanted.pointer)):
            return not given.dependent
        return bool(lc.unqualified(wanted.raw).key == lc.unqualified(given.raw).key)
