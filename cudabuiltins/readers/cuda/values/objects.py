"""Where declared variables live, how large they are and how they are aligned."""

import re

from cudabuiltins.isa.operations import NUMBERED_SPACES, Space
from cudabuiltins.model.expr import Expr, Storage, const, unknown
from cudabuiltins.model.source import Span
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.typeinfo import TypeInfo, Types
from cudabuiltins.readers.cuda.clang.walking import all_but, plan, select
from cudabuiltins.readers.cuda.values.changes import ChangeFinder
from cudabuiltins.readers.cuda.values.inheritance import Inheritance
from cudabuiltins.readers.cuda.values.routine import is_in_template, scopes

_ATTRIBUTE_SPACES = {
    K.SHARED_ATTR: Space.SHARED,
    K.CONSTANT_ATTR: Space.CONSTANT,
    K.DEVICE_ATTR: Space.GLOBAL,
}
_ALIGNMENT = re.compile(r"\b(?:aligned|alignas|_Alignas)\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")
_NAMES_AND_RECOVERIES = plan(keep=(K.DECL_REF, K.UNEXPOSED), descend=all_but(()))
#: These return one of their reference arguments, and analysis treats them as returning its value.
BY_VALUE = frozenset({"min", "max", "clamp", "move", "forward"})

#: A line that declares one variable of a fixed size, and nothing else.
_PLAIN_SHARED = re.compile(
    r"\s*(?:static )?(?P<specifiers>__shared__(?P<align> __align__\(\d+\))?)"
    r"(?P<type>(?: +[\w:]+)+) +(?P<name>\w+)(?:\[[^]]+\])*;"
)
_FIXED_TYPE = re.compile(r"(?: +(?:unsigned|char|short|int|long|float|double|half|u?int\d+_t))+")


class Objects:
    """A cache for one translation unit."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.types = Types()
        self.inheritance = Inheritance(self.types)
        self.changes = ChangeFinder(self.inheritance)
        self._addresses: dict[int, Expr] = {}
        self._offsets: dict[tuple[int, int], Expr] = {}
        self._system_names: dict[int, str] = {}
        self._broken: dict[int, bool] = {}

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

    def did_not_compile(self, declaration: lc.Cursor) -> bool:
        """Whether an error, there or in what it uses, cost a variable or an enumerator its type or value.

        Clang takes some such constants for 0.
        """
        if not self.files.own_errors:
            return False
        if declaration.decl not in self._broken:
            self._broken[declaration.decl] = False  # A constant that is defined by itself sees this.
            self._broken[declaration.decl] = self._has_error(declaration)
        return self._broken[declaration.decl]

    def _has_error(self, declaration: lc.Cursor) -> bool:
        file, start, _ = self.files.range(declaration)
        if declaration.kind not in (K.VAR, K.ENUM_CONSTANT) or file not in self.files.own:
            return False
        if lc.is_invalid(declaration):
            return True
        if declaration.kind == K.VAR and not self.types.of(declaration).const:
            return False
        if self.files.errors_in_statement(file, start):
            return True
        parts = select(declaration, _NAMES_AND_RECOVERIES)
        if any(self.did_not_compile(lc.referenced(part)) for part in parts if part.kind == K.DECL_REF):
            return True
        return any(self.types.of(part).dependent for part in parts) and not is_in_template(declaration)

    def returns_reference(self, callee: lc.Cursor) -> bool:
        if not lc.is_declaration(callee) or self.system_name(callee) in BY_VALUE:
            return False
        return self.types.describe(lc.result_type(callee)).reference

    def _storage(self, variable: lc.Cursor) -> Storage | None:
        info = self.types.of(variable)
        if variable.kind not in (K.VAR, K.PARAM) or info.reference or lc.is_invalid(variable):
            return None
        attributes = {_attribute(child) for child in select(variable)}
        space = _space(variable, info, attributes)
        if space is None:
            return None
        align = _alignment(variable, info, K.ALIGNED_ATTR in attributes)
        span = self.files.name_span(variable)
        name = lc.spelling(variable)
        specifiers = self._specifiers(variable, span, attributes) if space is Space.SHARED else None
        is_parameter = _is_kernel_parameter(variable)
        return Storage(name, space, info.size, align, span, info.element, is_parameter, specifiers)

    def _specifiers(self, variable: lc.Cursor, name: Span, attributes: set[int]) -> tuple[Span, str] | None:
        """Where a greater alignment can be written, if the declaration is a plain one."""
        line = self.files.source(self.files.range(variable).file).line(name.line)
        plain = _PLAIN_SHARED.match(line)
        if plain is None or plain.start("name") + 1 != name.column:
            return None
        # Another instantiation's type may have a greater alignment yet, which `__align__` would lower.
        if _has_template(variable) and not _FIXED_TYPE.fullmatch(plain["type"]):
            return None
        if bool(plain["align"]) != (K.ALIGNED_ATTR in attributes):
            return None
        text = plain["specifiers"]
        return Span(name.file, name.line, plain.start("specifiers") + 1, len(text)), text


def _has_template(variable: lc.Cursor) -> bool:
    """Whether a variable is declared in a template, as written or instantiated."""
    is_instantiated = any(lc.is_declaration(lc.template_of(scope)) for scope in scopes(variable))
    return is_instantiated or is_in_template(variable)


def _is_kernel_parameter(variable: lc.Cursor) -> bool:
    return variable.kind == K.PARAM and any(
        each.kind == K.GLOBAL_ATTR for each in select(lc.parent(variable))
    )


def _space(variable: lc.Cursor, info: TypeInfo, attributes: set[int]) -> Space | None:
    """Where a variable lives. A static one with no attribute has no one place."""
    for attribute, space in _ATTRIBUTE_SPACES.items():
        if attribute in attributes:
            return space
    qualified = NUMBERED_SPACES.get(lc.address_space(info.raw))
    if qualified and qualified is not Space.GENERIC:
        return qualified
    return None if lc.has_static_storage(variable) == 1 else Space.LOCAL


def _attribute(child: lc.Cursor) -> int:
    is_loosely_shared = child.kind == K.ANNOTATE_ATTR and lc.spelling(child) == "shared"
    return K.SHARED_ATTR if is_loosely_shared else int(child.kind)


def _alignment(variable: lc.Cursor, info: TypeInfo, declared: bool) -> int | None:
    """libclang does not tell a variable's alignment, so it is read from the printed declaration."""
    natural = lc.align_of(lc.type_of(variable)) if info.size or info.stride else 0
    if natural <= 0:
        return None
    if not declared:
        return natural
    values = [printed_constant(text) for text in _ALIGNMENT.findall(lc.printed(variable))]
    return max(natural, *filter(None, values)) if values and all(values) else None


def printed_constant(text: str) -> int | None:
    """The value of an attribute's argument as Clang prints it, if it names no constant."""
    if text.isdecimal():
        return int(text)
    from cudabuiltins.readers.common.snippet import constant_of  # pycparser is slow to import

    return constant_of(text)
