"""Tells which `#if`s and which macro definition a place in a file lies in."""

import re
from bisect import bisect_right
from codecs import BOM_UTF8
from typing import NamedTuple

from cudabuiltins.model.source import Source, decode, once_per_source
from cudabuiltins.readers.cuda.text.lexing import COMMENT, LOGICAL_LINE, code_of

_DIRECTIVE = re.compile(rb"\#[ \t]*(if|ifn?def|el\w+|endif|define|undef|include|error|warning|pragma)\b")
_REST = re.compile(LOGICAL_LINE, re.DOTALL)
_MACRO_NAME = re.compile(rb"\s*(\w+)")
_COMMENT_OR_SPLICE = re.compile(COMMENT + rb"|\\\r?\n", re.DOTALL)


class Condition(NamedTuple):
    offset: int  # of the directive that opens the branch
    text: str


class Context(NamedTuple):
    """What the directives make of a stretch of text."""

    conditions: tuple[Condition, ...] = ()  # of the `#if`s around it, outermost first
    #: False under `#if 0`, and within any directive but a macro's body.
    is_code: bool = True
    macro: str | None = None  # the macro whose body it is


class Directives:
    def __init__(self, source: Source) -> None:
        #: The file in stretches, each with its start and its context.
        self._starts = [0]
        self._contexts = [Context()]
        #: For each open `#if`, the conditions of its branches so far. An `#else` adds `1`.
        self._open: list[list[str]] = []
        self._conditions: tuple[Condition, ...] = ()
        #: The offset of each directive that opens a branch, and of that branch's first line.
        self.branches: list[tuple[int, int]] = []
        #: The macros that the file defines, and the words of its conditions.
        self.defined: set[str] = set()
        self.tested: set[str] = set()
        code = code_of(source)
        for directive in _DIRECTIVE.finditer(code):
            if directive.start() >= self._starts[-1] and _starts_line(code, directive.start()):
                self._follow(directive, source.data)

    def at(self, offset: int) -> Context:
        return self._contexts[bisect_right(self._starts, offset) - 1]

    def _follow(self, directive: re.Match[bytes], data: bytes) -> None:
        name, rest = directive[1].decode(), _REST.match(data, directive.end())
        assert rest
        if name.startswith("if") or (self._open and name.startswith(("el", "endif"))):
            self._change_branch(name, rest, directive.start(1))
        is_code = not any(_is_never_taken(branches) for branches in self._open)
        self._begin(directive.start(), Context(self._conditions, is_code=False))
        if name == "define" and (macro := _MACRO_NAME.match(data, *rest.span())):
            self._begin(macro.end(), Context(self._conditions, is_code, decode(macro[1])))
            self.defined.add(decode(macro[1]))
        self._begin(rest.end(), Context(self._conditions, is_code))

    def _begin(self, start: int, context: Context) -> None:
        self._starts.append(start)
        self._contexts.append(context)

    def _change_branch(self, directive: str, rest: re.Match[bytes], offset: int) -> None:
        earlier = [] if directive.startswith("if") else self._open.pop()
        self._conditions = self._conditions[: len(self._open)]
        if directive == "endif":
            return
        parts = [f"!({each})" for each in earlier]
        own = "1"
        if directive != "else":
            own = _condition_text(directive, rest[0])
            parts.append(own)
            self.tested.update(re.findall(r"\w+", own))
        self._open.append([*earlier, own])
        self._conditions += (Condition(offset, " && ".join(parts)),)
        self.branches.append((offset, rest.end()))


@once_per_source
def directives_of(source: Source) -> Directives:
    return Directives(source)


def _starts_line(code: bytes, offset: int) -> bool:
    before = code[max(offset - 200, 0) : offset].rstrip(b" \t")
    return before in (b"", BOM_UTF8) or before.endswith((b"\n", b"\r"))


def _condition_text(directive: str, rest: bytes) -> str:
    text = " ".join(decode(_COMMENT_OR_SPLICE.sub(b" ", rest)).split())
    if directive.endswith("ndef"):
        return f"!defined({text})"
    return f"defined({text})" if directive.endswith("def") else text


def _is_never_taken(branches: list[str]) -> bool:
    """Whether someone switched the last of an `#if`'s branches off for good."""
    *earlier, own = branches
    return own in ("0", "false") or "1" in earlier
