"""Finds asynchronous operations in a file's text, so that none is lost where the parser does not go."""

import re
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.model.source import Source, decode

_OPERATION = rb"__nvvm_(?:cp_async|mbarrier)\w*"
_HINT = re.compile(rb"__nvvm_(?:cp_async|mbarrier)")
_COMMENT = rb"//(?:\\\r?\n|[^\r\n])*|/\*.*?(?:\*/|\Z)"
_STRING = (
    rb'R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"'
    rb'|"(?:\\\r\n|\\.|[^"\\\r\n])*"'
    rb"|(?<!\w)'(?:\\.|[^'\\\r\n])*'"
)
_DIRECTIVE = rb"(?:^|(?<=\r)|(?<=\A\xef\xbb\xbf))[ \t]*\#[ \t]*(?P<directive>\w+)"
_LOGICAL_LINE = re.compile(rb"(?:\\\r?\n|/\*.*?\*/|[^\r\n])*", re.DOTALL)
_CUDA_WORDS = rb"(?P<word>\b__(?:global|device|host)__\b|\(\(\s*(?:global|device|host)\s*\)\))"
_ASKED_ABOUT = re.compile(rb"(?:__has_builtin|defined)\s*\(\s*\Z")


class Marker(NamedTuple):
    offset: int
    name: str
    conditions: tuple[str, ...]  # of the `#if`s around it, outermost first
    macro: str | None  # the macro whose definition it stands in


class Markers(NamedTuple):
    found: list[Marker]
    #: The macros that hold an operation, whose uses are markers too.
    macros: frozenset[str]


@lru_cache(maxsize=4096)
def markers_of(source: Source, macros: frozenset[str] = frozenset()) -> Markers:
    """The operations in a file, and its uses of `macros` and of its own macros that hold one."""
    if not (_HINT.search(source.data) or any(name.encode() in source.data for name in macros)):
        return Markers([], frozenset())
    while True:
        found = _scan(source.data, macros)
        holders = frozenset(marker.macro for marker in found if marker.macro)
        if holders <= macros:
            return Markers(found, holders)
        macros |= holders


def may_hold_operations(source: Source) -> bool:
    """True too where `##` might paste a builtin's name together."""
    return bool(markers_of(source).found) or (b"__nvvm" in source.data and b"##" in source.data)


@lru_cache(maxsize=4096)
def uses_cuda_attributes(source: Source, in_macros: bool = False) -> bool:
    """Whether the file says where functions run. A macro that might say so counts only with `in_macros`."""
    passed_over = [_COMMENT, _STRING, *[rb"\#[ \t]*\w+" + _LOGICAL_LINE.pattern] * (not in_macros)]
    tokens = re.finditer(b"|".join([*passed_over, _CUDA_WORDS]), source.data, re.DOTALL)
    return any(token["word"] for token in tokens)


def _scan(data: bytes, macros: frozenset[str]) -> list[Marker]:
    names = b"|".join([_OPERATION, *(re.escape(name.encode()) + rb"\b" for name in sorted(macros))])
    tokens = re.compile(
        b"|".join([_COMMENT, _STRING, _DIRECTIVE, rb"\b(?P<name>%s)" % names]), re.DOTALL | re.MULTILINE
    )
    found = []
    conditions = _Conditions()
    directive_end, body_start, macro = 0, 0, None
    for token in tokens.finditer(data):
        if token["directive"]:
            line = _LOGICAL_LINE.match(data, token.end())
            assert line
            directive_end = line.end()
            conditions.follow(decode(token["directive"]), line[0])
            defined = re.match(rb"\s*(\w+)", line[0]) if token["directive"] == b"define" else None
            macro = decode(defined[1]) if defined else None
            body_start = token.end() + defined.end() if defined else directive_end
        elif token["name"] and token.start() >= body_start and not conditions.never:
            if _ASKED_ABOUT.search(data, max(0, token.start() - 40), token.start()):
                continue
            inside = macro if token.start() < directive_end else None
            found.append(Marker(token.start(), decode(token["name"]), conditions.current, inside))
    return found


class _Conditions:
    """The stack of open `#if`s. Each entry lists its branches' conditions so far; an `#else` adds `1`."""

    def __init__(self) -> None:
        self._open: list[list[str]] = []

    def follow(self, directive: str, rest: bytes) -> None:
        if not directive.startswith(("if", "el", "endif")):
            return
        text = " ".join(decode(re.sub(_COMMENT + rb"|\\\r?\n", b" ", rest, flags=re.DOTALL)).split())
        if directive.endswith("def"):
            text = f"{'!' * directive.endswith('ndef')}defined({text})"
        if directive.startswith("if"):
            self._open.append([text])
        elif self._open and directive == "endif":
            self._open.pop()
        elif self._open:
            self._open[-1].append("1" if directive == "else" else text)

    @property
    def never(self) -> bool:
        """Whether this is code that someone switched off for good."""
        return any(own in ("0", "false") or "1" in earlier for *earlier, own in self._open)

    @property
    def current(self) -> tuple[str, ...]:
        return tuple(
            " && ".join([*(f"!({each})" for each in earlier), *([own] if own != "1" or not earlier else [])])
            for *earlier, own in self._open
        )
