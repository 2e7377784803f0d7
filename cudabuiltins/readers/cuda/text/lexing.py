"""Tells a file's code from its comments and literals, with no parser."""

import re
from collections.abc import Iterator

from cudabuiltins.model.source import Source, once_per_source

#: The rest of a line, and the lines that a backslash joins to it.
REST_OF_LINE = rb"(?:[^\r\n\\]++|\\\r?\n|\\)*+"
# Each of these starts with a plain character, which lets a search pass quickly over the rest.
COMMENT = b"//" + REST_OF_LINE + rb"|/\*.*?(?:\*/|\Z)"
LITERAL = (
    rb'"(?<=R")(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"'
    rb'|"(?:[^"\\\r\n]++|\\\r\n|\\.)*+"'
    rb"|'(?<!\w')(?:\\.|[^'\\\r\n])*'"
)
LOGICAL_LINE = rb"(?:[^\r\n\\/]++|\\\r?\n|/\*.*?\*/|[^\r\n])*+"
#: The keywords and standard names that can look like a call, a scope or the type of a declaration.
KEYWORDS = frozenset(
    b"""
    alignas alignof asm auto bool break case char class const const_cast constexpr continue decltype default
    define defined delete do double dynamic_cast else elif enum explicit extern false float for friend goto
    if inline int
    long mutable new noexcept operator register reinterpret_cast requires return short signed sizeof static
    static_assert static_cast struct switch template this true typedef typename union unsigned using void
    volatile while std cuda cub thrust nvcuda cooperative_groups offsetof int8_t int16_t int32_t int64_t
    uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t
    """.split()
)

_COMMENT_OR_LITERAL = re.compile(COMMENT + b"|" + LITERAL, re.DOTALL)
_PARENTHESES = re.compile(b"|".join([COMMENT, LITERAL, rb"\(|\)|;"]), re.DOTALL)
_STATEMENT_MARK = re.compile(rb"[;{}]")
_CUDA_ATTRIBUTE = re.compile(rb"__(?:global|device|host)__\b|\(\(\s*(?:global|device|host)\s*\)\)")
_DIRECTIVE = re.compile(b"#" + REST_OF_LINE)
#: A name before `(` or `<`, with the word before it on its line.
_CALLED = re.compile(rb"\b(?:(?P<before>\w++)[ \t]++)?(?P<name>[A-Za-z_]\w*+)\s*+[(<]")
_BEFORE_EXPRESSION = frozenset({None, b"return", b"else", b"do", b"template", b"new", b"co_await"})


@once_per_source
def _lexed(source: Source) -> tuple[bytes, list[re.Match[bytes]]]:
    strings = []

    def blank(token: re.Match[bytes]) -> bytes:
        text = token[0]
        if text[0] == ord('"') and b"." in text:
            strings.append(token)
        return b" " * len(text)

    return _COMMENT_OR_LITERAL.sub(blank, source.data), strings


def code_of(source: Source) -> bytes:
    """A file with its comments and literals blanked, so that offsets hold."""
    return _lexed(source)[0]


def dotted_strings(source: Source) -> list[re.Match[bytes]]:
    """The string literals that have a dot in them, as every instruction of interest has."""
    return _lexed(source)[1]


def without_directives(code: bytes) -> bytes:
    return _DIRECTIVE.sub(lambda line: b" " * len(line[0]), code)


def statement_end(data: bytes, start: int) -> int:
    """Where the parentheses that open next are closed. Only a macro's inner ones may hold a `;`."""
    depth = 0
    for token in _PARENTHESES.finditer(data, start):
        if token[0] == b"(":
            depth += 1
        elif token[0] == b")":
            depth -= 1
            if depth <= 0:
                return token.end()
        elif token[0] == b";" and depth <= 1:
            return token.end()
    return len(data)


def statement_around(code: bytes, offset: int) -> tuple[int, int]:
    """Where the statement at a place starts and ends, as far as semicolons and braces show."""
    start = max(code.rfind(mark, 0, offset) for mark in (b";", b"{", b"}")) + 1
    end = _STATEMENT_MARK.search(code, offset)
    return start, end.start() if end else len(code)


def calls_in(code: bytes, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    """The offset and name of what looks like a call in some code. A name after a type is a declaration."""
    for match in _CALLED.finditer(code, start, end):
        if match["before"] in _BEFORE_EXPRESSION:
            yield match.start("name"), match["name"]


@once_per_source
def uses_cuda_attributes(source: Source, in_macros: bool = False) -> bool:
    """Whether the file says where functions run. A macro that might say so counts only with `in_macros`."""
    if not any(word in source.data for word in (b"global", b"device", b"host")):
        return False
    code = code_of(source)
    return _CUDA_ATTRIBUTE.search(code if in_macros else without_directives(code)) is not None
