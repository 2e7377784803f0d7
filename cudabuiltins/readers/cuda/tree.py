"""A function's syntax tree, copied out of libclang in one walk, and which variables it changes."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator
from operator import attrgetter
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.readers.cuda import libclang as lc
from cudabuiltins.readers.cuda.libclang import K
from cudabuiltins.readers.cuda.typeinfo import TypeInfo

MAX_DEPTH = 4000
ASSIGN, COMMA = 22, 33
POST_INCREMENT, POST_DECREMENT, INCREMENT, DECREMENT, ADDRESS_OF, DEREFERENCE, PLUS, MINUS, INVERT, NOT = (
    range(1, 11)
)
JUMPS = frozenset({K.RETURN, K.BREAK, K.CONTINUE, K.GOTO})
_ACTIVE = JUMPS | {K.CALL, K.ASM, K.VAR, K.LABEL, K.CASE, K.DEFAULT, K.OVERLOADED_REF, K.WHILE, K.FOR, K.DO}
_ONLY_READ = (K.SIZEOF, K.LAMBDA)


class Node:
    __slots__ = ("active", "cursor", "first", "kids", "kind", "last", "needed", "parent", "type")

    def __init__(self, cursor: lc.Cursor, parent: "Node | None", index: int) -> None:
        self.cursor = cursor
        self.kind: int = cursor.kind
        self.parent = parent
        self.kids: list[Node] = []
        self.first = self.last = index  # The subtree's place in the order of the walk.
        self.active = False  # Whether the subtree does anything but compute a value.
        self.needed = False  # Whether an operation or the result depends on that.
        self.type: TypeInfo | None = None  # It is looked up on first use.

    @property
    def target(self) -> lc.Cursor:
        """For a name, its declaration."""
        return lc.referenced(self.cursor)

    @property
    def is_expression(self) -> bool:
        return 100 <= self.kind < 200

    @property
    def operands(self) -> list["Node"]:
        return [kid for kid in self.kids if 100 <= kid.kind < 200]

    def bare(self) -> "Node":
        """The expression inside any parentheses and implicit conversions."""
        node = self
        while node.kind in (K.UNEXPOSED, K.PAREN) and len(node.kids) == 1:
            node = node.kids[0]
        return node

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.kids)

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def activate(self) -> None:
        node: Node | None = self
        while node and not node.active:
            node.active = True
            node = node.parent


class Write(NamedTuple):
    variable: int
    name: Node
    assignment: Node


class Tree:
    def __init__(self, cursor: lc.Cursor, operations: Container[int] = ()) -> None:
        """`operations` identifies the names of builtins, which are actions even where they are not called."""
        self.root = Node(cursor, None, 0)
        self.nodes = [self.root]
        #: Variables whose changes cannot all be seen: their address is taken, or a lambda assigns them.
        self.escaped: set[int] = set()
        self._writes: list[Write] = []
        #: Declarations, calls, loops, jumps, asm statements and names of builtins.
        self.actions: list[Node] = []
        self._copy()
        self._has_lambda = K.LAMBDA in map(attrgetter("kind"), self.nodes)
        for node in self.nodes:
            if node.kind == K.DECL_REF:
                self._classify(node)
                if operations and node.cursor.stmt in operations:
                    self.actions.append(node)
            elif node.kind in _ACTIVE:
                self.actions.append(node)
        for node in self.actions:
            node.activate()
        self._jumps = [node for node in self.actions if node.kind in JUMPS]
        self.reassigned = {write.variable for write in self._writes}

    def _copy(self) -> None:
        nodes, root = self.nodes, self.root.cursor
        #: The nodes from the root to the newest, and what identifies each. This runs for every node.
        path, keys = [self.root], [(root.kind, root.stmt if root.kind == K.LAMBDA else root.decl)]

        def add(cursor: lc.Cursor, parent: lc.Cursor) -> int:
            index = len(nodes)
            kind = parent.kind
            key = (kind, parent.stmt if 100 <= kind < 300 else parent.decl)
            if key != keys[-1]:
                if key not in keys:  # What a lambda captures has a parent that is not visited.
                    key = next(
                        (keys[-at] for at, n in enumerate(path[::-1], 1) if n.kind == K.LAMBDA), keys[0]
                    )
                while key != keys[-1]:
                    keys.pop()
                    path.pop().last = index - 1
            outer = path[-1]
            node = Node(cursor, outer, index)
            outer.kids.append(node)
            nodes.append(node)
            path.append(node)
            kind = node.kind
            keys.append((kind, cursor.stmt if 100 <= kind < 300 else cursor.decl))
            return lc.DESCEND if len(path) <= MAX_DEPTH else lc.STOP

        if lc.visit(self.root.cursor, lc.Visitor(add), None):
            name = lc.spelling(self.root.cursor)
            raise Error(
                f"an expression or a statement in `{name}` is past the limit of {MAX_DEPTH} terms or levels"
            )
        for node in path:
            node.last = len(nodes) - 1

    def _classify(self, name: Node) -> None:
        use, user = name, name.parent
        while user and user.kind == K.PAREN:
            use, user = user, user.parent
        if user is None or (len(user.kids) == 1 if user.kind == K.UNEXPOSED else user.kind in _ONLY_READ):
            return
        variable = name.target
        if variable.kind not in (K.VAR, K.PARAM):
            return
        if not _assigns(user, use):
            self.escaped.add(variable.decl)
            return
        self._writes.append(Write(variable.decl, name, user))
        name.activate()
        if self._has_lambda and any(node.kind == K.LAMBDA and node.parent for node in user.ancestors()):
            self.escaped.add(variable.decl)

    def discard(self) -> None:
        """Break its cycles, so that its memory is free at once."""
        for node in self.nodes:
            node.parent = None
        self.nodes.clear()

    def writes(self, first: Node, last: Node) -> list[Write]:
        """The assignments from the start of one node to the end of another."""
        start = bisect_left(self._writes, first.first, key=lambda write: write.name.first)
        return self._writes[start : bisect_right(self._writes, last.last, key=lambda write: write.name.first)]

    def jumps(self, node: Node) -> set[int]:
        """The kinds of jump inside a node."""
        start = bisect_left(self._jumps, node.first, key=lambda jump: jump.first)
        end = bisect_right(self._jumps, node.last, key=lambda jump: jump.first)
        return {jump.kind for jump in self._jumps[start:end]}


def _assigns(user: Node, use: Node) -> bool:
    if user.kind == K.UNARY:
        return POST_INCREMENT <= lc.unary_operator(user.cursor) <= DECREMENT
    if user.kind == K.BINARY:
        return user.kids[0] is use and lc.binary_operator(user.cursor) == ASSIGN
    return user.kind == K.ASM or (user.kind == K.COMPOUND_ASSIGN and user.kids[0] is use)
