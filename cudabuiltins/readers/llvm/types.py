"""The sizes of LLVM's types on NVPTX, and the two halves of an operand."""

import re
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.isa.operations import NUMBERED_SPACES, Space
from cudabuiltins.readers.common.lists import closing, split_list

NAME = r'(?:[\w$.-]++|"[^"]*+")'
_SCALARS = {"half": 2, "bfloat": 2, "float": 4, "double": 8} | {
    f"i{8 * size}": size for size in (1, 2, 4, 8, 16)
}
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


def is_global_pointer(kind: str) -> bool:
    """Whether a kernel's parameter of this type points to global memory."""
    return kind.startswith("ptr") and space_of(kind) in (Space.GENERIC, Space.GLOBAL)


@lru_cache(maxsize=1024)
def bits_of(kind: str) -> int:
    return int(kind[1:]) if re.fullmatch(r"i\d+", kind) else 64


class Layouts:
    def __init__(self, text: str) -> None:
        self._named: dict[str, str] = {}
        end = text.rfind(" = type ")
        if end >= 0:
            head = text[: text.find("\n", end) + 1 or len(text)]
            self._named.update(re.findall(rf"\n[ \t]*+(%{NAME}) = type (.*)", "\n" + head))
        self._known: dict[str, Layout | None] = {}

    def is_named(self, kind: str) -> bool:
        return kind in self._named

    def of(self, kind: str) -> Layout | None:
        if kind not in self._known:
            self._known[kind] = None
            self._known[kind] = self._layout(self._named.get(kind, kind).strip())
        return self._known[kind]

    def _layout(self, kind: str) -> Layout | None:
        if kind.startswith("ptr") or kind.endswith("*"):
            return Layout(8, 8)
        if size := _SCALARS.get(kind):
            return Layout(size, size)
        if array := re.fullmatch(r"\[(\d+) x (.*)\]", kind):
            return self._array(int(array[1]), array[2])
        if vector := re.fullmatch(r"<(\d+) x (.*)>", kind):
            return self._vector(int(vector[1]), vector[2])
        if record := re.fullmatch(r"(<?)\{(.*)\}>?", kind):
            return self._record(split_list(record[2]), packed=bool(record[1]))
        return None

    def _array(self, length: int, element: str) -> Layout | None:
        layout = self.of(element)
        return layout and Layout(length * layout.size, layout.align, ((0, element),), array=True)

    def _vector(self, length: int, element: str) -> Layout | None:
        layout = self._array(length, element)
        if layout is None or layout.size.bit_count() != 1:
            return None
        return layout._replace(align=layout.size)

    def _record(self, kinds: list[str], packed: bool) -> Layout | None:
        end, align = 0, 1
        members = []
        for kind in kinds:
            layout = self.of(kind)
            if layout is None:
                return None
            member_align = 1 if packed else layout.align
            offset = _rounded_up(end, member_align)
            members.append((offset, kind))
            end = offset + layout.size
            align = max(align, member_align)
        return Layout(_rounded_up(end, align), align, tuple(members))


def _rounded_up(size: int, align: int) -> int:
    return size + -size % align
