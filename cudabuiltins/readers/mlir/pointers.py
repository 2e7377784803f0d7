"""The addresses of the `llvm` dialect: its globals, and the elements of its arrays."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from math import prod

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import Expr, Storage, binary, const, convert, unknown
from cudabuiltins.readers.common.integers import as_index, held
from cudabuiltins.readers.common.lists import closing, split_list
from cudabuiltins.readers.mlir.document import Document, Op
from cudabuiltins.readers.mlir.tokens import VALUE
from cudabuiltins.readers.mlir.types import pointer_space, scalar_bits

_INDEX = re.compile(rf"{VALUE}|-?\d{{1,18}}")


class Globals:
    def __init__(self, document: Document) -> None:
        self._document = document

    @cached_property
    def _declared(self) -> dict[str, re.Match[str]]:
        declared: dict[str, re.Match[str]] = {}
        for each in re.finditer(r"llvm\.mlir\.global[^@\n]*(@[\w$.]+)\((.*)", self._document.text):
            declared.setdefault(each[1], each)
        return declared

    def address(self, addressof: Op) -> Expr | None:
        symbol = re.search(r"@[\w$.]+", addressof.text)
        declared = self._declared.get(symbol[0]) if symbol else None
        space = pointer_space(addressof.text.rpartition(":")[2].rpartition("->")[2].strip())
        if declared is None or space in (None, Space.GENERIC):
            return None
        assert space
        stated = re.search(r"alignment = (\d{1,9})", declared[2])
        kind = declared[2].rpartition(":")[2].partition("{")[0]  # An initializer may follow.
        size = _sizes(kind)[0]
        span = self._document.source.span(*declared.span(1))
        storage = Storage(declared[1], space, size or None, int(stated[1]) if stated else None, span)
        return convert(Expr("object", data=storage), space)


def cast_address(addrspacecast: Op, pointer: Expr) -> Expr:
    result_type = addrspacecast.text[addrspacecast.text.rfind("!llvm.ptr") :].rstrip(") ")
    return convert(pointer, pointer_space(result_type) or Space.GENERIC)


def element_address(getelementptr: Op, base: Expr, value_of: Callable[[str], Expr]) -> Expr:
    operands, _, types = getelementptr.text.partition(":")
    listed = re.search(r"\[(.*?)\]", operands)
    indices = split_list(listed[1]) if listed else []
    sizes, widths = _signature(types)
    if not 0 < len(indices) <= len(sizes) or 0 in sizes or not all(map(_INDEX.fullmatch, indices)):
        return binary("add", base, unknown())
    remaining = iter(widths)
    for index, size in zip(indices, sizes, strict=False):
        bits = next(remaining, 64) if index[0] == "%" else 64
        step = binary("mul", as_index(value_of(index), bits), const(size))
        base = held(binary("add", base, held(step, 64)), 64)
    return base


@lru_cache(maxsize=1024)
def _signature(types: str) -> tuple[list[int], list[int]]:
    """The sizes that a `getelementptr` steps by, and the width of each index that is no literal."""
    opened = types.find("(")
    operands = split_list(types[opened + 1 : closing(types, opened)]) if opened >= 0 else []
    results = split_list(types.rpartition("->")[2]) or [""]
    return _sizes(results[-1]), [scalar_bits(each) or 64 for each in operands[1:]]


def _sizes(text: str) -> list[int]:
    """The size of a scalar or of nested arrays of one, and of each level within. 0 for any other type."""
    match = re.fullmatch(r"\s*((?:(?:!llvm\.)?array<\d{1,12} x )*)(\w+)>*\s*", text)
    if match is None:
        return [0]
    lengths = [int(length) for length in re.findall(r"\d+", match[1])]
    element = scalar_bits(match[2]) // 8
    return [prod(lengths[level:]) * element for level in range(len(lengths) + 1)]
