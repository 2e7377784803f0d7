"""Where a memref lies: the buffer that it is a view of, and how far into that it starts."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import Expr, Storage, binary, const, unknown
from cudabuiltins.model.linear import linear
from cudabuiltins.model.source import Span
from cudabuiltins.readers.common.lists import closing, split_list
from cudabuiltins.readers.mlir.document import Document, Op
from cudabuiltins.readers.mlir.tokens import USE, VALUE
from cudabuiltins.readers.mlir.types import MemRef, memref

#: The alignment of a buffer that states none. Only its indices and its pitch are then held against it.
_ASSUMED_ALIGNMENT = 1024
#: The ops whose result starts where their operand does.
_SAME_START = {"cast", "expand_shape", "collapse_shape", "memory_space_cast", "assume_alignment", "transpose"}
_VIEWS = frozenset(f"memref.{name}" for name in (*_SAME_START, "view", "subview", "reinterpret_cast"))
_ALIGNMENT = re.compile(r"alignment = (\d{1,9})")
_OFFSET = re.compile(rf"{VALUE}|-?\d{{1,18}}")
_DYNAMIC = str(-(2**63))
_LONGEST_CHAIN = 32


class Start(NamedTuple):
    """A memref's first element."""

    storage: Storage
    pointer: Expr  # the generic address that its descriptor holds
    offset: Expr  # in bytes from there

    @property
    def address(self) -> Expr:
        return binary("add", self.pointer, self.offset)


def in_bytes(count: int | None, buffer: MemRef) -> Expr:
    """The bytes in a count of elements, which may be dynamic."""
    return binary("mul", unknown() if count is None else const(count), const(buffer.step))


def in_elements(size: Expr, buffer: MemRef) -> Expr:
    """The reverse, for a sum whose terms are each a whole number of elements."""
    terms, offset = linear(size)
    count = const(offset // buffer.step)
    for term, factor in terms.items():
        count = binary("add", count, binary("mul", term, const(factor // buffer.step)))
    return count


def first_memref(text: str) -> MemRef | None:
    start = text.find("memref<")
    return memref(text[start : closing(text, start + len("memref")) + 1]) if start >= 0 else None


class Buffers:
    def __init__(self, document: Document, value_of: Callable[[str, int], Expr]) -> None:
        self._document = document
        self._value_of = value_of
        self._starts: dict[re.Match[str], Start] = {}

    def start(self, name: str, buffer: MemRef, use: int, span: Span, depth: int = 0) -> Start:
        """Where the memref of this name and type starts. `span` stands for one that no op defines."""
        definition = self._document.definition(name, use)
        if definition is None:
            return _whole(Storage(name, _space(buffer), buffer.size, _ASSUMED_ALIGNMENT, span), buffer)
        if definition not in self._starts:
            op = self._document.op_of(definition)
            viewed = self._viewed(op, buffer, depth) if depth < _LONGEST_CHAIN else None
            self._starts[definition] = viewed or _whole(self._storage(name, op, buffer), buffer)
        return self._starts[definition]

    def _storage(self, name: str, op: Op, buffer: MemRef) -> Storage:
        is_local = op.name == "memref.alloca" and buffer.space is Space.GENERIC
        text = op.text
        if op.name == "memref.get_global" and (symbol := re.search(r"@[\w$.]+", text)):
            text = self._globals.get(symbol[0], "")
        stated = _ALIGNMENT.search(text)
        align = int(stated[1]) if stated else _ASSUMED_ALIGNMENT
        span = self._document.source.token(op.start, len(op.name))
        return Storage(name, Space.LOCAL if is_local else _space(buffer), buffer.size, align, span)

    @cached_property
    def _globals(self) -> dict[str, str]:
        """The rest of the line that declares each global. A name that two modules declare tells nothing."""
        declared: dict[str, str] = {}
        for name, rest in re.findall(r"memref\.global[^@\n]*(@[\w$.]+)(.*)", self._document.text):
            declared[name] = rest if declared.get(name, rest) == rest else ""
        return declared

    def _viewed(self, op: Op, buffer: MemRef, depth: int) -> Start | None:
        """The start of an op's result, if that is a view of a memref."""
        if op.name not in _VIEWS:
            return None
        names, source = USE.findall(op.text), first_memref(self._document.expanded(op.text, op.start))
        if not (names and source and source.bits) or source.space is not buffer.space:
            return None
        span = self._document.source.token(op.start, len(op.name))
        start = self.start(names[0], source, op.start, span, depth + 1)
        if op.name == "memref.view":
            shift = self._value_of(names[1], op.start) if len(names) > 1 else unknown()
            return Start(start.storage, binary("add", start.address, shift), const(0))
        if buffer.offset is not None and source.offset is not None:
            return start._replace(offset=in_bytes(buffer.offset, buffer))
        return start._replace(offset=self._offset(op, source, start.offset))

    def _offset(self, op: Op, source: MemRef, offset: Expr) -> Expr:
        """The offset of a view, given that of its source."""
        strides = source.strides
        if op.name == "memref.reinterpret_cast":
            offset, strides = const(0), (1,)
        elif op.name != "memref.subview":
            return offset
        indices = _stated_offsets(op)
        if len(indices) != len(strides) or not all(map(_OFFSET.fullmatch, indices)):
            return in_bytes(None, source)
        for index, stride in zip(indices, strides, strict=True):
            step = binary("mul", self._value_of(index, op.start), in_bytes(stride, source))
            offset = binary("add", offset, step)
        return offset


def _stated_offsets(op: Op) -> list[str]:
    """The offsets of a `subview` or a `reinterpret_cast`, as names and literals."""
    if not op.generic:
        listed = re.search(r"\[(.*?)\]", op.text, re.DOTALL)
        return split_list(listed[1]) if listed else []
    static = re.search(r"static_offsets = array<i64:(.*?)>", op.text)
    dynamic = iter(USE.findall(op.text)[1:])
    return [
        next(dynamic, "") if each == _DYNAMIC else each for each in split_list(static[1] if static else "")
    ]


def _space(buffer: MemRef) -> Space:
    return Space.GLOBAL if buffer.space is Space.GENERIC else buffer.space or Space.CONSTANT


def _whole(storage: Storage, buffer: MemRef) -> Start:
    return Start(storage, Expr("object", (), storage), in_bytes(buffer.offset, buffer))
