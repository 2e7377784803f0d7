"""A function's syntax tree, copied out of libclang in one walk, and which variables it changes."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from cudabuiltins.model.errors import Error
from cudabuiltins.readers.cuda import libclang as lc
from cudabuiltins.readers.cuda.libclang import K

MAX_DEPTH = 4000
ASSIGN, COMMA = 22, 33
POST_INCREMENT, POST_DECREMENT, INCREMENT, DECREMENT, ADDRESS_OF, DEREFERENCE, PLUS, MINUS, INVERT, NOT = (
    range(1, 11)
)
JUMPS = frozenset({K.RETURN, K.BREAK, K.CONTINUE, K.GOTO})
_ACTIVE = JUMPS | {K.CALL, K.ASM, K.VAR, K.LABEL, K.CASE, K.DEFAULT, K.OVERLOADED_REF, K.WHILE, K.FOR, K.DO}


class Node:
    __slots__ = ("active", "cursor", "first", "identity", "kids", "kind", "last", "parent", "target")

    def __init__(self, cursor: lc.Cursor, parent: "Node | None", index: int) -> None:
        self.cursor = cursor
        self.kind: int = cursor.kind
        self.identity = (self.kind, cursor.stmt if 100 <= self.kind < 300 else cursor.decl)
        self.parent = parent
        self.kids: list[Node] = []
        self.first = self.last = index  # The subtree's place in the order of the walk.
        self.active = False  # Whether the subtree does anything but compute a value.
        self.target = cursor  # For a name, its declaration.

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


class Tree:
    def __init__(self, cursor: lc.Cursor) -> None:
        self.root = Node(cursor, None, 0)
        self.nodes = [self.root]
        #: Variables whose changes cannot all be seen: their address is taken, or a lambda assigns them.
        self.escaped: set[int] = set()
        #: Each assignment to a variable, as (the name, the assigning node), and each jump, in order.
        self._writes: list[tuple[Node, Node]] = []
        self._jumps: list[Node] = []
        self._copy()
        for node in self.nodes:
            if node.kind == K.DECL_REF:
                self._classify(node)
            elif node.kind in _ACTIVE:
                node.activate()
                if node.kind in JUMPS:
                    self._jumps.append(node)
        self.reassigned = {name.target.decl for name, _ in self._writes}

    def _copy(self) -> None:
        nodes, open_nodes = self.nodes, [self.root]

        def add(cursor: lc.Cursor, parent: lc.Cursor, _data: None) -> int:
            kind = parent.kind
            identity = (kind, parent.stmt if 100 <= kind < 300 else parent.decl)
            depth = len(open_nodes) - 1
            while depth and open_nodes[depth].identity != identity:
                depth -= 1
            if (
                open_nodes[depth].identity != identity
            ):  # What a lambda captures has a parent that is not visited.
                depth = max((at for at, each in enumerate(open_nodes) if each.kind == K.LAMBDA), default=0)
            while len(open_nodes) > depth + 1:
                open_nodes.pop().last = len(nodes) - 1
            node = Node(cursor, open_nodes[-1], len(nodes))
            open_nodes[-1].kids.append(node)
            nodes.append(node)
            open_nodes.append(node)
            return lc.DESCEND if len(open_nodes) <= MAX_DEPTH else lc.STOP

        if lc.visit(self.root.cursor, lc.Visitor(add), None):
            name = lc.spelling(self.root.cursor)
            raise Error(
                f"an expression or a statement in `{name}` is past the limit of {MAX_DEPTH} terms or levels"
            )
        for node in open_nodes:
            node.last = len(nodes) - 1

    def _classify(self, name: Node) -> None:
        name.target = lc.referenced(name.cursor)
        if name.target.kind == K.FUNCTION:
            name.activate()
        if name.target.kind not in (K.VAR, K.PARAM):
            return
        use, user = name, name.parent
        while user and user.kind == K.PAREN:
            use, user = user, user.parent
        if (
            user is None
            or user.kind in (K.SIZEOF, K.LAMBDA)
            or (user.kind == K.UNEXPOSED and len(user.kids) == 1)
        ):
            return
        if not _assigns(user, use):
            self.escaped.add(name.target.decl)
            return
        self._writes.append((name, user))
        name.activate()
        if any(node.kind == K.LAMBDA and node is not self.root for node in user.ancestors()):
            self.escaped.add(name.target.decl)

    def writes(self, first: Node, last: Node) -> list[tuple[Node, Node]]:
        """The assignments from the start of one node to the end of another."""
        start = bisect_left(self._writes, first.first, key=lambda write: write[0].first)
        return self._writes[start : bisect_right(self._writes, last.last, key=lambda write: write[0].first)]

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
