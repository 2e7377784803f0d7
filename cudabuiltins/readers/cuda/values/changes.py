"""Tells which members of an object a function may change."""

from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import ASSIGN, NAMES, Node, Tree, any_of
from cudabuiltins.readers.cuda.values.inheritance import Inheritance

_OF_THIS = any_of(K.THIS, K.MEMBER_REF)
#: With any of these, a block's statements need not run once each and in order.
_OUT_OF_ORDER = any_of(K.LABEL, K.LAMBDA)


class Changes(NamedTuple):
    #: The members that may change unseen, by their declarations.
    unseen: frozenset[int]
    #: The assignments to members that stand in the object's own block, and so run once and in order.
    assignments: tuple[Node, ...]


class ChangeFinder:
    """A cache for one translation unit. Its answer is None where any member may change."""

    def __init__(self, inheritance: Inheritance) -> None:
        self._inheritance = inheritance
        self._methods: dict[int, frozenset[int] | None] = {}

    def of_variable(self, tree: Tree, variable: Node, record: lc.Type) -> Changes | None:
        block = variable.parent and variable.parent.parent if variable.kind == K.VAR else None
        uses = tree.escapes.get(variable.cursor.decl, [])
        if self._inheritance.direct_bases(record):
            uses = [*uses, *self._uses_as_a_base(tree, variable)]
        return self._changes(tree, uses, block)

    def _uses_as_a_base(self, tree: Tree, variable: Node) -> Iterator[int]:
        """The tree takes these for reads, as it does a name in any implicit conversion."""
        for name in tree.find(NAMES):
            is_own = lc.referenced(tree.cursor(name)).decl == variable.cursor.decl
            if is_own and self._inheritance.is_writable_upcast(tree.nodes[tree.use_of(name)[1]]):
                yield name

    def of_this(self, tree: Tree) -> Changes | None:
        nodes = (tree.nodes[index] for index in tree.find(_OF_THIS))
        uses = [node.first for node in nodes if node.kind == K.THIS or not node.operands]
        body = tree.root.kids[-1] if tree.root.kids and not tree.jumps(tree.root) else None
        return self._changes(tree, uses, body)

    def _changes(self, tree: Tree, uses: list[int], block: Node | None) -> Changes | None:
        if block and not _runs_in_order(tree, block):
            block = None
        unseen: set[int] = set()
        assignments = []
        for index in uses:
            member, whole = self._outermost_member(tree.nodes[index])
            if member is None:
                return None
            if member.target.kind != K.FIELD:
                changed = self._changed_by_call(member)
                if changed is None:
                    return None
                unseen |= changed
            elif assignment := _assignment_to(member, block):
                assignments.append(assignment)
            elif not tree.only_reads(*reversed(tree.use_of(whole.first))):
                unseen.add(member.target.decl)
        return Changes(frozenset(unseen), tuple(assignments))

    def _outermost_member(self, use: Node) -> tuple[Node | None, Node]:
        """The `a.b.c` that a name or a `this` starts, up to a pointer, and that with any casts to a base.

        There is no member if the object is used as a whole.
        """
        member = use if use.kind == K.MEMBER_REF else None
        node = use
        while (user := node.parent) and self._is_same_object(user, node):
            node = user
            member = user if user.kind == K.MEMBER_REF else member
        return member, node

    def _is_same_object(self, user: Node, node: Node) -> bool:
        if user.kind != K.UNEXPOSED:
            return user.kind in (K.PAREN, K.MEMBER_REF)
        return node.kind == K.THIS or self._inheritance.is_writable_upcast(user)

    def _changed_by_call(self, member: Node) -> frozenset[int] | None:
        """The members that a method may change."""
        method = member.target
        if lc.is_const_method(method) or method.kind == K.VAR:
            return frozenset()
        if lc.is_virtual(method):
            return None
        if method.decl not in self._methods:
            self._methods[method.decl] = None  # A recursive call sees this.
            self._methods[method.decl] = self._changed_in(lc.definition(method))
        return self._methods[method.decl]

    def _changed_in(self, method: lc.Cursor) -> frozenset[int] | None:
        if method.kind not in (K.METHOD, K.CONVERSION) or lc.is_defaulted(method):
            return None
        tree = Tree(method)
        changes = self.of_this(tree)
        changed = changes and changes.unseen.union(
            each.kids[0].bare().target.decl for each in changes.assignments
        )
        tree.discard()
        return changed


def _runs_in_order(tree: Tree, block: Node) -> bool:
    is_switch = block.parent is not None and block.parent.kind == K.SWITCH
    return block.kind == K.COMPOUND and not is_switch and not tree.find(_OUT_OF_ORDER)


def _assignment_to(member: Node, block: Node | None) -> Node | None:
    user = member.parent
    if block is None or user is None or user.kind != K.BINARY or user.parent is not block:
        return None
    return user if lc.binary_operator(user.cursor) == ASSIGN and user.kids[0] is member else None
