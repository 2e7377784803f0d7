"""Follows a function's statements once, in order."""

from abc import abstractmethod
from itertools import pairwise

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import Expr, conjunction, truth, unknown
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.site import Category, Enclosure
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang import tree
from cudabuiltins.readers.cuda.clang.files import Range
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node, Tree
from cudabuiltins.readers.cuda.values.changes import Changes
from cudabuiltins.readers.cuda.values.construction import Construction
from cudabuiltins.readers.cuda.values.expressions import THIS
from cudabuiltins.readers.cuda.values.inheritance import Base
from cudabuiltins.readers.cuda.values.loops import LOOPS, Loop, is_condition
from cudabuiltins.readers.cuda.values.members import Member, followed_fields
from cudabuiltins.readers.cuda.values.objects import Objects
from cudabuiltins.readers.cuda.values.switches import Switch


class Statements(Construction):
    def __init__(
        self, syntax: Tree, objects: Objects, instantiation: bool, poisoned_names: dict[str, Range]
    ) -> None:
        """`poisoned_names` has the variables that a statement with an error may change, and that error."""
        super().__init__(syntax, objects, instantiation)
        self._poisoned_names = poisoned_names
        self.returns: list[tuple[Guards, Expr]] = []
        #: For each `return` of an object, its condition and the object's members.
        self.returned_objects: list[tuple[Expr, list[Member]]] = []
        self.returns_reference = False
        #: The calls and asm statements that may end the thread.
        self.stopping_nodes: list[Node] = []
        #: The assignments to members that are followed, each with what else changes in its object.
        self.member_assignments: dict[Node, Changes] = {}

    @abstractmethod
    def assembly(self, node: Node) -> None: ...

    @abstractmethod
    def leave(self, statement: Node) -> None:
        """End the lives of the variables that a statement declares."""

    def execute(self, node: Node) -> None:
        if not self.tree.needed[node.first]:
            return
        if node in self.member_assignments:
            self.assign_member(node, self.member_assignments[node])
        elif not (node.active or (self.member_assignments and node.kind == K.COMPOUND)):
            return
        elif node.is_expression:
            self.effects(node)
        elif node.kind == K.VAR:
            self._variable(node)
        elif 200 <= node.kind < 300:
            self._statement(node)
            self.leave(node)

    def _statement(self, node: Node) -> None:
        if node.kind == K.IF:
            self._if(node)
        elif node.kind in LOOPS:
            Loop(self, node, self.stopping_nodes).follow()
        elif node.kind == K.SWITCH:
            Switch(self, node, self.stopping_nodes).follow()
        elif node.kind == K.ASM:
            self.assembly(node)
        elif node.kind in tree.JUMPS:
            self._jump(node)
        else:
            self._block(node)

    def declare(self, variable: Node, address: Expr, value: Expr, follow_reference: bool = False) -> None:
        info, key = self.type(variable), variable.cursor.decl
        self.declared.add(key)
        if info.reference:
            self.bindings[key] = address
            if not (follow_reference and info.const):
                return
        if not info.tracked:
            return
        if info.const:
            self.flow.values[key] = value
        elif self._poisoned_names and (error := self._poisoned_names.get(lc.spelling(variable.cursor))):
            self.poisoned[key] = error
        elif key not in self.tree.escaped:
            self.flow.values[key] = value

    def _variable(self, node: Node) -> None:
        info = self.type(node)
        # An error in the initialiser counts only once the variable is read.
        broken_before, self.broken = self.broken, None
        address, value = self._initial_value(node)
        if self.broken or (self.objects.files.own_errors and self._did_not_compile(node)):
            self.poisoned[node.cursor.decl] = self.broken or self.place(node)
        self.broken = broken_before
        shared = any(kid.kind == K.ANNOTATE_ATTR for kid in node.kids)
        if info.const or not (shared or lc.has_static_storage(node.cursor) == 1):
            self.declare(node, address, value)

    def _did_not_compile(self, variable: Node) -> bool:
        files = self.objects.files
        file, start, _ = files.range(variable.cursor)
        info = self.type(variable)
        if lc.is_invalid(variable.cursor):
            return True
        return (info.tracked or info.reference) and bool(files.errors_in_statement(file, start))

    def _initial_value(self, variable: Node) -> tuple[Expr, Expr]:
        """The address that a reference is bound to, and the value that a variable starts with."""
        identity = lc.initializer(variable.cursor).stmt
        start = next((kid for kid in reversed(variable.operands) if kid.cursor.stmt == identity), None)
        if start is None:
            return unknown(), unknown()
        if changes := self.followed_object(variable):
            self.member_assignments |= dict.fromkeys(changes.assignments, changes)
            self.build(self.objects.address(variable.cursor), self.type(variable), start, changes)
            return unknown(), unknown()
        if self.type(variable).reference:
            return self.reference(start)
        if self.type(variable).tracked:
            value = self.value(start)
            return unknown(), unknown() if self.type(start).written.category is Category.UNKNOWN else value
        self.effects(start)
        return unknown(), unknown()

    def followed_object(self, variable: Node) -> Changes | None:
        """What changes in a variable, if it is an object whose members are followed."""
        info = self.type(variable)
        if (
            not info.record
            or info.pointer
            or info.reference
            or self.objects.files.errors_in(self.tree.root.cursor)
        ):
            return None
        address = self.objects.address(variable.cursor)
        if address.op != "object" or address.data.space is not Space.LOCAL:
            return None
        return self.objects.changes.of_variable(self.tree, variable, info.record)

    def construct_this(self, changes: Changes) -> list[Member]:
        """Follow a constructor, and give the members that it leaves its object with."""
        kids = self.tree.root.kids
        record = lc.type_of(lc.parent(self.tree.root.cursor))
        offsets = {field.decl: offset for field, offset in followed_fields(self.objects, record)}
        pairs = {start: name.target for name, start in pairwise(kids) if name.kind == K.MEMBER_NAME}
        others = [each for each in kids if each.is_expression and each not in pairs]
        bases = {each: base for each in others if (base := self._base_made_by(each, record))}
        if len(bases) == len(others):  # It delegates to no other constructor.
            given = frozenset(field.decl for field in pairs.values())
            self.members.store(THIS, self.defaults(record, given), changes.unseen)
        self.member_assignments |= dict.fromkeys(changes.assignments, changes)
        for kid in kids:
            if field := pairs.get(kid):
                self.members.store(
                    THIS, self.members_of_field(field, offsets.get(field.decl), kid), changes.unseen
                )
            elif kid in bases:
                self.members.store(THIS, self.members_of_base(bases[kid], kid), changes.unseen)
            else:
                self.execute(kid)
        return self.members.of(THIS, lc.size_of(record)) if offsets or bases else []

    def _base_made_by(self, start: Node, record: lc.Type) -> Base | None:
        bases = self.objects.inheritance.direct_bases(record)
        return next((each for each in bases if self._is_of(start, each.record)), None)

    def _jump(self, node: Node) -> None:
        if node.kind == K.RETURN and node.operands:
            self._return(node.operands[0])
        self.flow.stop()

    def _return(self, result: Node) -> None:
        info = self.type(result)
        if info.record and not (info.pointer or self.returns_reference):
            members = self.members_from(result, info)
            if self.flow.reached:
                self.returned_objects.append((conjunction(self.flow.guards), members))
            return
        address, value = self.reference(result)
        if self.flow.reached:
            self.returns.append((self.flow.guards, address if self.returns_reference else value))

    def _block(self, node: Node) -> None:
        if node.kind in (K.LABEL, K.CASE, K.DEFAULT):  # Control may come from anywhere.
            self.flow.forget(self.tree.reassigned)
            self.flow.live = self.flow.reached = True
            self.flow.guards = (truth(unknown()),)
            text = f"after the label `{lc.spelling(node.cursor) or 'case'}`"
            self.flow.enclosures = (Enclosure(node.first, text=text, condition=self.flow.guards[0]),)
        for kid in filter(self.tree.needed.__getitem__, self.tree.below(node.first)):
            self.execute(self.tree.nodes[kid])

    def _if(self, node: Node) -> None:
        parts = list(node.kids)
        while len(parts) > 3 or (len(parts) == 3 and not is_condition(self, parts[0])):
            self.execute(parts.pop(0))
        test, *arms = parts
        condition = self.value(test) if test.is_expression else unknown()
        self.branch(node, test, condition, lambda: self._each(arms[:1]), lambda: self._each(arms[1:]))

    def _each(self, statements: list[Node]) -> None:
        for statement in statements:
            self.execute(statement)
