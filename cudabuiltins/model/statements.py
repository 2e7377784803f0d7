"""Finds the statement at a place that a compiler's line table names. It goes by the text alone."""

import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source, Span, decode

_NOT_CODE = re.compile(r'(?m)//.*|/\*(?s:.*?)\*/|^[ \t]*#(?:\\\r?\n|.)*|"(?:[^"\\\n]|\\.)*"')
_CONTROL = re.compile(r"(?:if|for|while|else|do|switch)\b")
_HEAD = re.compile(
    r"(?:\s*(?:else\b|(?:if|for|while)(?:\s+constexpr)?\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)))*\s*"
)
#: What follows the head of a function whose body starts on the same line.
_ON_ONE_LINE = re.compile(r"\s*\{\s*(?=\w)")
_LONGEST = 2000


class Statement(NamedTuple):
    #: As much of it as lies on the line that was named.
    span: Span
    text: str
    #: Whether it is all that its function does.
    is_alone: bool = False


class _File(NamedTuple):
    text: str
    #: With comments, directives and the insides of strings blanked.
    code: str
    line_starts: list[int]


class Statements:
    def __init__(self) -> None:
        self._file = cache(_read)
        self.at = cache(self._find)

    def _find(self, place: Span) -> Statement:
        file = self._file(place.file)
        if file is None or not 0 < place.line < len(file.line_starts):
            return Statement(place, "")
        first, last = file.line_starts[place.line - 1 : place.line + 1]
        last = first + len(file.text[first:last].rstrip())
        at = min(first + len(decode(file.text[first:last].encode()[: place.column - 1])), last)
        if place.file.endswith(".py"):
            text = file.text[first:last].partition("  #")[0]
            return Statement(
                place._replace(column=len(text) - len(text.lstrip()) + 1, length=len(text.strip())),
                text.strip(),
            )
        start, end = _bounds(file.code, at)
        if body := _ON_ONE_LINE.match(file.code, end, last):
            at = body.end()
            start, end = _bounds(file.code, at)
        left = max(start, first + len(file.code[first:last]) - len(file.code[first:last].lstrip()))
        span = place._replace(column=left - first + 1, length=max(min(end, last) - left, 1))
        return Statement(
            span if left <= at else place,
            " ".join(file.text[start:end].split()),
            _is_alone(file.code, start, end),
        )


def _read(path: str) -> _File | None:
    with suppress(Error):
        text = decode(Source.read(path).data).replace("\r\n", "\n").replace("\r", "\n") + "\n"
        starts = [0, *(match.end() for match in re.finditer("\n", text))]
        return _File(text, _NOT_CODE.sub(_blanked, text), starts)
    return None


def _blanked(match: re.Match[str]) -> str:
    blank = re.sub(r"[^\n]", " ", match[0])
    return f'"{blank[2:]}"' if match[0].startswith('"') else blank


def _bounds(code: str, at: int) -> tuple[int, int]:
    """Without its `;`, and without any `if` or `for` that it stands under."""
    before = max(code.rfind(mark, max(at - _LONGEST, 0), at) for mark in ";{}") + 1
    line_start = code.rfind("\n", 0, at) + 1
    head = _HEAD.match(code, line_start if code[line_start:at].lstrip().startswith("for") else before)
    assert head
    start = (
        head.end()
        if before <= head.end() <= at
        else before + len(code[before:at]) - len(code[before:at].lstrip())
    )
    depth = 0
    for mark in re.compile(r"[();{]").finditer(code, start, start + _LONGEST):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if mark.start() >= at and (depth < 0 or (not depth and mark[0] in ";{")):
            return start, start + len(code[start : mark.start()].rstrip())
    return start, at + 1


def _is_alone(code: str, start: int, end: int) -> bool:
    before, after = code[max(start - _LONGEST, 0) : start].rstrip(), code[end : end + _LONGEST]
    if not (before.endswith("{") and re.match(r"\s*;\s*}", after)):
        return False
    head = before[:-1]
    while head != (head := re.sub(r"\([^()]*\)", "", head)):  # A `for` has semicolons of its own.
        pass
    return not _CONTROL.match(re.split(r"[;{}]", head)[-1].strip())
