"""Refuses text that cannot be MLIR, whatever its ops are."""

import re

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source
from cudabuiltins.readers.mlir.tokens import BRACKET, OP_NAME, PARTNERS, RESULTS

MAX_NESTING = 200
_STRAY = re.compile(r"[^\t\n\r -:<-\[\]^_a-~]")
_PLAIN_BYTES = bytes(code for code in range(128) if not (_STRAY.match(chr(code)) or BRACKET.match(chr(code))))
_NO_BREAK_SPACE = "\xc2\xa0"
_NO_OP = re.compile(rf"\n[ \t]*{RESULTS}\s*(?![\s%\"]|\w+\.\w|call\b|constant\b|unrealized_)")
_TOP_LEVEL = re.compile(rf"\s*(?:\Z|[#!][\w$.]+\s*=\s*\S|(?:{RESULTS}\s*)?{OP_NAME}|module\b|\{{-#)")
_UNINDENTED = re.compile(r"^[^\s)>}\]].*", re.MULTILINE)
_UNFINISHED = re.compile(r"(?:[=:,<@%!#.]|->|\bmodule|\bfunc\s+@[\w$.]*(?:\(.*)?|\bfunc)\s*\Z")


def not_mlir(source: Source, offset: int, message: str) -> Error:
    return source.fault(offset, f"not valid MLIR: {message}")


class Checks:
    """Each check raises the first fault of its kind in a text that has no comments."""

    def __init__(self, source: Source, text: str) -> None:
        self._source = source
        self._text = text
        #: The brackets, and any characters that do not belong.
        self._unusual = text.encode("latin-1").translate(None, _PLAIN_BYTES)

    def _fault(self, offset: int, message: str) -> Error:
        return not_mlir(self._source, offset, message)

    def characters(self) -> None:
        stray = self._unusual.translate(None, b"()[]{}") and _STRAY.search(self._text)
        if not stray:
            return
        message = "unexpected character"
        if self._text.startswith(_NO_BREAK_SPACE, stray.start()):
            message += "; it is a no-break space, as web pages use"
        raise self._fault(stray.start(), message)

    def strings(self) -> None:
        if self._text.count('"') % 2:
            line = next(line for line in re.finditer(r".+", self._text) if line[0].count('"') % 2)
            raise self._fault(line.start() + line[0].rindex('"'), "a string is not closed")

    def op_follows(self, result: int) -> None:
        """Check that a line which starts with results goes on with an op."""
        if bare := _NO_OP.match(self._text, self._text.rfind("\n", 0, result)):
            raise self._fault(bare.end(), "expected an op's name")

    def brackets(self) -> None:
        unpaired = self._unusual
        for _ in range(MAX_NESTING):
            unpaired = unpaired.replace(b"()", b"").replace(b"[]", b"").replace(b"{}", b"")
        if unpaired:
            raise self._unbalanced()

    def _unbalanced(self) -> Error:
        opened: list[re.Match[str]] = []
        for mark in BRACKET.finditer(self._text):
            if mark[0] not in PARTNERS:
                opened.append(mark)
            elif not opened or opened.pop()[0] != PARTNERS[mark[0]]:
                return self._fault(mark.start(), f"unexpected `{mark[0]}`")
            if len(opened) > MAX_NESTING:
                return self._fault(mark.start(), f"brackets nest deeper than the limit of {MAX_NESTING}")
        last = opened[-1]
        return self._fault(last.start(), f"this `{last[0]}` is never closed; is the file cut short?")

    def top_level(self, start: int, end: int) -> None:
        """Check that each line outside all braces starts an alias or an op, unless it is indented."""
        for line in _UNINDENTED.finditer(self._text, start, end):
            if not _TOP_LEVEL.match(self._text, line.start()):
                raise self._fault(line.start(), "expected an op or an alias")

    def ending(self, start: int) -> None:
        """Check the text after the last brace."""
        self.top_level(start, len(self._text))
        rest = self._text[start:]
        if start == 0 and not _TOP_LEVEL.match(rest):
            raise self._fault(len(rest) - len(rest.lstrip()), "expected an op or an alias")
        if _UNFINISHED.search(rest) or rest.count("<") > rest.count(">") + rest.count("<="):
            raise self._fault(len(self._text) - 1, "the file ends inside an op or an alias")
