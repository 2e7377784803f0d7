"""A function's syntax tree, copied out of libclang in one walk, and which variables it changes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator
from ctypes import sizeof
from operator import attrgetter
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.typeinfo import TypeInfo, takes_only_values
from cudabuiltins.readers.cuda.clang.walking import MAX_DEPTH, Entry, TooDeep, callee_of, subtree


def any_of(*kinds: int) -> re.Pattern[str]:
    """A pattern of some kinds of node, for `Tree.find`."""
    return re.compile(f"[{re.escape(''.join(map(chr, kinds)))}]")


_SHIFT_RIGHT, ASSIGN, COMMA = 9, 22, 33
POST_INCREMENT, POST_DECREMENT, INCREMENT, DECREMENT, ADDRESS_OF, DEREFERENCE, PLUS, MINUS, INVERT, NOT = (
    range(1, 11)
)
JUMPS = frozenset({K.RETURN, K.BREAK, K.CONTINUE, K.GOTO})
NAMES, _LAMBDAS, _PAREN = any_of(K.DECL_REF), any_of(K.LAMBDA), chr(K.PAREN)
_ACTIVE = any_of(
    *JUMPS, K.CALL, K.ASM, K.VAR, K.LABEL, K.CASE, K.DEFAULT, K.OVERLOADED_REF, K.WHILE, K.FOR, K.DO
)
_ENTRY, _PLACE = sizeof(Entry), attrgetter("name")


class Node:
    """A node of a Tree. It is made on first use, as most of a function is never looked at."""

    __slots__ = ("_kids", "_tree", "cursor", "first", "kind", "last", "type")

    def __init__(self, tree: "Tree", index: int) -> None:
        self._tree = tree
        self._kids: list[Node] | None = None
        self.cursor = cursor = tree.cursor(index)
        self.kind: int = cursor.kind
        self.first, self.last = index, tree.lasts[index]  # The subtree's place in the order of the walk.
        self.type: TypeInfo | None = None  # It is looked up on first use.

    @property
    def parent(self) -> "Node | None":
        return self._tree.nodes[self._tree.parents[self.first]] if self.first else None

    @property
    def kids(self) -> list["Node"]:
        if self._kids is None:
            nodes = self._tree.nodes
            self._kids = [nodes[index] for index in self._tree.below(self.first)]
        return self._kids

    @property
    def active(self) -> bool:
        """Whether the subtree does anything but compute a value."""
        return self._tree.acts.find(1, self.first, self.last + 1) >= 0

    @property
    def target(self) -> lc.Cursor:
        """The declaration that a name refers to, or the function that a call names."""
        return callee_of(self.cursor) if self.kind == K.CALL else lc.referenced(self.cursor)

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
        return map(self._tree.nodes.__getitem__, range(self.first, self.last + 1))


class _Nodes(dict[int, Node]):
    def __init__(self, tree: "Tree") -> None:
        self.tree = tree

    def __missing__(self, index: int) -> Node:
        node = self[index] = Node(self.tree, index)
        return node


class Write(NamedTuple):
    variable: int
    #: The indices of the variable's name, and of what assigns to it.
    name: int
    assignment: int


class Tree:
    def __init__(self, cursor: lc.Cursor, operations: Container[int] = ()) -> None:
        """`operations` identifies the names of builtins, which are actions even where they are not called."""
        try:
            self._entries = subtree(cursor)
        except TooDeep:
            limit = f"the limit of {MAX_DEPTH} terms or levels"
            raise Error(f"an expression or a statement in `{lc.spelling(cursor)}` is past {limit}") from None
        #: Each node's kind as a character, so that a search finds all of a kind.
        self.kinds = self._column(0).tobytes().decode("utf-32")
        self.parents = self._column(Entry.parent.offset).tolist()
        self.lasts = self._column(Entry.last.offset).tolist()
        self.nodes = _Nodes(self)
        self.root = self.nodes[0]
        #: Variables whose changes cannot all be seen: their address is taken, or a lambda assigns them.
        self.escaped: set[int] = set()
        #: The names through which each of those may change.
        self.escapes: dict[int, list[int]] = {}
        self._writes: list[Write] = []
        names = self.find(NAMES)
        self._classify(names)
        #: Declarations, calls, loops, jumps, asm statements and names of builtins.
        self.actions = self.find(_ACTIVE)
        if operations:
            self.actions += (index for index in names if self.cursor(index).stmt in operations)
        #: A 1 for each action and each name that is assigned to.
        self.acts = bytearray(len(self.kinds))
        for index in (*self.actions, *(write.name for write in self._writes)):
            self.acts[index] = 1
        #: A 1 for each node that an operation or the result depends on.
        self.needed = bytearray(len(self.kinds))
        self.reassigned = {write.variable for write in self._writes}

    def _column(self, offset: int) -> "memoryview[int]":
        return memoryview(self._entries).cast("I")[offset // 4 :: _ENTRY // 4]

    def cursor(self, index: int) -> lc.Cursor:
        return lc.Cursor.from_buffer_copy(self._entries, index * _ENTRY)

    def find(self, kinds: re.Pattern[str], first: int = 0) -> list[int]:
        """The nodes of some kinds, in the subtree that starts at `first`."""
        return [each.start() for each in kinds.finditer(self.kinds, first, self.lasts[first] + 1)]

    def below(self, index: int) -> Iterator[int]:
        lasts, kid = self.lasts, index + 1
        while kid <= lasts[index]:
            yield kid
            kid = lasts[kid] + 1

    def _classify(self, names: list[int]) -> None:
        """Find the variables that are assigned to, and those that may change unseen."""
        lambdas = self.find(_LAMBDAS)
        for name in names:
            use, user = self.use_of(name)
            if self.only_reads(user, use):
                continue
            variable = lc.referenced(self.cursor(name))
            if variable.kind not in (K.VAR, K.PARAM):
                continue
            if not _assigns(self.cursor(user), first=use == user + 1):
                self.escaped.add(variable.decl)
                self.escapes.setdefault(variable.decl, []).append(name)
                continue
            self._writes.append(Write(variable.decl, name, user))
            in_lambda = any(0 < each < user <= self.lasts[each] for each in lambdas)
            if in_lambda or self._passes_variable_on(user):
                self.escaped.add(variable.decl)

    def use_of(self, node: int) -> tuple[int, int]:
        """An expression with its parentheses, and the node that uses it."""
        user = self.parents[node]
        while self.kinds[user] == _PAREN:
            node, user = user, self.parents[user]
        return node, user

    def only_reads(self, user: int, use: int) -> bool:
        kind = ord(self.kinds[user])
        if kind == K.UNEXPOSED:  # With one operand, this is an implicit conversion.
            return use == user + 1 and self.lasts[use] == self.lasts[user]
        # Beside an operand of an unknown type, a name has no conversion that would show a read.
        if kind in (K.BINARY, K.COMPOUND_ASSIGN):
            operator = lc.binary_operator(self.cursor(user))
            if kind == K.COMPOUND_ASSIGN or operator == ASSIGN:
                return use != user + 1
            return operator not in (COMMA, _SHIFT_RIGHT)  # A stream reads into its right operand.
        if kind == K.INIT_LIST:  # libclang shows its items as written, with no conversions.
            return takes_only_values(lc.type_of(self.cursor(user)))
        return kind in (K.SIZEOF, K.LAMBDA, K.SUBSCRIPT)

    def _passes_variable_on(self, assignment: int) -> bool:
        """Whether an assignment's result, which in C++ is the variable, may be changed or bound in turn."""
        cursor = self.cursor(assignment)
        if cursor.kind == K.ASM or (cursor.kind == K.UNARY and lc.unary_operator(cursor) <= POST_DECREMENT):
            return False
        use, user = self.use_of(assignment)
        kind = ord(self.kinds[user])
        if kind == K.CONDITIONAL or (kind == K.BINARY and lc.binary_operator(self.cursor(user)) == COMMA):
            return self._passes_variable_on(user)
        is_statement = 200 <= kind < 300 and kind != K.ASM
        return not (is_statement or self.only_reads(user, use))

    def discard(self) -> None:
        """Break the tree's cycles, so that its memory is free at once."""
        self.nodes.clear()
        vars(self).clear()

    def writes(self, first: Node, last: Node) -> list[Write]:
        """The assignments from the start of one node to the end of another."""
        start = bisect_left(self._writes, first.first, key=_PLACE)
        return self._writes[start : bisect_right(self._writes, last.last, key=_PLACE)]

    def jumps(self, node: Node) -> set[int]:
        """The kinds of jump inside a node."""
        return {kind for kind in JUMPS if self.kinds.find(chr(kind), node.first, node.last + 1) >= 0}


def _assigns(user: lc.Cursor, first: bool) -> bool:
    """Whether a node assigns to a name that is one of its operands, the first if `first` is true."""
    if user.kind == K.UNARY:
        return POST_INCREMENT <= lc.unary_operator(user) <= DECREMENT
    if user.kind == K.BINARY:
        return first and lc.binary_operator(user) == ASSIGN
    return bool(user.kind == K.ASM or (user.kind == K.COMPOUND_ASSIGN and first))
