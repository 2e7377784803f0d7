"""Marks the statements that a function's operations and its result depend on.

Most of a kernel is arithmetic on the copied data, and analysis passes over it.
"""

from collections import defaultdict
from collections.abc import Callable

from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import JUMPS, NAMES, Tree

_STEERING = JUMPS | {K.LABEL, K.CASE, K.DEFAULT, K.WHILE, K.DO}
#: All statements but those that are evaluated as a whole.
_HOLD_STATEMENTS = frozenset(chr(kind) for kind in range(200, 300) if kind not in (K.ASM, K.RETURN))


def mark_needed(syntax: Tree, matters: Callable[[lc.Cursor], bool]) -> None:
    """`matters` is asked about each call, asm statement and name of a builtin or of overloads."""
    kinds, parents, needed = syntax.kinds, syntax.parents, syntax.needed
    setters: dict[int, list[int]] = defaultdict(list)
    for write in syntax.writes(syntax.root, syntax.root):
        setters[write.variable].append(write.name)
    pending = []
    for node in syntax.actions:
        kind = ord(kinds[node])
        if kind == K.VAR:
            setters[syntax.cursor(node).decl].append(node)
        elif kind in _STEERING or (
            len([*syntax.below(node)]) < 4 if kind == K.FOR else matters(syntax.cursor(node))
        ):
            pending.append(node)
    while pending:
        node = pending.pop()
        if needed[node]:
            continue
        if node and kinds[node] not in _HOLD_STATEMENTS:
            while parents[node] and kinds[parents[node]] not in _HOLD_STATEMENTS:
                node = parents[node]
            end = syntax.lasts[node] + 1
            needed[node:end] = b"\1" * (end - node)
            for name in syntax.find(NAMES, node):
                pending += setters.pop(lc.referenced(syntax.cursor(name)).decl, ())
        elif node and ord(kinds[node]) != K.COMPOUND:
            pending += (kid for kid in syntax.below(node) if 100 <= ord(kinds[kid]) < 200)
        needed[node] = 1
        pending.append(parents[node])
