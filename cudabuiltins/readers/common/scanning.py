"""Quick searches of a large text. `re` skips ahead to one literal far faster than to any of several."""

import re
from bisect import bisect_left


def offsets(text: str, *patterns: str) -> list[int]:
    """Where any of them matches, in order. Each should start with a literal."""
    return sorted([match.start() for pattern in patterns for match in re.finditer(pattern, text)])


def any_between(places: list[int], start: int, end: int) -> bool:
    return bisect_left(places, start) != bisect_left(places, end)
