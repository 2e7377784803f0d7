"""The functions of an MLIR file: their names, their attributes, and the ops that call or launch them."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from cudabuiltins.readers.common.call_graph import Call
from cudabuiltins.readers.common.launch_bounds import LaunchBounds
from cudabuiltins.readers.common.lists import closing
from cudabuiltins.readers.common.scanning import matches
from cudabuiltins.readers.mlir.document import Document, Op, Region
from cudabuiltins.readers.mlir.tokens import USE, VALUE

_KERNEL = re.compile(r"gpu\.launch|kernel\b(?<![@\w%\"]kernel)")
_SYMBOL = re.compile(r'@([\w$.]+)|sym_name = "([\w.]+)"')
_CALL = r'call(?<![\w%@$-]call)(?:_indirect)?(?=[\s"])'
_LAUNCH = r'gpu\.launch_func"?'
_TRAILING_ATTRIBUTES = re.compile(r"\}\s*\)\s*(?=\{)")
_BLOCK_SIZES = re.compile(r'(maxntid|reqntid|known_block_size)"?\s*=\s*(?:array<i32:([^>]*)>|\[([^\]]*)\])')
_THREADS = re.compile(r"threads\s*(?:\([^()]*\)\s*)?in\s*\(([^()]*)\)")
_SIZE = re.compile(rf"({VALUE})\s*(?:,|\Z)")
#: An op that reads a thread's index, and states a bound for that.
_INDEX_BOUNDS = (
    r"thread_id\b[^\n%]*?\b([xyz])\b[^\n%]*?upper_bound\W+(\d{1,3})\b",
    r"sreg\.tid\.([xyz])[^\n%]*?<i32, 0, (\d{1,3})>",
)


class Launch(NamedTuple):
    """The op that launches a kernel."""

    offset: int
    #: The names of the values that give a block's sizes.
    sizes: list[str]


class Functions:
    """A function is known by the region that is its body."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._text = document.text

    def around(self, offset: int) -> Region | None:
        region = self._document.region_at(offset)
        while region and not self._document.header(region).function:
            region = region.outer
        return region

    def _attributes(self, function: Region) -> str:
        """The text before a body, and in the generic syntax the attributes after it."""
        text = self._document.header(function).text
        if after := _TRAILING_ATTRIBUTES.match(self._text, function.end):
            text += self._text[after.end() : closing(self._text, after.end())]
        return text

    def name(self, function: Region) -> str | None:
        symbol = _SYMBOL.search(self._attributes(function))
        return symbol[1] or symbol[2] if symbol else None

    def is_kernel(self, function: Region) -> bool:
        return _KERNEL.search(self._attributes(function)) is not None

    def is_launch(self, function: Region) -> bool:
        """Whether it is the body of a `gpu.launch`, which sees the values around it."""
        return "gpu.launch" in self._document.header(function).text

    def stated_bounds(self, function: Region) -> LaunchBounds:
        sizes = {}
        attributes = self._attributes(function)
        if "ntid" not in attributes and "known_block_size" not in attributes:
            return LaunchBounds()
        for name, in_array, in_list in _BLOCK_SIZES.findall(attributes):
            sizes[name] = tuple(map(int, re.findall(r"\b\d{1,9}\b", in_array or in_list)))
        return LaunchBounds(
            sizes.get("maxntid", ()), sizes.get("reqntid") or sizes.get("known_block_size", ())
        )

    def index_bounds(self, function: Region) -> list[tuple[str, int]]:
        """Each axis on which an op bounds the thread's index, with that bound."""
        return sorted(self._index_bounds.get(function, ()))

    @cached_property
    def _index_bounds(self) -> dict[Region | None, set[tuple[str, int]]]:
        bounds: dict[Region | None, set[tuple[str, int]]] = {}
        if "upper_bound" in self._text or "range" in self._text:
            for each in matches(self._text, *_INDEX_BOUNDS):
                bounds.setdefault(self.around(each.start()), set()).add((each[1], int(each[2])))
        return bounds

    def launches(self, kernel: Region) -> list[Launch]:
        if self.is_launch(kernel):
            start, text, _ = self._document.header(kernel)
            return [Launch(start, _block_sizes(text.partition("gpu.launch")[2]))]
        return self._launches.get(kernel, [])

    @cached_property
    def _launches(self) -> dict[Region | None, list[Launch]]:
        launches: dict[Region | None, list[Launch]] = {}
        for each in matches(self._text, _LAUNCH):
            op = self._document.op_at(each.start(), each[0])
            kernel = self._named(_symbols(op), op.start)
            launches.setdefault(kernel, []).append(Launch(op.start, _block_sizes(op.text)))
        return launches

    def calls(self) -> Iterator[tuple[Call[Region], str | None]]:
        """Each call, with the name that it calls unless that is through a pointer."""
        for each in matches(self._text, _CALL):
            symbols = _symbols(self._document.op_at(each.start(), each[0]))
            if caller := self.around(each.start()):
                callee = self._named(symbols[:1], each.start())
                yield Call(caller, callee, each.start()), symbols[0] if symbols else None

    def _named(self, path: list[str], offset: int) -> Region | None:
        """The function that a symbol names. Of several, the nearest in the right module."""
        if not path:
            return None
        caller = self.around(offset)

        def distance(function: Region) -> tuple[bool, int]:
            module = function.outer
            is_beside = module is (caller and caller.outer)
            fits = bool(module and self.name(module) == path[-2]) if len(path) > 1 else is_beside
            return not fits, abs(function.start - offset)

        return min(self._by_name.get(path[-1], ()), key=distance, default=None)

    @cached_property
    def _by_name(self) -> dict[str | None, list[Region]]:
        # The braces of an attribute have their function's header too, and the body comes last.
        headers = ((self._document.header(region), region) for region in self._document.regions)
        bodies = {header.start: region for header, region in headers if header.function}
        by_name: dict[str | None, list[Region]] = {}
        for body in bodies.values():
            by_name.setdefault(self.name(body), []).append(body)
        return by_name


def _symbols(op: Op) -> list[str]:
    return re.findall(r"@([\w$.]+)", op.text)


def _block_sizes(text: str) -> list[str]:
    """The operands of a launch that give the size of a block, in its own syntax or in the generic one."""
    if threads := _THREADS.search(text):
        return _SIZE.findall(threads[1].strip())
    dependencies = re.search(r"operand_?[sS]egment_?[sS]izes = array<i32: (\d{1,9})", text)
    first = int(dependencies[1]) + 3 if dependencies else 3
    return USE.findall(text)[first : first + 3]
