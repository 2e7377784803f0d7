"""The MLIR types that asynchronous ops take."""

import re
from functools import lru_cache
from math import prod
from typing import NamedTuple

from cudabuiltins.isa.operations import NUMBERED_SPACES, Space
from cudabuiltins.readers.common.lists import split_list

_NAMED_SPACES = {"workgroup": Space.SHARED, "shared": Space.SHARED, "global": Space.GLOBAL}
_NAMED_SPACES |= {"private": Space.LOCAL, "shared_cluster": Space.CLUSTER}
Number = int | None  # None for `?`


class MemRef(NamedTuple):
    text: str
    shape: tuple[Number, ...]
    element: str
    strides: tuple[Number, ...]
    offset: Number
    space: Space | None  # None for a space that NVPTX does not have
    bits: int  # of an element
    size: int | None  # in bytes, if it is static and has no gaps


def scalar_bits(text: str) -> int:
    """0 for anything but an integer or a float."""
    match = re.fullmatch(r"(?:[su]?i|b?f|tf)(\d{1,4})(?:E\w+)?", text)
    return int(match[1]) if match else 0


def _number(text: str) -> Number:
    return int(text) if re.fullmatch(r"-?\d{1,19}", text.strip()) else None


def _space(text: str) -> Space | None:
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
    inner = [shape[at + 1 :] for at in range(len(shape))]
    strides = tuple(None if None in rest else prod(length or 0 for length in rest) for rest in inner)
    offset: Number = 0
    layout = rest.pop(0) if rest and rest[0].startswith(("strided", "affine_map")) else ""
    if strided := re.match(r"strided\s*<\s*\[(.*?)\](?:\s*,\s*offset\s*:([^>]+))?", layout, re.DOTALL):
        strides, offset = tuple(map(_number, split_list(strided[1]))), _number(strided[2] or "0")
    elif layout:
        strides, offset = _affine_layout(layout, strides)
    space = _space(rest[0]) if rest else Space.GENERIC
    bits = scalar_bits(element)
    size = 0 if layout or bits % 8 else prod(length or 0 for length in shape) * bits // 8
    return (
        MemRef(text, shape, element, strides, offset, space, bits, size or None)
        if len(strides) == len(shape)
        else None
    )


def _affine_layout(text: str, identity: tuple[Number, ...]) -> tuple[tuple[Number, ...], Number]:
    match = re.match(r"affine_map\s*<\s*\((.*?)\).*?->\s*\((.*)\)\s*>", text, re.DOTALL)
    dimensions, results = (split_list(match[1]), split_list(match[2])) if match else ([], ["?"])
    if dimensions == results:
        return identity, 0
    terms = (
        [re.split(r"\s*\*\s*", term.strip()) for term in results[0].split("+")] if len(results) == 1 else []
    )
    factors = {term[0]: _number(term[1]) if term[1:] else 1 for term in terms}
    constants = [_number(name) for name in factors if name not in dimensions]
    return tuple(factors.get(name) for name in dimensions), constants[0] if len(
        constants
    ) == 1 else None if constants else 0


@lru_cache(maxsize=1024)
def pointer_space(text: str) -> Space | None:
    """Of `!llvm.ptr`, typed or not."""
    match = re.fullmatch(r"!llvm\.ptr(?:\s*<(?:.*,)?\s*(\d{1,9})\s*>|\s*<.*>)?", text, re.DOTALL)
    return NUMBERED_SPACES.get(int(match[1] or 0)) if match else None


def parameters(text: str) -> dict[str, str]:
    """Of a type such as `!nvgpu.mbarrier.group<memorySpace = 3, num_barriers = 2>`."""
    pairs = (part.partition("=") for part in split_list(text.partition("<")[2].rpartition(">")[0]))
    return {name.strip(): value.strip() for name, _, value in pairs}
