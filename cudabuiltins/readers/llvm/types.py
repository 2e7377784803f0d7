"""The sizes of LLVM's types on NVPTX, and the two halves of an operand."""

import re
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.isa.operations import NUMBERED_SPACES, Space
from cudabuiltins.readers.common.lists import closing, split_list

NAME = r'(?:[\w$.-]++|"[^"]*+")'
_SCALARS = {"half": 2, "bfloat": 2, "float": 4, "double": 8}
_START = re.compile(rf"%{NAME}|\w+")
_POINTER = re.compile(r"(?:\s*addrspace\((\d+)\))?\s*\*|\s+addrspace\((\d+)\)")
_ATTRIBUTE = re.compile(
    r"\s*(?:align \d+|(?!null|true|false|undef|poison|zeroinit|\w+ (?:[a-z]+ )*\()"
    r"[a-z_]+(?:\((?:[^()]|\([^()]*\))*\))?(?= ))"
)


class Layout(NamedTuple):
    size: int
    align: int
    #: Each member's offset and type. An array has one.
    members: tuple[tuple[int, str], ...] = ()
    array: bool = False


@lru_cache(maxsize=1 << 14)
def split_operand(text: str) -> tuple[str, str]:
    """The type and the value. A typed pointer is given as an opaque one."""
    start = _START.match(text)
    end = start.end() if start else closing(text, 0) + 1
    kind = text[:end]
    while pointer := _POINTER.match(text, end):
        space, end = int(pointer[1] or pointer[2] or 0), pointer.end()
        kind = f"ptr addrspace({space})" if space else "ptr"
    while attribute := _ATTRIBUTE.match(text, end):
        end = attribute.end()
    return kind, text[end:].strip()


def space_of(kind: str) -> Space | None:
    number = re.search(r"addrspace\((\d{1,9})\)", kind)
    return NUMBERED_SPACES.get(int(number[1])) if number else Space.GENERIC


def bits_of(kind: str) -> int:
    return int(kind[1:]) if re.fullmatch(r"i\d+", kind) else 64


class Layouts:
    def __init__(self, text: str) -> None:
        self._named = (
            dict(re.findall(rf"\n[ \t]*+(%{NAME}) = type (.*)", "\n" + text)) if " = type " in text else {}
        )
        self._known: dict[str, Layout | None] = {}

    def of(self, kind: str) -> Layout | None:
        if kind not in self._known:
            self._known[kind] = None
            self._known[kind] = self._layout(self._named.get(kind, kind).strip())
        return self._known[kind]

    def _layout(self, kind: str) -> Layout | None:
        if kind.startswith("ptr") or kind.endswith("*"):
            return Layout(8, 8)
        if size := _SCALARS.get(kind) or (
            bits_of(kind) // 8 if re.fullmatch(r"i(?:8|16|32|64|128)", kind) else 0
        ):
            return Layout(size, size)
        if repeated := re.fullmatch(r"([\[<])(\d+) x (.*)[\]>]", kind):
            element = self.of(repeated[3])
            size = element.size * int(repeated[2]) if element else 0
            if element is None or (repeated[1] == "<" and size.bit_count() != 1):
                return None
            return Layout(
                size, size if repeated[1] == "<" else element.align, ((0, repeated[3]),), array=True
            )
        if not (record := re.fullmatch(r"(<?)\{(.*)\}>?", kind)):
            return None
        end, align, members = 0, 1, []
        for member in split_list(record[2]):
            if (layout := self.of(member)) is None:
                return None
            step = 1 if record[1] else layout.align
            members.append((end + -end % step, member))
            end, align = members[-1][0] + layout.size, max(align, step)
        return Layout(end + -end % align, align, tuple(members))
