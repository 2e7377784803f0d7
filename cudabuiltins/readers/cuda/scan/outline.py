"""Cuts a file's text into its macros and its declarations at namespace scope, with no parser.

It is a guess that spares most of a large library's headers their parse. It can misname a declaration whose
head is unusual. Then a header that only calls that declaration is not parsed by itself, and its calls are
judged only in the checked sources that include it.
"""

import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.model.source import Source, once_per_source
from cudabuiltins.readers.common.scanning import any_between
from cudabuiltins.readers.cuda.scan.suspects import suspect_offsets
from cudabuiltins.readers.cuda.text.lexing import REST_OF_LINE, code_of

#: A word keeps its `::`, so that the namespace `gemm` is not taken for the function.
_WORD = re.compile(r"[A-Za-z_]\w*(?:::)?")
_DIRECTIVE = re.compile(r"#[ \t]*(?:define[ \t]+(\w+))?" + REST_OF_LINE.decode())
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
    start: int
    end: int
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


@once_per_source
def outline(source: Source, ptx_functions: bool = False) -> list[Declaration] | None:
    """A file's declarations. It has none if its braces do not match, as where two `#if` branches open one."""
    suspects = suspect_offsets(source, ptx_functions)
    code = code_of(source).decode("latin-1")
    macros = [
        Declaration(
            *line.span(), frozenset([line[1]]), words_of(line[0]), any_between(suspects, *line.span())
        )
        for line in _DIRECTIVE.finditer(code)
        if line[1]
    ]
    text = _DIRECTIVE.sub(lambda line: " " * len(line[0]), code)
    if text.count("{") != text.count("}"):
        return None
    declarations = [_declaration(text, start, end, suspects) for start, end in _stretches(text)]
    return [macro._replace(macro=True) for macro in macros] + declarations


def _declaration(text: str, start: int, end: int, suspects: list[int]) -> Declaration:
    whole = text[start:end]
    head = whole.partition("{")[0]
    if re.search(r"\bnamespace\b", head):  # What it holds goes by its own name.
        head = head.partition("namespace")[0]
    words = words_of(whole)
    return Declaration(
        start,
        end,
        _names(head),
        words,
        holds_operation=any_between(suspects, start, end),
        template=re.match(r"\s*template\s*<\s*\w", head) is not None,
        head=words_of(head),
        has_code="(" in whole or "template" in words,
    )


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    """Where each declaration starts and ends. The braces of a namespace do not count."""
    start = depth = 0
    for mark in re.finditer(r"\{|\}|;", text):
        if mark[0] == "}":
            depth = max(depth - 1, 0)
        elif mark[0] == "{" and (depth or not _OPENS_SCOPE.search(text, start, mark.start())):
            depth += 1
        if depth == 0 and not (mark[0] == "}" and _GOES_ON.match(text, mark.end())):
            yield start, mark.end()
            start = mark.end()
    yield start, len(text)


def _names(head: str) -> frozenset[str]:
    if re.search(r"\boperator\b", head):  # It is found by its operands' types.
        types = re.findall(r"(\w+)\s*::\s*operator|\b([A-Z]\w+)(?:\s*const)?\s*[&<]", head)
        return frozenset(map("".join, types))
    head = _without_brackets(head)
    for naming in _NAMINGS:
        if matches := [match.groupdict("") for match in naming.finditer(head)]:
            functions = [match.get("function", "") for match in matches]
            scopes = re.findall(r"\w+", " ".join(match["scope"] for match in matches))
            names = (*functions, *scopes, *(f"{scope}::" for scope in scopes))
            return frozenset(name for name in names if not _NO_NAMES.fullmatch(name.rstrip(":")))
    return frozenset()


def _without_brackets(head: str) -> str:
    """A head with its parentheses emptied, and with no template arguments or attributes."""
    for nested, stand_in in ((r"\([^()]*\)", "\0"), (r"<[^<>]*>|\[\[.*?\]\]", " ")):
        count = 1
        while count:
            head, count = re.subn(nested, stand_in, head)
    return head.replace("\0", "()")
