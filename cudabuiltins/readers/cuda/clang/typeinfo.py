"""libclang's types, reduced to what analysis asks of them."""

from typing import NamedTuple

from cudabuiltins.isa.operations import NUMBERED_SPACES
from cudabuiltins.model.site import Category, CType
from cudabuiltins.readers.cuda.clang import libclang as lc

_UNEXPOSED, _VOID, _BOOL, _NULLPTR, _OVERLOAD, _DEPENDENT = 1, 2, 3, 24, 25, 26
_POINTER, _RECORD, _ENUM, _AUTO = 101, 105, 106, 118
_UNSIGNED, _SIGNED = range(4, 13), range(13, 21)
_FLOATS = (21, 22, 23, 30, 31, 32, 39)
_REFERENCES = (103, 104)
_FUNCTIONS = (110, 111)
_ARRAYS = (112, 114, 115, 116)
_INTEGERS = (Category.INTEGER, Category.BOOL, Category.SCOPED_ENUM)
_UNSETTLED = (0, _UNEXPOSED, _OVERLOAD, _DEPENDENT, _AUTO, 116)


class TypeInfo(NamedTuple):
    written: CType
    raw: lc.Type  # canonical, and for a reference the type referred to
    size: int | None = None
    stride: int | None = None  # the size of what a pointer or an array's element points to
    array: bool = False
    reference: bool = False
    const: bool = False
    #: Whether it depends on a template's parameter, or else on code that did not compile.
    dependent: bool = False

    @property
    def integer(self) -> bool:
        return self.written.category in _INTEGERS

    @property
    def pointer(self) -> bool:
        return self.written.category is Category.POINTER

    @property
    def tracked(self) -> bool:
        """Whether a variable of this type holds a number that analysis follows."""
        return (self.integer or self.pointer) and not self.array

    @property
    def element(self) -> int:
        """The size of one element of what a pointer or an array holds, or 0."""
        raw = lc.pointee(self.raw) if self.raw.kind == _POINTER else self.raw
        while raw.kind in _ARRAYS:
            raw = lc.element(raw)
        return (self.pointer and raw.kind != _VOID and _size(raw)) or 0

    @property
    def element_alignment(self) -> int | None:
        """The alignment of what a pointer points to, or of an array's elements."""
        if not (self.pointer and self.stride):
            return None
        target = lc.pointee(self.raw) if self.raw.kind == _POINTER else self.raw
        return 1 if target.kind == _VOID else max(lc.align_of(target), 1)

    @property
    def record(self) -> lc.Type | None:
        """The class that the type is, or points to."""
        inner = lc.pointee(self.raw) if self.raw.kind == _POINTER else self.raw
        return lc.unqualified(inner) if inner.kind == _RECORD else None


class Types:
    """A cache for one translation unit."""

    def __init__(self) -> None:
        self._known: dict[int, TypeInfo] = {}

    def of(self, cursor: lc.Cursor) -> TypeInfo:
        written = lc.type_of(cursor)
        return self._known.get(written.key) or self.describe(written)

    def describe(self, written: lc.Type) -> TypeInfo:
        info = self._known.get(written.key)
        if info is None:
            info = self._known[written.key] = _describe(written)
        return info


def takes_only_values(aggregate: lc.Type) -> bool:
    """Whether a type is a class that copies each item of its list, and can bind no reference to one."""
    raw = lc.canonical(aggregate)
    if raw.kind != _RECORD:
        return False
    members = (lc.canonical(lc.type_of(field)) for field in lc.fields(raw))
    return all(map(lc.is_plain_data, members)) and all(
        takes_only_values(lc.type_of(each)) for each in lc.bases(raw)
    )


def _innermost(raw: lc.Type) -> lc.Type:
    while raw.kind not in _UNSETTLED and raw.kind in (_POINTER, *_REFERENCES, *_ARRAYS):
        raw = lc.element(raw) if raw.kind in _ARRAYS else lc.pointee(raw)
    return raw


def _names_broken_alias(written: lc.Type) -> bool:
    """Clang makes an alias of an unknown type mean `int`, whose size would prove false faults."""
    while True:
        declaration = lc.declaration(_innermost(written))
        if declaration.kind not in (lc.K.TYPEDEF, lc.K.TYPE_ALIAS):
            return False
        if lc.is_invalid(declaration):
            return True
        written = lc.aliased_type(declaration)


def _size(raw: lc.Type) -> int | None:
    size = 1 if raw.kind == _VOID else lc.size_of(raw)
    return size if size > 0 else None


def _describe(written: lc.Type) -> TypeInfo:
    raw = lc.canonical(written)
    if raw.kind in _REFERENCES:
        return _describe(lc.pointee(written if written.kind in _REFERENCES else raw))._replace(reference=True)
    spelling = lc.type_spelling(written)
    # Asking the size of a placeholder type crashes libclang, so those leave first.
    dependent = _innermost(raw).kind == _DEPENDENT or _names_broken_alias(written)
    if dependent or _innermost(raw).kind in _UNSETTLED:
        unknown = CType(spelling, Category.UNKNOWN)
        return TypeInfo(unknown, raw, array=raw.kind in _ARRAYS, dependent=dependent)
    if raw.kind in (_POINTER, *_ARRAYS, *_FUNCTIONS):
        return _describe_pointer(raw, spelling)
    size = _size(raw)
    number = lc.canonical(lc.enum_type(lc.declaration(raw))) if raw.kind == _ENUM else raw
    described = CType(spelling, _category(raw), 8 * (size or 0), number.kind in _SIGNED)
    return TypeInfo(described, raw, size, const=bool(lc.is_const(raw)))


def _describe_pointer(raw: lc.Type, spelling: str) -> TypeInfo:
    """A pointer, or an array or a function, which decay to one."""
    array = raw.kind in _ARRAYS
    target = lc.element(raw) if array else lc.pointee(raw) if raw.kind == _POINTER else raw
    qualified = raw if array else target
    pointer = CType(
        spelling,
        Category.POINTER,
        bits=64,
        signed=False,
        pointee=lc.type_spelling(lc.unqualified(target)),
        space=NUMBERED_SPACES.get(lc.address_space(qualified)),
        const=bool(lc.is_const(qualified)),
        volatile=bool(lc.is_volatile(qualified)),
    )
    return TypeInfo(pointer, raw, _size(raw), _size(target), array, const=bool(lc.is_const(raw)))


def _category(raw: lc.Type) -> Category:
    if raw.kind == _ENUM:
        return Category.SCOPED_ENUM if lc.is_scoped_enum(lc.declaration(raw)) else Category.INTEGER
    if raw.kind in _UNSIGNED or raw.kind in _SIGNED:
        return Category.INTEGER
    if raw.kind in _FLOATS:
        return Category.FLOAT
    simple = {_VOID: Category.VOID, _BOOL: Category.BOOL, _NULLPTR: Category.NULLPTR}
    return simple.get(raw.kind, Category.RECORD)
