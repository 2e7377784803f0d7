"""The block size of a kernel, where a launch states it or `__launch_bounds__` limits it."""

import re
from functools import cached_property

from cudabuiltins.model.source import decode
from cudabuiltins.model.witness import Block
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.walking import select
from cudabuiltins.readers.cuda.values.objects import printed_constant

_INSTANTIATED_BOUND = re.compile(r"__cb_bound<(\d+), (\d+)L?>")
#: Clang's own attribute, which it prints for a kernel that is no template.
_PRINTED_BOUND = re.compile(r"\(\(launch_bounds\(([^,()]+)[,)]")


class LaunchBounds:
    def __init__(self, prelude_functions: list[lc.Cursor]) -> None:
        """The functions are the prelude's, among which are the instantiations of its `__cb_bound`."""
        self._functions = prelude_functions

    def of(self, kernel: lc.Cursor) -> int | None:
        """The most threads that a block of this kernel can have, if it says so.

        The instantiations of one template cannot be told apart here, so each gets the least of their bounds.
        """
        children = select(kernel)
        notes = [lc.spelling(child) for child in children if child.kind == K.ANNOTATE_ATTR]
        if notes:
            return min((bound for note in notes for bound in self._by_annotation.get(note, ())), default=None)
        has_other_attribute = any(child.kind == K.UNEXPOSED_ATTR for child in children)
        printed = _PRINTED_BOUND.search(lc.printed(kernel)) if has_other_attribute else None
        return printed_constant(printed[1]) if printed else None

    @cached_property
    def _by_annotation(self) -> dict[str, list[int]]:
        bounds: dict[str, list[int]] = {}
        for function in self._functions:
            if lc.spelling(function) == "__cb_bound" and (
                bound := _INSTANTIATED_BOUND.search(lc.printed(function))
            ):
                bounds.setdefault(f"bound {bound[1]}", []).append(int(bound[2]))
        return bounds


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
    """The numbers of a `dim3`, or the one that stands for it."""
    if "dim3" not in lc.type_spelling(lc.canonical(lc.type_of(cursor))):
        value = lc.evaluate(cursor)
        return [value] if isinstance(value, int) else None
    if cursor.kind == K.DECL_REF:
        return _sizes_in_variable(cursor, files)
    if not _only_gathers_its_operands(cursor):
        return None
    sizes = []
    for operand in _operands(cursor):
        part = _sizes(operand, files)
        if part is None:
            return None
        sizes += part
    return sizes


def _sizes_in_variable(name: lc.Cursor, files: Files) -> list[int] | None:
    variable = lc.referenced(name)
    start = lc.initializer(variable)
    return _sizes(start, files) if start.kind >= 100 and _unchanged(variable, name, files) else None


def _only_gathers_its_operands(cursor: lc.Cursor) -> bool:
    if cursor.kind == K.CALL:
        return bool(lc.referenced(cursor).kind == K.CONSTRUCTOR)
    return cursor.kind not in (K.CONDITIONAL, K.MEMBER_REF, K.SUBSCRIPT, K.UNARY)


def _unchanged(variable: lc.Cursor, use: lc.Cursor, files: Files) -> bool:
    """Whether nothing between a variable's declaration and its use does more than read its members."""
    (file, _, declared), (same, used, _) = files.range(variable), files.range(use)
    between = decode(files.source(file).data[declared:used])
    other_use = rf"\b{re.escape(lc.spelling(variable))}\b(?!\s*\.\s*[xyz]\s*(?:[-+*/](?![-+=])|[,);]))"
    return variable.kind == K.VAR and file == same and not re.search(other_use, between)
