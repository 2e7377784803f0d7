"""Reads the source lines of a `.ll` file's instructions from its metadata."""

import os
import re
from collections.abc import Iterator
from functools import cached_property

from cudabuiltins.model.source import Span, decode_part
from cudabuiltins.readers.common.debug_info import origin_notes
from cudabuiltins.readers.llvm.inline import unescaped

_LOCATION = re.compile(r"[^\n]*?!dbg (!\d+)")


class DebugInfo:
    def __init__(self, text: str) -> None:
        self._text = text

    def notes(self, offset: int) -> tuple[tuple[Span, str], ...]:
        """The notes for the instruction whose operands end at an offset."""
        location = _LOCATION.match(self._text, offset)
        return origin_notes(self._places(location[1])) if location else ()

    @cached_property
    def _nodes(self) -> dict[str, str]:
        return dict(re.findall(r"\n(!\d+) = (.*)", self._text))

    def _field(self, node: str, name: str) -> str:
        match = re.search(rf'\b{name}: ("[^"]*"|[^,)]+)', self._nodes.get(node, ""))
        return match[1] if match else ""

    def _places(self, location: str) -> Iterator[Span | None]:
        seen = set()
        while location and location not in seen:
            seen.add(location)
            yield self._place(location)
            location = self._field(location, "inlinedAt")

    def _place(self, location: str) -> Span | None:
        line = int(self._field(location, "line") or 0)
        column = int(self._field(location, "column") or 0)
        file = self._field(self._field(location, "scope"), "file")
        folder = unescaped(self._field(file, "directory").strip('"'))
        name = unescaped(self._field(file, "filename").strip('"'))
        return Span(decode_part(os.path.join(folder, name)), line, max(column, 1)) if line and name else None
