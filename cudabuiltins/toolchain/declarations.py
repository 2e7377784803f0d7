"""Splits preprocessed C++ into its declarations, by its brackets alone. The code need not compile."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.toolchain.toolkit import is_nvidia_header

_MARKER = re.compile(r'(?m)^# (\d+) "((?:[^"\\\n]|\\.)*)"(.*)\n')
_NOT_CODE = re.compile(
    r'(?m)^[ \t]*#.*|\bR"(\w*)\((?s:.*?)\)\1"|"(?:[^"\\\n]|\\.)*"|(?<!\d)\'(?:[^\'\\\n]|\\.){1,8}\''
)
_BRACKET = re.compile(r"[(){}]")
_BREAK = re.compile(r"[({;}]")
_NAMESPACE = re.compile(r"\s*((?:inline\s+)?namespace\b[\w\s:]*|extern\s*)")
_CLASS = re.compile(r"\b(?:struct|class|union)\b")
_BEFORE_ATTRIBUTE = re.compile(r"(?:__attribute__|alignas|__launch_bounds__)\s*$")
_ATTRIBUTES = ("__attribute__", "launch_bounds", "cluster_dims", "maxnreg")
_TEMPLATE = re.compile(r"template\s*<(.+?)>\s*(?:static|inline|void|__attribute__)", re.DOTALL)
_MACRO = re.compile(r"\s*[A-Z][A-Z\d_]+\s*")
_ACCESS = re.compile(r"(?:\s*(?:public|private|protected)\s*:)*\s*")
_ON_DEVICE = re.compile(r"__attribute__\s*\(\((?:global|device|constant|shared)\)\)")
_KERNEL = re.compile(r"__attribute__\s*\(\(global\)\)")


class Declaration(NamedTuple):
    start: int
    end: int
    #: What opens each namespace around it, such as `namespace a`.
    namespaces: tuple[str, ...]
    #: Its text, with no strings or directives.
    code: str

    @property
    def is_for_device(self) -> bool:
        return bool(_ON_DEVICE.search(self.code))

    @property
    def is_any_kernel(self) -> bool:
        return bool(_KERNEL.search(self.code))

    @property
    def kernel_template(self) -> str | None:
        """If it is one, its name and its parameters, as in `gemm<int TILE, class T>`."""
        head = self.code.partition("{")[0]
        parameters = _TEMPLATE.match(head)
        names = [
            name
            for name in re.findall(r"(\w+)\s*\(", re.split(r"\bvoid\b", head, maxsplit=1)[-1])
            if name not in _ATTRIBUTES
        ]
        if not (parameters and names and _KERNEL.search(head)):
            return None
        return f"{names[0]}<{' '.join(parameters[1].split())}>"

    def is_kernel(self, kernel: str) -> bool:
        """`kernel` may have namespaces and template arguments."""
        name, head = kernel.partition("<")[0].rpartition(":")[2].strip(), self.code.partition("{")[0]
        return bool(_KERNEL.search(head) and re.search(rf"\b{re.escape(name)}\s*[(<]", head))


class _Stretch(NamedTuple):
    """What lies between two line markers."""

    file: str
    line: int
    start: int
    end: int


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


class Declarations:
    """Those of the user's files. A class's methods count as declarations too, apart from it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._stretches = list(_own_stretches(text))
        parts, end = [], 0
        for stretch in self._stretches:
            own = _NOT_CODE.sub(lambda match: blank(match[0]), text[stretch.start : stretch.end])
            parts += [" " * (stretch.start - end), own]
            end = stretch.end
        self._code = "".join(parts)
        self.all = sorted(self._within(0, len(self._code), ()))

    def at(self, file: str, line: int) -> Iterator[Declaration]:
        """The innermost ones that have some of a line."""
        for stretch in self._stretches:
            if line >= stretch.line and os.path.basename(stretch.file) == os.path.basename(file):
                lines = self._text[stretch.start : stretch.end].split("\n")[:-1]
                if line - stretch.line < len(lines) and os.path.abspath(stretch.file) == os.path.abspath(
                    file
                ):
                    start = stretch.start + sum(len(each) + 1 for each in lines[: line - stretch.line])
                    yield from self._innermost(start, start + len(lines[line - stretch.line]))

    def _innermost(self, start: int, end: int) -> list[Declaration]:
        found = [each for each in self.all[: bisect_right(self.all, (end,))] if each.end > start]
        return [a for a in found if not any(a.start < b.start and b.end <= a.end for b in found)]

    def _within(
        self, at: int, end: int, namespaces: tuple[str, ...], is_class: bool = False
    ) -> Iterator[Declaration]:
        code = self._code
        while (start := _ACCESS.match(code, at, end).end()) < end:  # type: ignore[union-attr]
            opened = _NAMESPACE.match(code, start, end)
            if opened and code[opened.end() : opened.end() + 1] == "{":
                at = self._closing(opened.end(), end)
                inner = (*namespaces, opened[1]) if "namespace" in opened[1] else namespaces
                yield from self._within(opened.end() + 1, at - 1, inner)
                continue
            at, is_function, body = self._end_of(start, end)
            # Without a data member or a virtual method, a class would have another layout.
            if not is_class or (is_function and "virtual" not in code[start : body or at]):
                yield Declaration(start, at, namespaces, code[start:at])
            if body and not is_function and _CLASS.search(code, start, body):
                yield from self._within(body + 1, self._closing(body, end) - 1, namespaces, is_class=True)

    def _end_of(self, start: int, end: int) -> tuple[int, bool, int]:
        """Where a declaration ends, whether it is a function, and where its first brace is, or 0."""
        code, at, is_function, body = self._code, start, False, 0
        while (mark := _BREAK.search(code, at, end)) and mark[0] in "({":
            before, at = code[start : mark.start()], self._closing(mark.start(), end)
            following = code[at : min(at + 4096, end)].lstrip()[:1]
            if mark[0] == "{":
                body = body or mark.start()
                if is_function and following not in tuple(",;{"):
                    return at, True, body
            elif _MACRO.fullmatch(before) and following.isidentifier():  # An absent header's, with no `;`.
                return at, True, 0
            elif not body and not _BEFORE_ATTRIBUTE.search(before[-40:]):
                is_function |= before.count("<") <= before.count(">") or "operator" in before
        return mark.end() if mark else end, is_function, body

    def _closing(self, opening: int, end: int) -> int:
        """The place after a bracket's partner."""
        depth = 0
        for bracket in _BRACKET.finditer(self._code, opening, end):
            depth += 1 if bracket[0] in "({" else -1
            if not depth:
                return bracket.end()
        return end


def _own_stretches(text: str) -> Iterator[_Stretch]:
    """A marker's flag 3 stands for a system header, or for a macro of one in the user's file."""
    markers = list(_MARKER.finditer(text))
    own = {marker[2] for marker in markers if "3" not in marker[3]}
    own = {file for file in own if not is_nvidia_header(file)}
    for marker, end in zip(markers, [*(each.start() for each in markers[1:]), len(text)], strict=True):
        if marker[2] in own:
            yield _Stretch(marker[2], int(marker[1]), marker.end(), end)
