"""The outline of an MLIR file: its braces, its ops, its aliases and what defines each value.

Unknown ops have unknown syntax, so there is no full parse. The text is checked for what holds whatever the
ops are, and then only the parts that an asynchronous op leads to are read.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source
from cudabuiltins.readers.common.lists import closing
from cudabuiltins.readers.common.scanning import offsets

VALUE = r"%[\w$.-]+(?:#\d+)?"
USE = re.compile(VALUE, re.ASCII)
_RESULTS = r"%[\w$.-]++(?::\d++)?(?:\s*+,\s*+%[\w$.-]++(?::\d++)?)*+\s*+="
_NAME = r'"?[a-z_]\w*+\.[\w.]*\w"?'
_INERT = re.compile(r'("(?:[^"\\\n]++|\\.)*+")|//[^\r\n]*')
_STRAY = re.compile(r"[^\t\n\r -:<-\[\]^_a-~]")
_NEXT_OP = rf"{_RESULTS}|{_NAME}(?![\w.]|\s*=)|\^|return\b|[#!]\w+\s*="
_BRACKET = re.compile(r"[(\[{}\])]")
_GROUP = r"[(\[{](?:[^(\[{}\])]++|[(\[{][^(\[{}\])]*+[}\])])*+[}\])]"
#: It stops at the next op, or at brackets that nest more than two deep.
_OP_TEXT = re.compile(rf"(?:[^\s(\[{{}}\])]++|\s++(?!{_NEXT_OP})|{_GROUP})*+", re.ASCII)
#: It takes the op's name only after a sole result.
_DEFINITION = re.compile(rf"(%((?<!,%)(?<!, %))?[\w$.-]++)(?:\s*+=\s*+(?(2)({_NAME})?)|:\d++\s*+=)", re.ASCII)
_NO_OP = re.compile(rf"\n[ \t]*{_RESULTS}\s*(?![\s%\"]|\w+\.\w|call\b|constant\b|unrealized_)")
_TOP_LEVEL = re.compile(rf"\s*(?:\Z|[#!][\w$.]+\s*=\s*\S|(?:{_RESULTS}\s*)?{_NAME}|module\b|\{{-#)")
_ALIAS = re.compile(r"\n[ \t]*+([#!][\w$]+)\s*=\s*([^<\n]*)")
_PARTNERS = {")": "(", "]": "[", "}": "{"}
_OPENERS = tuple(_PARTNERS.values())
_LOCATION = re.compile(r"loc\((?<=\bloc\()")
_FUNCTION = re.compile(r"\.(?:(?<=\w\.)func|(?<=\bgpu\.)launch)\b")
_OWNER = re.compile(rf"\s*(?:\}}|(?:{_RESULTS}\s*)?(?:{_NAME}(?![\w.]|\s*=)|module))")
_PLAIN_BYTES = bytes(
    code for code in range(128) if not (_STRAY.match(chr(code)) or _BRACKET.match(chr(code)))
)
MAX_NESTING = 200


class Op(NamedTuple):
    name: str
    start: int
    #: All after its name, up to the next op.
    text: str
    generic: bool


class Header(NamedTuple):
    """The op that owns a region, up to the region."""

    start: int
    text: str
    function: bool


@dataclass(eq=False, slots=True)
class Region:
    """A pair of braces."""

    start: int
    end: int
    outer: "Region | None"
    header: Header | None = None


def _blanked(text: str) -> str:
    parts: list[str] = []
    done = 0
    for start in offsets(text, "//", '"'):
        if start >= done and (match := _INERT.match(text, start)):
            parts += text[done:start], _emptied(match[1]) if match[1] else " " * len(match[0])
            done = match.end()
    return "".join([*parts, text[done:]])


@lru_cache(maxsize=1024)
def _emptied(text: str) -> str:
    """A string, unless it may be a name."""
    return text if re.fullmatch(r'"[\w.]*"', text) else f'"{"_" * (len(text) - 2)}"'


class Document:
    def __init__(self, source: Source) -> None:
        self.source = source
        #: One character to a byte.
        self.raw = source.text
        #: The same, without comments and the contents of strings.
        self.text = _blanked(self.raw)
        self._definitions: dict[str, list[re.Match[str]]] = defaultdict(list)
        self._check_characters()
        self._starts: list[int] = []
        self._regions: list[Region | None] = [None]
        self._outline()
        self._aliases: dict[str, list[tuple[int, str]]] = {}
        for alias in _ALIAS.finditer("\n" + self.text):
            start, end = alias.start(2) - 1, alias.end() - 1
            end = closing(self.text, end) + 1 if self.text.startswith("<", end) else end
            self._aliases.setdefault(alias[1], []).append((alias.start(), self.text[start:end].strip()))
        self._alias_starts = sorted(start for known in self._aliases.values() for start, _ in known)

    def fault(self, offset: int, message: str) -> Error:
        return self.source.fault(offset, f"not valid MLIR: {message}")

    def _check_characters(self) -> None:
        text = self.text
        brackets = text.encode("latin-1").translate(None, _PLAIN_BYTES)
        if stray := brackets.translate(None, b"()[]{}") and _STRAY.search(text):
            pasted = "; it is a no-break space, as web pages use" * text.startswith("\xc2\xa0", stray.start())
            raise self.fault(stray.start(), f"unexpected character{pasted}")
        if text.count('"') % 2:
            line = next(line for line in re.finditer(r".+", text) if line[0].count('"') % 2)
            raise self.fault(line.start() + line[0].rindex('"'), "a string is not closed")
        for each in _DEFINITION.finditer(text):
            self._definitions[each[1]].append(each)
            if not each[3] and (result := _NO_OP.match(text, text.rfind("\n", 0, each.start()))):
                raise self.fault(result.end(), "expected an op's name")
        for _ in range(MAX_NESTING):
            brackets = brackets.replace(b"()", b"").replace(b"[]", b"").replace(b"{}", b"")
        if brackets:
            raise self._unbalanced()

    def _unbalanced(self) -> Error:
        opened: list[re.Match[str]] = []
        for mark in _BRACKET.finditer(self.text):
            if mark[0] not in _PARTNERS:
                opened.append(mark)
            elif not opened or opened.pop()[0] != _PARTNERS[mark[0]]:
                return self.fault(mark.start(), f"unexpected `{mark[0]}`")
            if len(opened) > MAX_NESTING:
                return self.fault(mark.start(), f"brackets nest deeper than the limit of {MAX_NESTING}")
        return self.fault(
            opened[-1].start(), f"this `{opened[-1][0]}` is never closed; is the file cut short?"
        )

    def _outline(self) -> None:
        marks = [(offset, self.text[offset]) for offset in offsets(self.text, r"\{", r"\}")]
        ends, opened = {}, []
        for offset, mark in marks:
            if mark == "{":
                opened.append(offset)
            else:
                ends[opened.pop()] = offset
        region: Region | None = None
        loose = 0
        for offset, mark in marks:
            if region is None:
                self._check_top_level(loose, offset)
            region = Region(offset, ends[offset], region) if mark == "{" else region and region.outer
            self._starts.append(offset)
            self._regions.append(region)
            loose = offset + 1
        self._check_top_level(loose, len(self.text), last=True)

    def _check_top_level(self, start: int, end: int, last: bool = False) -> None:
        """Outside all braces, a line that is not indented starts an alias or an op."""
        for line in re.compile(r"^[^\s)>}\]].*", re.MULTILINE).finditer(self.text, start, end):
            if not _TOP_LEVEL.match(self.text, line.start()):
                raise self.fault(line.start(), "expected an op or an alias")
        rest = self.text[start:end] if last else ""
        if start == 0 and last and not _TOP_LEVEL.match(rest):
            raise self.fault(len(rest) - len(rest.lstrip()), "expected an op or an alias")
        unfinished = re.search(r"(?:[=:,<@%!#.]|->|\bmodule|\bfunc\s+@[\w$.]*(?:\(.*)?|\bfunc)\s*\Z", rest)
        if unfinished or rest.count("<") > rest.count(">") + rest.count("<="):
            raise self.fault(end - 1, "the file ends inside an op or an alias")

    def region_at(self, offset: int) -> Region | None:
        return self._regions[bisect_right(self._starts, offset)]

    def header(self, region: Region) -> Header:
        at = region.start
        while region.header is None:
            line = self.text.rfind("\n", 0, at) + 1
            start = max(line, region.outer.start + 1 if region.outer else 0)
            text = self.text[start : region.start]
            if start > line or line == 0 or _OWNER.match(text):
                region.header = Header(start, text, bool(_FUNCTION.search(text)))
            at = line - 1
        return region.header

    def op_at(self, start: int, name: str) -> Op:
        begin = start + len(name)
        text = self.text[begin : self._op_end(begin)].rstrip()
        if "loc(" in text:
            text = text[: location.start()].rstrip() if (location := _LOCATION.search(text)) else text
        return Op(name.strip('"'), start, text, name[0] == '"')

    def _op_end(self, at: int) -> int:
        while (plain := _OP_TEXT.match(self.text, at)) and self.text.startswith(_OPENERS, plain.end()):
            depth = 0
            for mark in _BRACKET.finditer(self.text, plain.end()):
                depth += -1 if mark[0] in _PARTNERS else 1
                if depth == 0:
                    at = mark.end()
                    break
        return plain.end() if plain else at

    def aliases_before(self, offset: int) -> int:
        """Where this count is the same, so is the meaning of every alias."""
        return bisect_left(self._alias_starts, offset)

    def expanded(self, text: str, offset: int) -> str:
        """The text with the aliases that are in force at `offset` filled in."""
        if "#" not in text and "!" not in text:
            return text

        def meaning(use: re.Match[str]) -> str:
            known = self._aliases.get(use[0], [])
            index = bisect_left(known, (offset, "")) - 1
            if index < 0:
                raise self.fault(offset, f"the alias `{use[0]}` is not defined")
            return known[index][1]

        for _ in range(8):
            text, count = re.subn(r"[#!][A-Za-z_][\w$]*(?![\w$.<])", meaning, text)
            if not count or len(text) > 100_000:
                break
        return text

    def definition(self, name: str, use: int) -> re.Match[str] | None:
        """Up to the name of the op that gives a value, if it is the one result of an op that is in scope."""
        matches = self._definitions.get(name, ())
        index = bisect_left(matches, use, key=re.Match.start)
        if not index or (match := matches[index - 1]).lastindex != 3:
            return None
        region = self.region_at(match.start())
        return match if (region.end > use if region else self.region_at(use) is None) else None

    def op_of(self, definition: re.Match[str]) -> Op:
        return self.op_at(definition.start(3), definition[3])

    def mentions(self, name: str, use: int) -> bool:
        """Whether a value's name stands earlier in the same op of the top level."""
        region, name = self.region_at(use), name.partition("#")[0]
        while region and region.outer:
            region = region.outer
        start = self.header(region).start if region else 0
        while (use := self.text.rfind(name, start, use)) >= 0:
            if (whole := USE.match(self.text, use)) and whole[0].partition("#")[0] == name:
                return True
        return False
