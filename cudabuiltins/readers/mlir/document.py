"""The outline of an MLIR file: its braces, its ops, its aliases and what defines each value.

Unknown ops have unknown syntax, so there is no full parse. The text is checked for what holds whatever the
ops are, and then only the parts that an asynchronous op leads to are read.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source
from cudabuiltins.readers.lists import closing

VALUE = r"%[\w$.-]+(?:#\d+)?"
_RESULTS = r"%[\w$.-]+(?::\d+)?(?:\s*,\s*%[\w$.-]+(?::\d+)?)*\s*="
_NAME = r'"?[a-z_]\w*\.[\w.]*\w"?'
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_BLANKED = re.compile(rf"{_STRING}|//[^\r\n]*")
_STRAY = re.compile(r"[^\t\n\r -:<-\[\]^_a-~]")
_NEXT_OP = rf"{_RESULTS}|{_NAME}(?![\w.]|\s*=)|\^|return\b|[#!]\w+\s*="
_OP_END = re.compile(
    r"\(|\[|\{|\}|\]|\)|" + "|".join(f'{space}(?=[%#!^"a-z_])(?:{_NEXT_OP})' for space in " \n\t")
)
_DEFINITION = re.compile(rf"(%[\w$.-]++)\s*+=\s*({_NAME})?")
_NO_OP = re.compile(rf"\n[ \t]*{_RESULTS}\s*(?![\s%\"]|\w+\.\w|call\b|constant\b|unrealized_)")
_TOP_LEVEL = re.compile(rf"\s*(?:\Z|[#!][\w$.]+\s*=\s*\S|(?:{_RESULTS}\s*)?{_NAME}|module\b|\{{-#)")
_ALIAS = re.compile(r"\n[ \t]*([#!][\w$]+)\s*=\s*([^<\n]*)")
_PARTNERS = {")": "(", "]": "[", "}": "{"}
_NOT_BRACKETS = bytes(set(range(256)) - set(b"()[]{}"))
MAX_NESTING = 200


class Op(NamedTuple):
    name: str
    start: int
    #: All after its name, up to the next op.
    text: str
    generic: bool


@dataclass(eq=False, slots=True)
class Region:
    """A pair of braces."""

    start: int
    end: int
    outer: "Region | None"


def _blank(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "/":
        return " " * len(text)
    return text if re.fullmatch(r'"[\w.]*"', text) else f'"{"_" * (len(text) - 2)}"'


class Document:
    def __init__(self, source: Source) -> None:
        self.source = source
        #: One character to a byte.
        self.raw = source.data.decode("latin-1").replace("\xef\xbb\xbf", "   ", 1)
        #: The same, without comments and the contents of strings.
        self.text = _BLANKED.sub(_blank, self.raw)
        self._check_characters()
        self._starts: list[int] = []
        self._regions: list[Region | None] = []
        self._outline()
        self._aliases: dict[str, list[tuple[int, str]]] = {}
        for alias in _ALIAS.finditer("\n" + self.text):
            start, end = alias.start(2) - 1, alias.end() - 1
            end = closing(self.text, end) + 1 if self.text.startswith("<", end) else end
            self._aliases.setdefault(alias[1], []).append((alias.start(), self.text[start:end].strip()))
        self._ops: dict[int, Op] = {}

    @cached_property
    def _definitions(self) -> dict[str, list[re.Match[str]]]:
        table: dict[str, list[re.Match[str]]] = {}
        for each in _DEFINITION.finditer(self.text):
            table.setdefault(each[1], []).append(each)
        return table

    def fault(self, offset: int, message: str) -> Error:
        return self.source.fault(offset, f"not valid MLIR: {message}")

    def _check_characters(self) -> None:
        text = self.text
        if stray := _STRAY.search(text):
            pasted = "; it is a no-break space, as web pages use" * text.startswith("\xc2\xa0", stray.start())
            raise self.fault(stray.start(), f"unexpected character{pasted}")
        if text.count('"') % 2:
            line = next(line for line in re.finditer(r".+", text) if line[0].count('"') % 2)
            raise self.fault(line.start() + line[0].rindex('"'), "a string is not closed")
        if result := _NO_OP.search(text):
            raise self.fault(result.end(), "expected an op's name")
        brackets = text.encode("latin-1").translate(None, _NOT_BRACKETS)
        for _ in range(MAX_NESTING):
            brackets = brackets.replace(b"()", b"").replace(b"[]", b"").replace(b"{}", b"")
        if brackets:
            raise self._unbalanced()

    def _unbalanced(self) -> Error:
        opened: list[re.Match[str]] = []
        for mark in re.finditer(r"[(\[{}\])]", self.text):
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
        marks = [(mark.start(), mark[0]) for mark in re.finditer(r"\{|\}", self.text)]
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
        index = bisect_right(self._starts, offset) - 1
        return self._regions[index] if index >= 0 else None

    def header(self, region: Region) -> tuple[int, str]:
        """Where the op that owns a region starts, and its text up to the region."""
        at = region.start
        while True:
            line = self.text.rfind("\n", 0, at) + 1
            start = max(line, region.outer.start + 1 if region.outer else 0)
            text = self.text[start : region.start]
            if (
                start > line
                or line == 0
                or re.match(rf"\s*(?:\}}|(?:{_RESULTS}\s*)?(?:{_NAME}(?![\w.]|\s*=)|module))", text)
            ):
                return start, text
            at = line - 1

    def op_at(self, start: int, name: str) -> Op:
        if start not in self._ops:
            begin = start + len(name)
            text = self.text[begin : self._op_end(begin)].rstrip()
            if "loc(" in text:
                text = re.sub(r"\s*\bloc\(.*", "", text, flags=re.DOTALL)
            self._ops[start] = Op(name.strip('"'), start, text, name.startswith('"'))
        return self._ops[start]

    def _op_end(self, begin: int) -> int:
        depth = 0
        for mark in _OP_END.finditer(self.text, begin):
            depth += (mark[0] in ("(", "[", "{")) - (mark[0] in _PARTNERS)
            if depth < 0 or (depth == 0 and mark[0] not in _PARTNERS):
                return mark.start()
        return len(self.text)

    def expanded(self, text: str, offset: int) -> str:
        """The text with the aliases that are in force at `offset` filled in."""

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

    def definition(self, name: str, use: int) -> Op | None:
        """The op that gives a value, if it is the one result of an op that is in scope."""
        matches = self._definitions.get(name, [])
        index = bisect_left(matches, use, key=re.Match.start) - 1
        if index < 0 or not (match := matches[index])[2]:
            return None
        region = self.region_at(match.start())
        in_scope = region.end > use if region else self.region_at(use) is None
        if not in_scope or self.text.endswith((",", ", "), 0, match.start()):
            return None
        return self.op_at(match.start(2), match[2])

    def enclosing(self, offset: int) -> Iterator[Region | None]:
        """The regions around a place, innermost first; or one None if there is none."""
        region = self.region_at(offset)
        yield region
        while region and region.outer:
            region = region.outer
            yield region
