"""Finds the asm templates whose instructions no one string literal shows.

Macros may supply or stringify their pieces, an opcode may be split over two literals, and an escape may
stand for a letter. Only a parse shows what such a template says.
"""

import re
from typing import NamedTuple

from cudabuiltins.model.source import Source, once_per_source
from cudabuiltins.readers.cuda.text.lexing import COMMENT, LITERAL, code_of

#: Stands for a piece of a template that the text does not show.
UNSEEN = b"\0"

_KEYWORD = re.compile(rb"asm(?:(?<!\wasm)|(?<=\W__asm)(?:__)?|(?<=^__asm)(?:__)?)\b")
_OPENING = rb"(?:\s++|(?:__)?(?:volatile|inline|goto)(?:__)?\b)*+\("
_PLAIN_TEXT = rb'(?:[^"\\\r\n]++|\\[nt])*+'
#: Literals with no odd escape, of which none ends in the middle of a word that the next goes on with.
_PLAIN = re.compile(_OPENING + rb'(?:\s*+"%s(?!(?<=[\w.])(?<!\\[nt])"\s*"[\w.])")++\s*+[:)]' % _PLAIN_TEXT)
_OPENS = re.compile(_OPENING)
_PIECE = re.compile(rb"(?P<blank>\s++|\\\r?\n|%s)|(?P<literal>%s)|\w++|." % (COMMENT, LITERAL), re.DOTALL)
_DIRECTIVE = re.compile(rb"\#[ \t]*(?:if|el|endif)[^\r\n]*")
_PLAIN_LITERAL = re.compile(rb'"(%s)"' % _PLAIN_TEXT)


class Assembled(NamedTuple):
    offset: int  # of the keyword
    end: int  # of the template
    #: Its pieces joined, with `UNSEEN` for each that is no plain literal.
    text: bytes


@once_per_source
def assembled_templates(source: Source) -> list[Assembled]:
    if b"asm" not in source.data:
        return []
    data, code = source.data, code_of(source)
    found = []
    for keyword in _KEYWORD.finditer(code):
        if not _PLAIN.match(data, keyword.end()):
            start = keyword.start() - 2 * code.endswith(b"__", 0, keyword.start())
            opening = _OPENS.match(code, keyword.end())
            text, end = _joined(data, opening.end()) if opening else (UNSEEN, keyword.end())
            found.append(Assembled(start, end, text))
    return found


def _joined(data: bytes, at: int) -> tuple[bytes, int]:
    """The template that starts here, and where it ends."""
    text, depth = b"", 0
    while piece := _DIRECTIVE.match(data, at) or _PIECE.match(data, at):
        if depth == 0 and piece[0] in (b":", b")", b";"):
            break
        at = piece.end()
        depth += (piece[0] == b"(") - (piece[0] == b")")
        if piece.re is _DIRECTIVE or piece["blank"]:
            continue
        plain = _PLAIN_LITERAL.fullmatch(piece[0]) if depth == 0 else None
        text += re.sub(rb"\\[nt]", b" ", plain[1]) if plain else UNSEEN
    return text, at
