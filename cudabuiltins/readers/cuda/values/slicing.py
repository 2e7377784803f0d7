"""Marks the statements that a function's operations and its result depend on.

Most of a kernel is arithmetic on the copied data, and analysis passes over it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import ASSIGN, JUMPS, NAMES, Tree, any_of
from cudabuiltins.readers.cuda.values.routine import RECORDS

_STEERING = JUMPS | {K.LABEL, K.CASE, K.DEFAULT, K.WHILE, K.DO}
#: All statements but those that are evaluated as a whole.
_HOLD_STATEMENTS = frozenset(chr(kind) for kind in range(200, 300) if kind not in (K.ASM, K.RETURN))
_ON_THE_WAY = any_of(K.MEMBER_REF, K.UNEXPOSED, K.PAREN).pattern
#: The left side of an operator, where it is a variable's member, with any casts to a base.
_MEMBER_ON_THE_LEFT = re.compile(f"{chr(K.BINARY)}{chr(K.MEMBER_REF)}{_ON_THE_WAY}*{chr(K.DECL_REF)}")


def mark_needed(syntax: Tree, matters: Callable[[lc.Cursor], bool], roots: Iterable[int] = ()) -> None:
    """Fill in `syntax.needed`. `matters` is asked about each call, asm statement and name of a builtin."""
    setters = _setters(syntax)
    pending = [node for node in syntax.actions if _is_root(syntax, node, matters)]
    pending += roots
    while pending:
        node = pending.pop()
        if syntax.needed[node]:
            continue
        if node and syntax.kinds[node] not in _HOLD_STATEMENTS:
            node = _mark_whole_statement(syntax, node)
            for name in syntax.find(NAMES, node):
                pending += setters.pop(lc.referenced(syntax.cursor(name)).decl, ())
        elif node and ord(syntax.kinds[node]) != K.COMPOUND:  # A branch or a loop needs its condition.
            pending += (kid for kid in syntax.below(node) if 100 <= ord(syntax.kinds[kid]) < 200)
        syntax.needed[node] = 1
        pending.append(syntax.parents[node])


def _setters(syntax: Tree) -> dict[int, list[int]]:
    """For each variable, the nodes that declare it or assign to it."""
    setters: dict[int, list[int]] = defaultdict(list)
    for write in syntax.writes(syntax.root, syntax.root):
        setters[write.variable].append(write.name)
    for match in _MEMBER_ON_THE_LEFT.finditer(syntax.kinds):
        name = syntax.cursor(match.end() - 1)
        if lc.binary_operator(syntax.cursor(match.start())) == ASSIGN and _is_object(name):
            setters[lc.referenced(name).decl].append(match.end() - 1)
    for node in syntax.actions:
        if ord(syntax.kinds[node]) == K.VAR:
            setters[syntax.cursor(node).decl].append(node)
    return setters


def _is_object(name: lc.Cursor) -> bool:
    return lc.declaration(lc.canonical(lc.type_of(name))).kind in RECORDS


def _is_root(syntax: Tree, node: int, matters: Callable[[lc.Cursor], bool]) -> bool:
    """Whether a node is needed for its own sake."""
    kind = ord(syntax.kinds[node])
    if kind == K.FOR:  # One that lacks a part may never end.
        return len([*syntax.below(node)]) < 4
    return kind != K.VAR and (kind in _STEERING or matters(syntax.cursor(node)))


def _mark_whole_statement(syntax: Tree, node: int) -> int:
    """Mark the simple statement that a node is part of, and return that."""
    while syntax.parents[node] and syntax.kinds[syntax.parents[node]] not in _HOLD_STATEMENTS:
        node = syntax.parents[node]
    end = syntax.lasts[node] + 1
    syntax.needed[node:end] = b"\1" * (end - node)
    return node
