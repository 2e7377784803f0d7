"""The block size of a kernel launch, where the source states it."""

import re

from cudabuiltins.model.source import decode
from cudabuiltins.model.witness import Block
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.walking import select


def block_of(launch: lc.Cursor, files: Files) -> Block | None:
    parts = _operands(launch)
    configuration = _operands(parts[1]) if len(parts) > 1 and parts[1].kind == K.CALL else []
    sizes = _sizes(configuration[2], files) if len(configuration) > 2 else None
    if not sizes:
        return None
    x, y, z = (*sizes, 1, 1)[:3]
    return (x, y, z) if min(sizes) > 0 and x * y * z <= 1024 else None


def _operands(cursor: lc.Cursor) -> list[lc.Cursor]:
    return [child for child in select(cursor) if 100 <= child.kind < 200]


def _sizes(cursor: lc.Cursor, files: Files) -> list[int] | None:
    if "dim3" not in lc.type_spelling(lc.canonical(lc.type_of(cursor))):
        value = lc.evaluate(cursor)
        return [value] if isinstance(value, int) else None
    if cursor.kind == K.DECL_REF:
        variable = lc.referenced(cursor)
        start = lc.initializer(variable)
        return _sizes(start, files) if start.kind >= 100 and _unchanged(variable, cursor, files) else None
    if cursor.kind == K.CALL and lc.referenced(cursor).kind != K.CONSTRUCTOR:
        return None
    if cursor.kind in (K.CONDITIONAL, K.MEMBER_REF, K.SUBSCRIPT, K.UNARY):
        return None
    parts = [_sizes(part, files) for part in _operands(cursor)]
    return None if None in parts else [size for part in parts for size in part or ()]


def _unchanged(variable: lc.Cursor, use: lc.Cursor, files: Files) -> bool:
    """Whether nothing between a variable's declaration and its use does more than read its members."""
    (file, _, declared), (same, used, _) = files.range(variable), files.range(use)
    between = decode(files.source(file).data[declared:used])
    other_use = rf"\b{re.escape(lc.spelling(variable))}\b(?!\s*\.\s*[xyz]\s*(?:[-+*/](?![-+=])|[,);]))"
    return variable.kind == K.VAR and file == same and not re.search(other_use, between)
