"""Where declared variables live, how large they are and how they are aligned."""

import re

from cudabuiltins.isa.operations import NUMBERED_SPACES, Space
from cudabuiltins.model.expr import Expr, Storage, const, unknown
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.typeinfo import TypeInfo, Types
from cudabuiltins.readers.cuda.clang.walking import select

_ATTRIBUTE_SPACES = {
    K.SHARED_ATTR: Space.SHARED,
    K.CONSTANT_ATTR: Space.CONSTANT,
    K.DEVICE_ATTR: Space.GLOBAL,
}
_ALIGNMENT = re.compile(r"\b(?:aligned|alignas|_Alignas)\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")
#: These return one of their reference arguments, and analysis treats them as returning its value.
BY_VALUE = frozenset({"min", "max", "clamp", "move", "forward"})


class Objects:
    """A cache for one translation unit."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.types = Types()
        self._addresses: dict[int, Expr] = {}
        self._offsets: dict[tuple[int, int], Expr] = {}
        self._system_names: dict[int, str] = {}

    def address(self, variable: lc.Cursor) -> Expr:
        address = self._addresses.get(variable.decl)
        if address is None:
            storage = self._storage(variable)
            address = self._addresses[variable.decl] = Expr("object", data=storage) if storage else unknown()
        return address

    def field_offset(self, field: lc.Cursor, record: lc.Type | None) -> Expr:
        record = record or lc.type_of(lc.parent(field))
        key = (field.decl, record.key)
        if key not in self._offsets:
            bits = lc.offset_of(record, lc.spelling(field).encode())
            self._offsets[key] = const(bits // 8) if bits >= 0 else unknown()
        return self._offsets[key]

    def system_name(self, declaration: lc.Cursor) -> str:
        """The name of something that the toolkit or the compiler provides, and otherwise nothing."""
        name = self._system_names.get(declaration.decl)
        if name is None:
            name = lc.spelling(declaration)
            file, _ = lc.expansion_position(lc.location(declaration))
            if file in self.files.own and not name.startswith("__"):
                name = ""
            self._system_names[declaration.decl] = name
        return name

    def returns_reference(self, callee: lc.Cursor) -> bool:
        if callee.kind >= 70 or self.system_name(callee) in BY_VALUE:
            return False
        return self.types.describe(lc.result_type(callee)).reference

    def _storage(self, variable: lc.Cursor) -> Storage | None:
        info = self.types.of(variable)
        if variable.kind not in (K.VAR, K.PARAM) or info.reference or lc.is_invalid(variable):
            return None
        attributes = {_attribute(child) for child in select(variable)}
        spaces = [space for attribute, space in _ATTRIBUTE_SPACES.items() if attribute in attributes]
        qualified = NUMBERED_SPACES.get(lc.address_space(info.raw))
        if spaces:
            space = spaces[0]
        elif qualified and qualified is not Space.GENERIC:
            space = qualified
        elif lc.has_static_storage(variable) != 1:
            space = Space.LOCAL
        else:
            return None
        align = _alignment(variable, info, K.ALIGNED_ATTR in attributes)
        return Storage(
            lc.spelling(variable), space, info.size, align, self.files.name_span(variable), info.element
        )


def _attribute(child: lc.Cursor) -> int:
    return (
        K.SHARED_ATTR if child.kind == K.ANNOTATE_ATTR and lc.spelling(child) == "shared" else int(child.kind)
    )


def _alignment(variable: lc.Cursor, info: TypeInfo, declared: bool) -> int | None:
    """libclang does not tell a variable's alignment, so it is read from the printed declaration."""
    natural = lc.align_of(lc.type_of(variable)) if info.size or info.stride else 0
    if natural <= 0:
        return None
    if not declared:
        return natural
    values = [_evaluate(text) for text in _ALIGNMENT.findall(lc.printed(variable))]
    return max(natural, *filter(None, values)) if values and all(values) else None


def _evaluate(text: str) -> int | None:
    if text.isdecimal():
        return int(text)
    from cudabuiltins.readers.common.snippet import constant_of  # pycparser is slow to import

    return constant_of(text)
