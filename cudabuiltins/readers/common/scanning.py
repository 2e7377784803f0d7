"""Quick searches of a large text. `re` skips ahead to one literal far faster than to any of several."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache


@cache
def _literal_start(pattern: str) -> str:
    start = re.match(r'(?:(?:[\w ,"#-]|\\\W)(?![?*{]))*', pattern)
    return start[0].replace("\\", "") if start else ""


def matches(text: str, *patterns: str, start: int = 0, end: int = sys.maxsize) -> Iterator[re.Match[str]]:
    """The matches of each pattern in turn. Each starts with a literal, and has no `|` outside a group."""
    for pattern in patterns:
        # Most are not there at all, which `find` tells several times faster.
        first = text.find(_literal_start(pattern), start, end)
        if first >= 0:
            yield from re.compile(pattern).finditer(text, first, end)


def offsets(text: str, *patterns: str) -> list[int]:
    """The offsets at which any of the patterns matches, in order."""
    return sorted(map(re.Match.start, matches(text, *patterns)))


def any_between(places: list[int], start: int, end: int) -> bool:
    return bisect_left(places, start) != bisect_left(places, end)
