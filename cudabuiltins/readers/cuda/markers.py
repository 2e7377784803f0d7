"""Finds asynchronous operations in a file's text, so that none is lost where the parser does not go."""

import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Iterator
from string import ascii_letters, digits
from typing import NamedTuple

from cudabuiltins.model.source import Source, decode, once_per_source
from cudabuiltins.readers.ptx.template import INSTRUCTION

_INSTRUCTION = re.compile(INSTRUCTION.pattern.encode())
#: What a wrapper around an operation is likely to be called.
WRAPPER_NAME = re.compile(rb"cp_?async|memcpy_async|mbarrier_|tma_(?:load|store)")
_OPERATION = (
    rb"__nvvm_(?:cp_async|mbarrier)\w*"
    rb"|(?:__pipeline_(?:memcpy_async|commit|wait_prior|arrive_on)|__nv_memcpy_async_shared_global_\d+"
    rb"|__mbarrier_(?:init|inval|arrive|t\w+_wait|token_pending)\w*|memcpy_async(?:_tx)?|barrier_\w+_tx"
    rb"|(?:(?<=ptx::)|(?<=cde::)|(?<=experimental::))(?:cp_(?:reduce_)?async|mbarrier|fence_(?:proxy_(?:async|tensormap)|mbarrier))\w*)"
    rb"(?=\s*[(<])"
)
_HINTS = (
    b"cp.as",
    b"cp.reduce",
    b"mbarrier",
    b"fence.proxy",
    b"fence_proxy",
    b"_async",
    b"__pipeline_",
    b"barrier_",
)
_NAME_PARTS = (b"_async", b"barrier_", b"__pipeline_", b"mbarrier", b"fence_proxy")
_WORD_BYTES = (ascii_letters + digits + "_").encode()
_ASM = re.compile(rb"(?:asm|ASM)\w*\s*(?:(?:__)?volatile(?:__)?\s*)?\(")
# Each of these starts with a plain character, which lets a search pass quickly over the rest.
_COMMENT = rb"//(?:[^\r\n\\]++|\\\r?\n|\\)*+|/\*.*?(?:\*/|\Z)"
_STRING = (
    rb'"(?<=R")(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"'
    rb'|"(?:[^"\\\r\n]++|\\\r\n|\\.)*+"'
    rb"|'(?<!\w')(?:\\.|[^'\\\r\n])*'"
)
_INERT = re.compile(_COMMENT + b"|" + _STRING, re.DOTALL)
_DIRECTIVE = re.compile(rb"\#[ \t]*(if|ifn?def|el\w+|endif|define|undef|include|error|warning)\b")
_LOGICAL_LINE = re.compile(rb"(?:[^\r\n\\/]++|\\\r?\n|/\*.*?\*/|[^\r\n])*+", re.DOTALL)
_PARENTHESES = re.compile(b"|".join([_COMMENT, _STRING, rb"\(|\)|;"]), re.DOTALL)
_NAMESPACE = re.compile(rb"\b(?:cuda(?:::\w+)*|cg|cde|cooperative_groups)::\Z")
_CUDA_WORDS = rb"(?P<word>\b__(?:global|device|host)__\b|\(\(\s*(?:global|device|host)\s*\)\))"
_ASKED_ABOUT = re.compile(rb"(?:__has_builtin|defined)\s*\(\s*\Z")


class Condition(NamedTuple):
    offset: int  # of the directive that opens the branch
    text: str


class Marker(NamedTuple):
    offset: int
    name: str
    conditions: tuple[Condition, ...]  # of the `#if`s around it, outermost first
    macro: str | None  # the macro whose definition it stands in
    #: False for a name that may be anybody's: a macro, or a function with no namespace of NVIDIA's.
    certain: bool = True


class Markers(NamedTuple):
    found: list[Marker]
    #: The macros that hold an operation, whose uses are markers too.
    macros: frozenset[str]


def markers_of(source: Source, macros: frozenset[str] = frozenset()) -> Markers:
    """The operations in a file, and its uses of `macros` and of its own macros that hold one."""
    own = _markers(source, frozenset())
    return own if macros <= own.macros else _markers(source, macros)


@once_per_source
def _markers(source: Source, macros: frozenset[str]) -> Markers:
    if not any(word in source.data for word in (*_HINTS, *map(str.encode, macros))):
        return Markers([], frozenset())
    code, strings = without_inert_text(source.data)
    while True:
        found = _scan(source.data, code, strings, macros)
        holders = frozenset(marker.macro for marker in found if marker.macro)
        if holders <= macros:
            return Markers(found, holders)
        macros |= holders


def may_hold_operations(source: Source) -> bool:
    return bool(markers_of(source).found or suspect_offsets(source))


@once_per_source
def suspect_offsets(source: Source) -> list[int]:
    """Where an operation may be, in order. It errs toward too many, as where `##` might paste a name."""
    data = source.data
    pasted = b"__nvvm" in data and b"##" in data
    if not (pasted or any(word in data for word in _HINTS)):
        return []
    code, strings = without_inert_text(data)
    texts = (each for each in strings if any(_instructions(each[0], in_asm=False)))
    names = (*re.finditer(rb"cuda::ptx", code), *(re.finditer(rb"__nvvm", code) if pasted else ()))
    return sorted(
        [*(each.start() for each in (*texts, *names)), *(each.offset for each in markers_of(source).found)]
    )


def markers_between(source: Source, start: int, end: int) -> list[Marker]:
    found = markers_of(source).found
    return found[bisect_left(found, (start,)) : bisect_left(found, (end,))]


