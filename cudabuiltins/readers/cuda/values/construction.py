"""Works out the members that an object starts with."""

from abc import abstractmethod

from cudabuiltins.model.expr import Expr, const
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node
from cudabuiltins.readers.cuda.clang.typeinfo import TypeInfo
from cudabuiltins.readers.cuda.clang.walking import select
from cudabuiltins.readers.cuda.values.changes import Changes
from cudabuiltins.readers.cuda.values.expressions import Expressions, fitted
from cudabuiltins.readers.cuda.values.members import Member, followed_fields, is_trivial_copy

_AROUND_A_CONSTRUCTION = (K.UNEXPOSED, K.PAREN, K.FUNCTIONAL_CAST)


class Construction(Expressions):
    @abstractmethod
    def constructed(self, call: Node) -> list[Member]:
        """Call a constructor that has a body, and give the members that it sets."""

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
            return [Member(0, frozenset(), fitted(self.value(start), info))]
        record = None if info.pointer else info.record
        while start.kind in _AROUND_A_CONSTRUCTION and len(start.operands) == 1:
            start = start.operands[0]
        if record and start.kind == K.INIT_LIST:
            return self._listed(start.operands, record)
        if record and is_trivial_copy(start):
            return self.members.of(self.reference(start.operands[0])[0], info.size or 0)
        if record and start.kind == K.CALL and start.target.kind == K.CONSTRUCTOR:
            return self.defaults(record) if lc.is_defaulted(start.target) else self.constructed(start)
        self.effects(start)
        return []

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
        members: list[Member] = []
        given = set()
        for at, item in enumerate(items):
            if item.kids and item.kids[0].kind == K.MEMBER_NAME:  # It is written `.pitch = 33`.
                named = item.kids[0].target.decl
                fields = [each for each in fields if len(item.kids) == 2]
                del fields[
                    : next((at for at, each in enumerate(fields) if each[0].decl == named), len(fields))
                ]
                item = item.kids[-1]
            if not (fields and self._fills(item, fields[0][0])):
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
