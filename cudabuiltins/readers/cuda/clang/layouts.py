"""The layouts of libclang's types."""

from collections.abc import Iterator

from cudabuiltins.model.layouts import Layout
from cudabuiltins.model.site import Category
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.typeinfo import TypeInfo, Types

#: The classes that hold one number.
_NUMBERS = {"__half": "f16", "__nv_bfloat16": "bf16", "cutlass::half_t": "f16", "cutlass::bfloat16_t": "bf16"}


def parameter_layouts(function: lc.Cursor, types: Types) -> tuple[Layout, ...]:
    parameters = (lc.argument(function, at) for at in range(lc.argument_count(function)))
    return tuple(_as_passed(layout_of(lc.spelling(each), types.of(each), types)) for each in parameters)


def _as_passed(layout: Layout) -> Layout:
    return layout._replace(size=8, kind="pointer") if layout.kind == "array" else layout


def layout_of(name: str, info: TypeInfo, types: Types, offset: int = 0) -> Layout:
    layout = Layout(name, info.written.spelling, offset, info.size or 0, _number_kind(info) or "opaque")
    if layout.kind != "opaque" or info.dependent:
        return layout
    if info.array:
        element = layout_of("", types.describe(lc.element(info.raw)), types)
        return layout._replace(kind="array", members=(element,))
    if info.pointer:
        target = types.describe(lc.pointee(info.raw))
        kind = _number_kind(target)
        members = (Layout("", target.written.spelling, 0, target.size or 0, kind),) if kind else ()
        return layout._replace(size=8, kind="pointer", members=members)
    if info.record and info.size:
        return layout._replace(kind="struct", members=tuple(_members(info.record, types, 0)))
    return layout


def _number_kind(info: TypeInfo) -> str | None:
    written = info.written
    if info.integer:
        return f"{'i' if written.signed else 'u'}{written.bits}"
    if written.category is Category.FLOAT:
        return f"f{written.bits}"
    if written.category is Category.RECORD and info.record:
        return _NUMBERS.get(lc.type_spelling(info.record))
    return None


def _members(record: lc.Type, types: Types, start: int) -> Iterator[Layout]:
    """Those of its bases and of its unnamed parts count as its own. Bit-fields are left out."""
    for base in lc.bases(record):
        offset = lc.offset_of_base(lc.declaration(record), base) // 8
        yield from _members(lc.canonical(lc.type_of(base)), types, start + offset)
    for field in lc.fields(record):
        info, offset = types.of(field), start + lc.offset_of_field(field) // 8
        if info.record and not info.pointer and lc.is_anonymous_record(lc.declaration(info.raw)):
            yield from _members(info.record, types, offset)
        elif not lc.is_bit_field(field):
            yield layout_of(lc.spelling(field), info, types, offset)