def statement_end(data: bytes, start: int) -> int:
    """Where the parentheses that open next are closed. Only a macro's inner ones may hold a `;`."""
    depth = 0
    for token in _PARENTHESES.finditer(data, start):
        depth += (token[0] == b"(") - (token[0] == b")")
        if token[0] in (b";", b")") and depth <= (token[0] == b";"):
            return token.end()
    return len(data)


@once_per_source
def uses_cuda_attributes(source: Source, in_macros: bool = False) -> bool:
    """Whether the file says where functions run. A macro that might say so counts only with `in_macros`."""
    passed_over = [_COMMENT, _STRING, *[rb"\#[ \t]*\w+" + _LOGICAL_LINE.pattern] * (not in_macros)]
    if not any(word in source.data for word in (b"global", b"device", b"host")):
        return False
    tokens = re.finditer(b"|".join([*passed_over, _CUDA_WORDS]), source.data, re.DOTALL)
    return any(token["word"] for token in tokens)


def without_inert_text(data: bytes) -> tuple[bytes, list[re.Match[bytes]]]:
    """The text with comments and literals blanked, and the strings that may hold an instruction."""
    strings = []

    def blank(token: re.Match[bytes]) -> bytes:
        text = token[0]
        if text[0] == ord('"') and (b"cp." in text or b"mbarrier." in text or b"fence." in text):
            strings.append(token)
        return b" " * len(text)

    return _INERT.sub(blank, data), strings


def _names(code: bytes, macros: frozenset[str]) -> Iterator[re.Match[bytes]]:
    wanted = re.compile(b"|".join([_OPERATION, *(re.escape(name.encode()) + rb"\b" for name in macros)]))
    starts = set()
    for part in (*_NAME_PARTS, *map(str.encode, macros)):
        at = code.find(part)
        while at >= 0:
            before = code[max(at - 64, 0) : at]
            starts.add(at - len(before) + len(before.rstrip(_WORD_BYTES)))
            at = code.find(part, at + len(part))
    return filter(None, (wanted.match(code, start) for start in starts))


def _is_in_asm(code: bytes, offset: int) -> bool:
    start = code.rfind(b";", 0, offset) + 1
    return any(statement_end(code, each.start()) > offset for each in _ASM.finditer(code, start, offset))


def _starts_line(code: bytes, offset: int) -> bool:
    before = code[max(offset - 200, 0) : offset].rstrip(b" \t")
    return before in (b"", BOM_UTF8) or before.endswith((b"\n", b"\r"))


def _scan(data: bytes, code: bytes, strings: list[re.Match[bytes]], macros: frozenset[str]) -> list[Marker]:
    directives = (each for each in _DIRECTIVE.finditer(code) if _starts_line(code, each.start()))
    found = []
    conditions = _Conditions()
    directive_end = body_start = 0
    macro: str | None = None
    for token in sorted([*directives, *strings, *_names(code, macros)], key=re.Match.start):
        start = token.start()
        inside = macro if start < directive_end else None
        if token.re is _DIRECTIVE:
            line = _LOGICAL_LINE.match(data, token.end())
            assert line
            directive_end = line.end()
            conditions.follow(token[1].decode(), line[0], token.start(1))
            defined = re.match(rb"\s*(\w+)", line[0]) if token[1] == b"define" else None
            macro = decode(defined[1]) if defined else None
            body_start = token.end() + defined.end() if defined else directive_end
        elif start < body_start or conditions.never:
            continue
        elif token.re is _INERT:
            in_asm = _is_in_asm(code, start)
            for offset, name in _instructions(token[0], in_asm) if in_asm or inside else ():
                found.append(Marker(start + offset, name, conditions.current, inside))
        elif not _ASKED_ABOUT.search(code, max(0, start - 40), start):
            certain = token[0].startswith(b"__nvvm") or _NAMESPACE.search(code, max(0, start - 40), start)
            found.append(Marker(start, decode(token[0]), conditions.current, inside, bool(certain)))
    return found


def _instructions(string: bytes, in_asm: bool) -> Iterator[tuple[int, str]]:
    """A string in a macro may be a piece of a template, unless it reads like a sentence."""
    if in_asm or not re.search(rb"[a-z] +[a-z]+ ", string):
        code = re.sub(rb"//.*?(?:\\n|\n|\Z)|/\*.*?\*/", lambda comment: b" " * len(comment[0]), string)
        yield from ((match.start(), decode(match[0])) for match in _INSTRUCTION.finditer(code))


class _Conditions:
    """The stack of open `#if`s."""

    def __init__(self) -> None:
        #: For each, the conditions of its branches so far; an `#else` adds `1`.
        self._branches: list[list[str]] = []
        self.current: tuple[Condition, ...] = ()
        #: Whether this is code that someone switched off for good.
        self.never = False

    def follow(self, directive: str, rest: bytes, offset: int) -> None:
        if not directive.startswith("if") and not (self._branches and directive.startswith(("el", "endif"))):
            return
        text = " ".join(decode(re.sub(_COMMENT + rb"|\\\r?\n", b" ", rest, flags=re.DOTALL)).split())
        if directive.endswith("def"):
            text = f"{'!' * directive.endswith('ndef')}defined({text})"
        earlier = [] if directive.startswith("if") else self._branches.pop()
        self.current = self.current[: len(self._branches)]
        if directive != "endif":
            self._branches.append([*earlier, "1" if directive == "else" else text])
            parts = [*(f"!({each})" for each in earlier), *([] if directive == "else" else [text])]
            self.current += (Condition(offset, " && ".join(parts)),)
        self.never = any(own in ("0", "false") or "1" in before for *before, own in self._branches)
