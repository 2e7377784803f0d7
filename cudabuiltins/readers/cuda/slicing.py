"""Marks the statements that a function's operations and its result depend on.

Most of a kernel is arithmetic on the copied data, and analysis passes over it.
"""

from collections import defaultdict
from collections.abc import Callable

from cudabuiltins.readers.cuda.libclang import K
from cudabuiltins.readers.cuda.tree import JUMPS, Node, Tree

_STEERING = JUMPS | {K.LABEL, K.CASE, K.DEFAULT, K.WHILE, K.DO}
#: The statements that are evaluated as a whole.
_SIMPLE = (K.ASM, K.RETURN)


def mark_needed(syntax: Tree, matters: Callable[[Node], bool]) -> None:
    """`matters` is asked about each call, asm statement and name of a builtin or of overloads."""
    setters: dict[int, list[Node]] = defaultdict(list)
    for write in syntax.writes(syntax.root, syntax.root):
        setters[write.variable].append(write.name)
    pending = []
    for node in syntax.actions:
        if node.kind == K.VAR:
            setters[node.cursor.decl].append(node)
        elif node.kind in _STEERING or (len(node.kids) < 4 if node.kind == K.FOR else matters(node)):
            pending.append(node)
    while pending:
        node = pending.pop()
        if node.needed:
            continue
        if not _holds_statements(node):
            while node.parent and not _holds_statements(node.parent):
                node = node.parent
            for part in syntax.nodes[node.first : node.last + 1]:
                part.needed = True
                if part.kind == K.DECL_REF:
                    pending += setters.pop(part.target.decl, ())
        elif node.kind != K.COMPOUND and node.parent:
            pending += node.operands
        node.needed = True
        pending += filter(None, [node.parent])


def _holds_statements(node: Node) -> bool:
    return node.parent is None or (200 <= node.kind < 300 and node.kind not in _SIMPLE)
