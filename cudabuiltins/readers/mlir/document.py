"""The outline of an MLIR file: its braces, its ops, its aliases and what defines each value.

Unknown ops have unknown syntax, so there is no full parse. The text is checked for what holds whatever the
ops are, and then only the parts that an asynchronous op leads to are read.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source
from cudabuiltins.readers.common.lists import closing
from cudabuiltins.readers.common.scanning import offsets
from cudabuiltins.readers.mlir.tokens import BRACKET, OP_NAME, PARTNERS, RESULTS, USE
from cudabuiltins.readers.mlir.wellformed import MAX_NESTING, Checks, not_mlir

_INERT = re.compile(r'("(?:[^"\\\n]++|\\.)*+")|//[^\r\n]*')
_NEXT_OP = rf"{RESULTS}|{OP_NAME}(?![\w.]|\s*=)|\^|return\b|[#!]\w+\s*="
_GROUP = r"[(\[{](?:[^(\[{}\])]++|[(\[{][^(\[{}\])]*+[}\])])*+[}\])]"
#: It stops at the next op, or at brackets that nest more than two deep.
_OP_TEXT = re.compile(rf"(?:[^\s(\[{{}}\])]++|\s++(?!{_NEXT_OP})|{_GROUP})*+", re.ASCII)
#: It takes the op's name only after a sole result.
_DEFINITION = re.compile(
    rf"(%((?<!,%)(?<!, %))?[\w$.-]++)(?:\s*+=\s*+(?(2)({OP_NAME})?)|:\d++\s*+=)", re.ASCII
)
_ALIAS = re.compile(r"\n[ \t]*+([#!][\w$]+)\s*=\s*([^<\n]*)")
_ALIAS_USE = re.compile(r"[#!][A-Za-z_][\w$]*(?![\w$.<])")
_LONGEST_TYPE = 100_000
_OPENERS = tuple(PARTNERS.values())
_LOCATION = re.compile(r"loc\((?<=\bloc\()")
_FUNCTION = re.compile(r"\.(?:(?<=\w\.)func|(?<=\bgpu\.)launch)\b")
_AFTER_REGION = re.compile(rf"\}}\s*(?=(?:{RESULTS}\s*)?{OP_NAME}(?![\w.]|\s*=))")
_ANY_OP = re.compile(rf"\s*(?:{RESULTS}\s*)?(?:{OP_NAME}|call)")
#: What follows a name where it is introduced.
_INTRODUCES = re.compile(r"(?::\d+)?(?:\s*,\s*%[\w$.-]+(?::\d+)?)*\s*=")
_OWNER = re.compile(rf"\s*(?:\}}|(?:{RESULTS}\s*)?(?:{OP_NAME}(?![\w.]|\s*=)|module))")


class Op(NamedTuple):
    name: str
    start: int
    #: All after its name, up to the next op.
    text: str
    generic: bool

    @property
    def text_start(self) -> int:
        return self.start + len(self.name) + (2 if self.generic else 0)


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
    """The text without its comments and the contents of its strings. Offsets hold."""
    parts: list[str] = []
    done = 0
    for start in offsets(text, "//", '"'):
        if start >= done and (match := _INERT.match(text, start)):
            parts += text[done:start], _emptied(match[1]) if match[1] else " " * len(match[0])
            done = match.end()
    return "".join([*parts, text[done:]])


@lru_cache(maxsize=1024)
def _emptied(text: str) -> str:
    """A string with its contents blanked, unless they may be a name."""
    return text if re.fullmatch(r'"[\w.]*"', text) else f'"{"_" * (len(text) - 2)}"'


def _header(start: int, text: str) -> Header:
    """The header in a text that may start with other ops, and their regions, on the same line."""
    earlier = max(map(re.Match.end, _AFTER_REGION.finditer(text)), default=0)
    return Header(start + earlier, text[earlier:], _FUNCTION.search(text, earlier) is not None)


class Document:
    def __init__(self, source: Source) -> None:
        self.source = source
        #: One character to a byte.
        self.raw = source.text
        #: The same, without comments and the contents of strings.
        self.text = _blanked(self.raw)
        checks = Checks(source, self.text)
        checks.characters()
        checks.strings()
        self._definitions = self._find_definitions(checks)
        checks.brackets()
        #: The offset of each brace, and the region before the first and after each.
        self._starts = offsets(self.text, r"\{", r"\}")
        self._regions = self._outline(checks)
        self._aliases = self._find_aliases()
        self._alias_starts = sorted(start for known in self._aliases.values() for start, _ in known)

    def fault(self, offset: int, message: str) -> Error:
        return not_mlir(self.source, offset, message)

    def _find_definitions(self, checks: Checks) -> dict[str, list[re.Match[str]]]:
        definitions = defaultdict(list)
        for each in _DEFINITION.finditer(self.text):
            definitions[each[1]].append(each)
            if not each[3]:
                checks.op_follows(each.start())
        return definitions

    def _find_aliases(self) -> dict[str, list[tuple[int, str]]]:
        """The offset and the meaning of each alias. A split file may define one several times."""
        aliases = defaultdict(list)
        for alias in _ALIAS.finditer("\n" + self.text):
            start, end = alias.start(2) - 1, alias.end() - 1
            if self.text.startswith("<", end):
                end = closing(self.text, end) + 1
            aliases[alias[1]].append((alias.start(), self.text[start:end].strip()))
        return aliases

    def _outline(self, checks: Checks) -> list[Region | None]:
        regions: list[Region | None] = [None]
        after_brace = 0
        for offset in self._starts:
            current = regions[-1]
            if current is None:
                checks.top_level(after_brace, offset)
            if self.text[offset] == "{":
                regions.append(Region(offset, len(self.text), current))
            else:
                assert current
                current.end = offset
                regions.append(current.outer)
            after_brace = offset + 1
        checks.ending(after_brace)
        return regions

    @property
    def regions(self) -> Iterable[Region]:
        """All the regions, in the order in which they start."""
        return dict.fromkeys(filter(None, self._regions))

    def region_at(self, offset: int) -> Region | None:
        return self._regions[bisect_right(self._starts, offset)]

    def header(self, region: Region) -> Header:
        at = region.start
        while region.header is None:
            line = self.text.rfind("\n", 0, at) + 1
            start = max(line, region.outer.start + 1 if region.outer else 0)
            text = self.text[start : region.start]
            if start > line or line == 0 or _OWNER.match(text):
                region.header = _header(start, text)
            at = line - 1
        return region.header

    def op_at(self, start: int, name: str) -> Op:
        begin = start + len(name)
        text = self.text[begin : self._op_end(begin)].rstrip()
        if "loc(" in text and (location := _LOCATION.search(text)):
            text = text[: location.start()].rstrip()
        return Op(name.strip('"'), start, text, name[0] == '"')

    def _op_end(self, at: int) -> int:
        while (plain := _OP_TEXT.match(self.text, at)) and self.text.startswith(_OPENERS, plain.end()):
            depth = 0
            for mark in BRACKET.finditer(self.text, plain.end()):
                depth += -1 if mark[0] in PARTNERS else 1
                if depth == 0:
                    at = mark.end()
                    break
        return plain.end() if plain else at

    def statement_end(self, start: int) -> int:
        """The end of the op at an offset, past all its regions and the rest of that line."""
        outer = self.region_at(start)
        limit = outer.end if outer else len(self.text)
        name = _ANY_OP.match(self.text, start)
        end = self._op_end(name.end()) if name else start
        while (end := self.text.find("\n", end, limit)) >= 0:
            region = self.region_at(end)
            if region is None or region is outer:
                return end
            end = region.end
        return limit

    def introduction(self, name: str, use: int) -> int | None:
        """The start of the op that last gave a name to one of its results or to an argument of its own."""
        name = name.partition("#")[0]
        start = self._top_level_start(use)
        while (use := self.text.rfind(name, start, use)) >= 0:
            if _INTRODUCES.match(self.text, use + len(name)):
                return self.text.rfind("\n", 0, use) + 1
        return None

    def _top_level_start(self, offset: int) -> int:
        region = self.region_at(offset)
        while region and region.outer:
            region = region.outer
        return self.header(region).start if region else 0

    def aliases_before(self, offset: int) -> int:
        """How many aliases are defined so far. Where that is the same, so is the meaning of each."""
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

        for _ in range(MAX_NESTING):
            if not _ALIAS_USE.search(text):
                return text
            if len(text) > _LONGEST_TYPE:
                break
            text = _ALIAS_USE.sub(meaning, text)
        limits = f"{MAX_NESTING} levels or {_LONGEST_TYPE:,} characters"
        raise self.source.fault(offset, f"this op's aliases expand past the limit of {limits}")

    def definition(self, name: str, use: int) -> re.Match[str] | None:
        """The text from a value's name to its op's, if it is the one result of an op that is in scope."""
        matches = self._definitions.get(name, ())
        index = bisect_left(matches, use, key=re.Match.start)
        if not index or (match := matches[index - 1]).lastindex != 3:
            return None
        region = self._regions[bisect_right(self._starts, match.start())]
        is_in_scope = region.end > use if region else self.region_at(use) is None
        return match if is_in_scope else None

    def op_of(self, definition: re.Match[str]) -> Op:
        return self.op_at(definition.start(3), definition[3])

    def count_uses(self, name: str, defined: int) -> int:
        """How often a value is named after the place that defines it."""
        region = self.region_at(defined)
        whole_name = re.compile(rf"{re.escape(name)}(?![\w$.-])")
        return len(whole_name.findall(self.text, defined, region.end if region else len(self.text)))

    def mentions(self, name: str, use: int) -> bool:
        """Whether a value's name stands where it may be defined: earlier, or in a later block."""
        name = name.partition("#")[0]
        if self._stands_between(name, self._top_level_start(use), use):
            return True
        region = self.region_at(use)
        while region:
            label = self.text.find("^", use, region.end)
            if label >= 0 and self._stands_between(name, label, region.end):
                return True
            region = None if self.header(region).function else region.outer
        return False

    def _stands_between(self, name: str, start: int, end: int) -> bool:
        while (end := self.text.rfind(name, start, end)) >= 0:
            if (whole := USE.match(self.text, end)) and whole[0].partition("#")[0] == name:
                return True
        return False
