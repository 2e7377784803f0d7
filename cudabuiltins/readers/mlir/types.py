"""The MLIR types that asynchronous ops take."""

import re
from functools import lru_cache
from math import prod
from typing import NamedTuple

from cudabuiltins.isa.operations import NUMBERED_SPACES, Space
from cudabuiltins.model.expr import Expr, unknown
from cudabuiltins.model.linear import linear
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.mlir.affine import applied

_NAMED_SPACES = {"workgroup": Space.SHARED, "shared": Space.SHARED, "global": Space.GLOBAL}
_NAMED_SPACES |= {"private": Space.LOCAL, "shared_cluster": Space.CLUSTER}
_LLVM_NAMES = {"()": "void", "f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
_MOST_SYMBOLS = 8
Number = int | None  # None for `?`


class _Layout(NamedTuple):
    strides: tuple[Number, ...]
    offset: Number


class MemRef(NamedTuple):
    text: str
    shape: tuple[Number, ...]
    element: str
    strides: tuple[Number, ...]
    offset: Number
    space: Space | None  # None for a space that NVPTX does not have
    bits: int  # of an element
    size: int | None  # in bytes, if it is static and has no gaps

    @property
    def step(self) -> int:
        """The bytes from one element to the next. MLIR steps a whole byte, however narrow they are."""
        return self.bits // 8 or 1


def scalar_bits(text: str) -> int:
    """The width of an integer or a float, and 0 for any other type."""
    match = re.fullmatch(r"(?:[su]?i|b?f|tf)(\d{1,4})(?:E\w+)?", text)
    return int(match[1]) if match else 0


def _number(text: str) -> Number:
    return int(text) if re.fullmatch(r"-?\d{1,19}", text.strip()) else None


def space_named(text: str) -> Space | None:
    if number := re.match(r"\d{1,9}", text):
        return NUMBERED_SPACES.get(int(number[0]))
    name = re.search(r"<\s*(\w+)\s*>", text)
    return _NAMED_SPACES.get(name[1]) if name else None


@lru_cache(maxsize=1024)
def memref(text: str) -> MemRef | None:
    match = re.fullmatch(r"memref\s*<\s*((?:(?:\d{1,18}|\?)\s*x\s*)*)(.+)>", text.strip(), re.DOTALL)
    if match is None:
        return None
    shape = tuple(map(_number, re.findall(r"\d+|\?", match[1])))
    element, *rest = split_list(match[2]) or [""]
    layout = rest.pop(0) if rest and rest[0].startswith(("strided", "affine_map")) else ""
    strides, offset = _layout(layout, shape)
    if len(strides) != len(shape):
        return None
    space = space_named(rest[0]) if rest else Space.GENERIC
    bits = scalar_bits(element)
    size = None if layout else _size(shape, bits)
    return MemRef(text, shape, element, strides, offset, space, bits, size)


def _product(lengths: tuple[Number, ...]) -> Number:
    known = [length for length in lengths if length is not None]
    return prod(known) if len(known) == len(lengths) else None


def _size(shape: tuple[Number, ...], bits: int) -> int | None:
    count = _product(shape)
    if not (count and bits) or bits % 8:
        return None
    return count * bits // 8


def _layout(text: str, shape: tuple[Number, ...]) -> _Layout:
    identity = _Layout(tuple(_product(shape[at + 1 :]) for at in range(len(shape))), 0)
    if strided := re.match(r"strided\s*<\s*\[(.*?)\](?:\s*,\s*offset\s*:([^>]+))?", text, re.DOTALL):
        return _Layout(tuple(map(_number, split_list(strided[1]))), _number(strided[2] or "0"))
    if affine := re.match(r"affine_map\s*<\s*\((.*?)\).*?->\s*\((.*)\)\s*>", text, re.DOTALL):
        dimensions, results = split_list(affine[1]), split_list(affine[2])
        return identity if dimensions == results else _affine_layout(text, len(dimensions))
    return _Layout((), 0) if text else identity


def _affine_layout(text: str, rank: int) -> _Layout:
    """The layout of a map whose one result is a sum of dimensions with their strides, and an offset."""
    dimensions = [unknown() for _ in range(rank)]
    symbols = [unknown() for _ in range(_MOST_SYMBOLS)]
    result = applied(text, [*dimensions, *symbols])
    if result is None:
        return _Layout((None,) * rank, 0)
    terms, offset = linear(result)
    tangled = set[Expr]().union(*(term.atoms for term in terms if term.args))
    strides = tuple(None if each in tangled else terms.get(each, 0) for each in dimensions)
    is_dynamic = any(term.atoms.isdisjoint(dimensions) for term in terms)
    return _Layout(strides, None if is_dynamic else offset)


@lru_cache(maxsize=1024)
def llvm_type(text: str) -> str:
    """A type of the `llvm` dialect as LLVM IR writes it, without any attributes that follow it."""
    text = text.partition("{")[0].strip().removeprefix("!llvm.")
    if pointer := re.fullmatch(r"ptr(?:<(\d+)>)?", text):
        return f"ptr addrspace({pointer[1]})" if pointer[1] not in (None, "0") else "ptr"
    if array := re.fullmatch(r"(array|vector)<(\d{1,12}) ?x ?(.*)>", text, re.DOTALL):
        inner = f"{array[2]} x {llvm_type(array[3])}"
        return f"[{inner}]" if array[1] == "array" else f"<{inner}>"
    if record := re.fullmatch(r'struct<(?:"[^"]*",\s*)?(packed\s*)?\((.*)\)>', text, re.DOTALL):
        members = "{" + ", ".join(map(llvm_type, split_list(record[2]))) + "}"
        return f"<{members}>" if record[1] else members
    return _LLVM_NAMES.get(text, text)


@lru_cache(maxsize=1024)
def pointer_space(text: str) -> Space | None:
    """The space of an `!llvm.ptr`, typed or not."""
    if text.startswith("<"):  # MLIR prints no more where an op takes only pointers.
        text = f"!llvm.ptr{text}"
    match = re.fullmatch(r"!llvm\.ptr(?:\s*<(?:.*,)?\s*(\d{1,9})\s*>|\s*<.*>)?", text, re.DOTALL)
    return NUMBERED_SPACES.get(int(match[1] or 0)) if match else None


def parameters(text: str) -> dict[str, str]:
    """The parameters of a type such as `!nvgpu.mbarrier.group<memorySpace = 3, num_barriers = 2>`."""
    pairs = (part.partition("=") for part in split_list(text.partition("<")[2].rpartition(">")[0]))
    return {name.strip(): value.strip() for name, _, value in pairs}
