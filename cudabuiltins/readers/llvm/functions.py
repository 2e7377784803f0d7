"""Finds the functions of a `.ll` file, with their attributes and their calls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from cudabuiltins.readers.common.launch_bounds import LaunchBounds
from cudabuiltins.readers.common.lists import closing, split_list
from cudabuiltins.readers.common.scanning import matches
from cudabuiltins.readers.llvm.types import NAME

_DEFINE = rf"define(?<!\Sdefine)\b([^@]*)(@{NAME})\s*\("
#: A call of a function, of inline asm, or through a pointer. Of intrinsics, it takes those that may matter.
_CALL = re.compile(
    rf'call(?<![\w%@.$"-]call)(?:br)?\s(?P<returns>(?:[^@%"]++|%{NAME}(?!\())*+)'
    r"(?!@llvm\.(?!nvvm|trap|ubsantrap|assume))"
    rf'(?:(?P<callee>@{NAME})|"(?P<template>[^"]*)"\s*,\s*"(?P<constraints>[^"]*)"|%{NAME})\s*'
)
_UNREACHABLE = r'unreachable(?<![\w%@.$"-]unreachable)(?![\w.$:-])'
_ATTRIBUTE_GROUP = r"attributes\s+(#\d+)\s*=\s*\{(.*)"
_ANNOTATIONS = re.compile(rf'!\{{[^@\n]*(@{NAME})((?:\s*,\s*!"\w+"\s*,\s*[^,}}]+)+)')
_ANNOTATION = re.compile(r'!"(\w+)"\s*,\s*i\d+ (\d{1,9})')


def plain_name(name: str) -> str:
    """A name without its sigil and its quotes."""
    return name.lstrip("@%").strip('"')


class CallText:
    """A call instruction, from the word `call` to the start of its arguments."""

    __slots__ = ("callee", "match", "start", "template")

    def __init__(self, match: re.Match[str]) -> None:
        self.match = match
        self.start = match.start()
        self.callee: str | None = match["callee"] and plain_name(match["callee"])
        #: The template of inline asm, with LLVM's escapes.
        self.template: str | None = match["template"]

    @property
    def arguments(self) -> tuple[int, int]:
        """The start and the end of its arguments."""
        return self.match.end() + 1, closing(self.match.string, self.match.end())


@dataclass(eq=False)
class Definition:
    """A function that has a body."""

    text: str  # of the whole module
    head: re.Match[str]
    params_end: int
    end: int

    @property
    def name(self) -> str:
        return plain_name(self.head[2])

    @property
    def params(self) -> list[str]:
        return split_list(self.text[self.head.end() : self.params_end])

    @cached_property
    def start(self) -> int:
        """The start of its body."""
        return self.text.find("{", self.params_end, self.end) + 1 or self.params_end

    def search(self, pattern: str) -> Iterator[re.Match[str]]:
        return matches(self.text, pattern, start=self.start, end=self.end)

    @cached_property
    def unreachables(self) -> list[int]:
        """The offset of each `unreachable`."""
        return [each.start() for each in self.search(_UNREACHABLE)]

    @cached_property
    def calls(self) -> list[CallText]:
        return [CallText(each) for each in _CALL.finditer(self.text, self.start, self.end)]


def definitions_in(text: str) -> Iterator[Definition]:
    heads = list(matches(text, _DEFINE))
    for head, following in pairwise([*heads, None]):
        assert head
        limit = following.start() if following else len(text)
        params_end = closing(text, head.end() - 1)
        end = text.find("\n}", params_end, limit)
        yield Definition(text, head, params_end, limit if end < 0 else end)


class Attributes:
    """What a module says of its functions, in their attributes or in the older `nvvm.annotations`."""

    def __init__(self, text: str) -> None:
        self._groups = {each[1]: each[2] for each in matches(text, _ATTRIBUTE_GROUP)}
        self._annotations: dict[str, dict[str, int]] = {}
        if "!nvvm.annotations" in text:
            for name, pairs in _ANNOTATIONS.findall(text):
                own = self._annotations.setdefault(plain_name(name), {})
                own.update((key, int(number)) for key, number in _ANNOTATION.findall(pairs))

    def is_kernel(self, function: Definition) -> bool:
        annotations = self._annotations.get(function.name, {})
        return "ptx_kernel" in function.head[1] or annotations.get("kernel") == 1

    def launch_bounds(self, function: Definition) -> LaunchBounds:
        return LaunchBounds(self._sizes(function, "maxntid"), self._sizes(function, "reqntid"))

    def _sizes(self, function: Definition, key: str) -> tuple[int, ...]:
        written = function.text[function.params_end : function.start]
        groups = [self._groups.get(group, "") for group in re.findall(r"#\d+", written)]
        if stated := re.search(rf'"nvvm\.{key}"\s*=\s*"([^"]*)"', " ".join([written, *groups])):
            return tuple(int(size) for size in re.findall(r"\d{1,9}", stated[1]))
        annotations = self._annotations.get(function.name, {})
        keys = [key + axis for axis in "xyz"]
        if annotations.keys().isdisjoint(keys):
            return ()
        return tuple(annotations.get(each, 1) for each in keys)
