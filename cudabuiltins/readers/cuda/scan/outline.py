"""Cuts a file's text into its macros and its declarations at namespace scope, with no parser."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.markers import suspect_offsets, without_inert_text

#: A word keeps its `::`, so that the namespace `gemm` is not taken for the function.
_WORD = re.compile(r"[A-Za-z_]\w*(?:::)?")
_DIRECTIVE = re.compile(r"#[ \t]*(?:define[ \t]+(\w+))?(?:[^\r\n\\]++|\\\r?\n|\\)*+")
_OPENS_SCOPE = re.compile(r"\b(?:namespace[\s\w:]*|extern\s*)\Z")
#: What follows a member's initialiser in braces is more of the same constructor.
_GOES_ON = re.compile(r"\s*+[{,)]")
#: The ways in which a head names what it declares, with its brackets emptied. The first that matches counts.
_NAMINGS = [
    re.compile(pattern)
    for pattern in (
        r"\b(?:struct|class|union)\b(?:[\w\s]+::)*(?P<scope>(?:[\w\s]|\(\))*)(?:[:;]|\Z)",
        r"^[^=]*?(?P<scope>\w+)\s*(?:\[.*)?=",
        r"(?:(?P<scope>\w+)\s*::\s*~?)?(?P<function>\w+)\s*\(",
        r"(?P<scope>\w+)[\s\][]*;?\Z",
    )
]
_NO_NAMES = re.compile(r"|__\w+__|decltype|noexcept|requires|alignas|static_assert|final|template|const")


class Declaration(NamedTuple):
    #: What other code calls it. It errs toward too many.
    names: frozenset[str]
    words: frozenset[str]
    holds_operation: bool
    template: bool = False
    macro: bool = False
    #: What it has before its body, among which are the macros that might declare more.
    head: frozenset[str] = frozenset()
    #: Whether it may call or instantiate anything, as an alias, an enum or a plain record cannot.
    has_code: bool = True


def words_of(text: str) -> frozenset[str]:
    return frozenset(map(sys.intern, set(_WORD.findall(text))))


def outline(source: Source) -> list[Declaration] | None:
    """None if its braces do not match, as where two `#if` branches open one each."""
    found, offsets = [], suspect_offsets(source)

    def holds(start: int, end: int) -> bool:
        return bisect_left(offsets, start) < bisect_left(offsets, end)

    def take_directive(line: re.Match[str]) -> str:
        if line[1]:
            found.append(
                Declaration(frozenset([line[1]]), words_of(line[0]), holds(*line.span()), macro=True)
            )
        return " " * len(line[0])

    text = _DIRECTIVE.sub(take_directive, without_inert_text(source.data)[0].decode("latin-1"))
    if text.count("{") != text.count("}"):
        return None
    for start, end in _stretches(text):
        head = text[start:end].partition("{")[0]
        if re.search(r"\bnamespace\b", head):  # What it holds goes by its own name.
            head = head.partition("namespace")[0]
        template = re.match(r"\s*template\s*<\s*\w", head)
        words = words_of(text[start:end])
        code = "(" in text[start:end] or "template" in words
        names = _names(head)
        found.append(
            Declaration(names, words, holds(start, end), bool(template), False, words_of(head), code)
        )
    return found


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    start = depth = 0
    for mark in re.finditer(r"\{|\}|;", text):
        if depth or mark[0] != "{" or not _OPENS_SCOPE.search(text, start, mark.start()):
            depth = max(depth + (mark[0] == "{") - (mark[0] == "}"), 0)
        if depth == 0 and not (mark[0] == "}" and _GOES_ON.match(text, mark.end())):
            yield start, mark.end()
            start = mark.end()
    yield start, len(text)


def _names(head: str) -> frozenset[str]:
    if re.search(r"\boperator\b", head):  # It is found by its operands' types.
        types = re.findall(r"(\w+)\s*::\s*operator|\b([A-Z]\w+)(?:\s*const)?\s*[&<]", head)
        return frozenset(map("".join, types))
    for nested, stand_in in ((r"\([^()]*\)", "\0"), (r"<[^<>]*>|\[\[.*?\]\]", " ")):
        count = 1
        while count:
            head, count = re.subn(nested, stand_in, head)
    head = head.replace("\0", "()")
    for naming in _NAMINGS:
        if matches := [match.groupdict("") for match in naming.finditer(head)]:
            functions = [match.get("function", "") for match in matches]
            scopes = re.findall(r"\w+", " ".join(match["scope"] for match in matches))
            names = (*functions, *scopes, *(f"{scope}::" for scope in scopes))
            return frozenset(name for name in names if not _NO_NAMES.fullmatch(name.rstrip(":")))
    return frozenset()
