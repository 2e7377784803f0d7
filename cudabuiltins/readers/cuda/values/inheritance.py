"""Where a class's bases lie in it, and which casts go to one."""

from typing import NamedTuple

from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node
from cudabuiltins.readers.cuda.clang.typeinfo import Types


class Base(NamedTuple):
    record: lc.Type
    offset: int | None  # None for a virtual base, which has no one place


class Inheritance:
    """A cache for one translation unit."""

    def __init__(self, types: Types) -> None:
        self._types = types
        self._direct: dict[int, list[Base]] = {}

    def direct_bases(self, record: lc.Type) -> list[Base]:
        if record.key not in self._direct:
            self._direct[record.key] = [self._base(record, each) for each in lc.bases(record)]
        return self._direct[record.key]

    def _base(self, derived: lc.Type, specifier: lc.Cursor) -> Base:
        info = self._types.of(specifier)
        if info.record is None or lc.is_virtual_base(specifier):
            return Base(info.record or info.raw, None)
        bits = lc.offset_of_base(lc.declaration(derived), specifier)
        return Base(info.record, bits // 8 if bits >= 0 else None)

    def offset(self, derived: lc.Type, base: lc.Type) -> int | None:
        """Where a class lies in itself or in one that derives from it, if that is one fixed place."""
        offsets = self.places(derived, base)
        return offsets[0] if len(offsets) == 1 else None

    def places(self, derived: lc.Type, base: lc.Type) -> list[int | None]:
        """The offset of each part of a class that is of another class."""
        if derived.key == base.key:
            return [0]
        return [
            None if each.offset is None or inner is None else each.offset + inner
            for each in self.direct_bases(derived)
            for inner in self.places(each.record, base)
        ]

    def fields(self, record: lc.Type) -> set[int]:
        """The declarations of a class's members, with those that it inherits."""
        inherited = (self.fields(each.record) for each in self.direct_bases(record))
        return {field.decl for field in lc.fields(record)}.union(*inherited)

    def is_writable_upcast(self, node: Node) -> bool:
        """Whether a node is the implicit cast of an object to a base, through which it may be changed."""
        if node.kind != K.UNEXPOSED or len(node.kids) != 1:
            return False
        outer = self._types.of(node.cursor)
        if outer.pointer or outer.const or outer.record is None:
            return False
        inner = self._types.of(node.kids[0].cursor).record
        return inner is not None and inner.key != outer.record.key
