"""Splits the lists of LLVM IR and MLIR, whose items nest in four kinds of bracket."""

import re

_MARKS = re.compile(r'"[^"]*"|->|>(?<= >)=|<|\(|\[|\{|\}|\]|\)|>|,')
_DEPTHS = dict.fromkeys("<([{", 1) | dict.fromkeys(">)]}", -1)
#: It finds any comma in brackets or quotes, and some other things.
_NESTED_COMMA = re.compile(r'"|[<(\[{](?![^,"<(\[{>)\]}-]*+[>)\]}])')


def split_list(text: str) -> list[str]:
    if not _NESTED_COMMA.search(text):
        return [part.strip() for part in text.split(",")] if text.strip() else []
    parts = []
    start = depth = 0
    for mark in _MARKS.finditer(text):
        depth += _DEPTHS.get(mark[0], 0)
        if depth == 0 and mark[0] == ",":
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()] if text.strip() else []


def closing(text: str, opened: int) -> int:
    """The offset of the bracket that closes the one at `opened`, or the text's length."""
    depth = 0
    for mark in _MARKS.finditer(text, opened):
        depth += _DEPTHS.get(mark[0], 0)
        if depth == 0:
            return mark.start()
    return len(text)
