"""Words for a place in a variable: its byte, or where its type is known its element."""

import re
from collections.abc import Iterable, Mapping

from cudabuiltins.model.layouts import Layout

_IN_BYTES = re.compile(r"byte (\d+) of `([^`]+)` \((\d+) bytes\)")
_STAGE = re.compile(r"([\w.]+)\+(\d+)")
#: The declarations that have each name.
Declared = Mapping[str, Iterable[Layout]]


def in_bytes(name: str, offset: int, size: int) -> str:
    return f"byte {offset} of `{name}` ({size} bytes)"


def variables_in(text: str) -> set[str]:
    return {match[2] for match in _IN_BYTES.finditer(text)} | {match[1] for match in _STAGE.finditer(text)}


def with_elements(text: str, declared: Declared) -> str:
    """A place that `in_bytes` worded gets its element, if all declarations of its name and size agree."""

    def worded(match: re.Match[str]) -> str:
        offset, name, size = int(match[1]), match[2], int(match[3])
        paths = {_path(each, offset) for each in declared.get(name, ()) if each.size in (size, 0)}
        return (
            f"`{name}{paths.pop()}` (byte {offset} of {size})"
            if len(paths) == 1 and "" not in paths
            else match[0]
        )

    return _IN_BYTES.sub(worded, text)


def with_parts(text: str, declared: Declared) -> str:
    """The same for a timeline's `ring+2048`, which becomes the largest part that starts there."""

    def worded(match: re.Match[str]) -> str:
        paths = {_path(each, int(match[2])) for each in declared.get(match[1], ())}
        if len(paths) != 1 or "" in paths:
            return match[0]
        return match[1] + re.sub(r"(?<=\])(?:\[0\])+$", "", paths.pop())

    return _STAGE.sub(worded, text)


def _path(layout: Layout, offset: int) -> str:
    """Raw storage, which is an array of bytes, has none."""
    if layout.kind == "array" and (element := layout.members[0]).size > 1:
        return f"[{offset // element.size}]{_path(element, offset % element.size)}"
    holders = [each for each in layout.members if 0 <= offset - each.offset < each.size]
    if layout.kind == "struct" and len(holders) == 1:
        return f".{holders[0].name}{_path(holders[0], offset - holders[0].offset)}"
    return ""
