"""Splits the lists of LLVM IR and MLIR, whose items nest in four kinds of bracket."""

import re

_MARKS = re.compile(r'"[^"]*"|->|(?<= )>=|[<(\[{}\])>,]')


def split_list(text: str) -> list[str]:
    parts = []
    start = depth = 0
    for mark in _MARKS.finditer(text):
        depth += (mark[0] in ("<", "(", "[", "{")) - (mark[0] in (">", ")", "]", "}"))
        if mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()] if text.strip() else []


def closing(text: str, opened: int) -> int:
    """Where the bracket at `opened` is closed, or the text's length."""
    depth = 0
    for mark in _MARKS.finditer(text, opened):
        depth += (mark[0] in ("<", "(", "[", "{")) - (mark[0] in (">", ")", "]", "}"))
        if depth == 0:
            return mark.start()
    return len(text)
