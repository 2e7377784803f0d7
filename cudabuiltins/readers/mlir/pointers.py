"""The addresses of the `llvm` dialect: its globals, and the elements of its arrays and structs."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import Expr, Storage, binary, convert, unknown
from cudabuiltins.readers.common.integers import as_index
from cudabuiltins.readers.common.lists import closing, split_list
from cudabuiltins.readers.llvm.addresses import moved
from cudabuiltins.readers.llvm.types import Layouts
from cudabuiltins.readers.mlir.document import Document, Op
from cudabuiltins.readers.mlir.tokens import VALUE
from cudabuiltins.readers.mlir.types import llvm_type, pointer_space, scalar_bits

_INDEX = re.compile(rf"{VALUE}|-?\d{{1,18}}")
_LAYOUTS = Layouts("")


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
        layout = _LAYOUTS.of(llvm_type(self._document.expanded(kind, declared.start())))
        size = layout and layout.size
        span = self._document.source.span(*declared.span(1))
        storage = Storage(declared[1], space, size or None, int(stated[1]) if stated else None, span)
        return convert(Expr("object", data=storage), space)


def cast_address(addrspacecast: Op, pointer: Expr) -> Expr:
    result_type = addrspacecast.text[addrspacecast.text.rfind("!llvm.ptr") :].rstrip(") ")
    return convert(pointer, pointer_space(result_type) or Space.GENERIC)


def element_address(text: str, base: Expr, value_of: Callable[[str], Expr]) -> Expr:
    """The result of a `getelementptr`, given the text after its name with any aliases filled in."""
    operands, _, types = text.partition(":")
    listed = re.search(r"\[(.*?)\]", operands)
    indices = split_list(listed[1]) if listed else []
    if not indices or not all(map(_INDEX.fullmatch, indices)):
        return binary("add", base, unknown())
    element, widths = _signature(types)
    remaining = iter(widths)
    numbers = [as_index(value_of(each), next(remaining, 64) if each[0] == "%" else 64) for each in indices]
    return moved(_LAYOUTS, element, base, numbers)


@lru_cache(maxsize=1024)
def _signature(types: str) -> tuple[str, list[int]]:
    """The type that a `getelementptr` steps through, and the width of each index that is no literal."""
    opened = types.find("(")
    operands = split_list(types[opened + 1 : closing(types, opened)]) if opened >= 0 else []
    results = split_list(types.rpartition("->")[2]) or [""]
    return llvm_type(results[-1]), [scalar_bits(each) or 64 for each in operands[1:]]
