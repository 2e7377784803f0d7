"""Quick searches of a large text. `re` skips ahead to one literal far faster than to any of several."""

import re
from bisect import bisect_left
from collections.abc import Callable


def offsets(text: str, *patterns: str) -> list[int]:
    """Where any of them matches, in order. Each should start with a literal."""
    return sorted([match.start() for pattern in patterns for match in re.finditer(pattern, text)])


def any_between(places: list[int], start: int, end: int) -> bool:
    return bisect_left(places, start) != bisect_left(places, end)


def blanked(text: str, comment: str, string: str, filling: Callable[[str], str] = str) -> str:
    """The text with spaces for its line comments, and `filling` applied to its strings."""
    token = re.compile(rf"({string})|{comment}[^\r\n]*")
    parts: list[str] = []
    done = 0
    for start in offsets(text, comment, '"'):
        if start >= done and (match := token.match(text, start)):
            parts += text[done:start], filling(match[1]) if match[1] else " " * len(match[0])
            done = match.end()
    return "".join([*parts, text[done:]])
