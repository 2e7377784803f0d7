"""Converts between places in results, which count characters from 1, and the editor's positions."""

from codecs import BOM_UTF8
from collections.abc import Callable
from typing import NamedTuple

from lsprotocol import types
from pygls.workspace import PositionCodec

from cudabuiltins.model.source import Source

_BOM = BOM_UTF8.decode()


class Text(NamedTuple):
    """A file as the editor sees it."""

    uri: str
    source: Source
    codec: PositionCodec

    def position_of(self, line: int, column: int) -> types.Position:
        before = self._unseen_start(line) + self.source.line(line)[: max(column - 1, 0)]
        return types.Position(max(line - 1, 0), self.codec.client_num_units(before))

    def range_of(self, line: int, column: int, length: int) -> types.Range:
        return types.Range(self.position_of(line, column), self.position_of(line, column + length))

    def range_of_line(self, line: int) -> types.Range:
        """A line without its indentation."""
        text = self.source.line(line)
        code = text.lstrip()
        return self.range_of(line, len(text) - len(code) + 1, len(code))

    def place_of(self, position: types.Position) -> tuple[int, int]:
        line = position.line + 1
        start = self._unseen_start(line)
        within_line = types.Position(0, position.character)
        characters = self.codec.position_from_client_units([start + self.source.line(line)], within_line)
        return line, characters.character - len(start) + 1

    def _unseen_start(self, line: int) -> str:
        """Results never count a BOM. An editor counts one only if it sends it."""
        is_sent = not self.source.is_saved and self.source.data.startswith(BOM_UTF8)
        return _BOM if line == 1 and is_sent else ""


#: Gives the text of the file at a path.
Texts = Callable[[str], Text]
