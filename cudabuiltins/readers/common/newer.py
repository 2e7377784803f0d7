"""Tells a misspelt operation, which is an error, from one that a later compiler may have."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

_MOST_EDITS = 2


def is_misspelt(name: str, known: Iterable[str]) -> bool:
    """Whether a name differs from a known one in its separators, its case and at most two characters.

    A later release adds or drops whole words, so a name that merely goes on from a known one is no
    misspelling.
    """
    letters = _letters(name)
    others = (each for each in known if not name.startswith(f"{each}."))
    return any(_edits(letters, _letters(each)) <= _MOST_EDITS for each in others)


def newer(what: str, name: str) -> str:
    return f"`{name[:200]}` is no {what} of LLVM 22; if it is a later one, check the PTX that it compiles to"


def _letters(name: str) -> str:
    return re.sub(r"[._]", "", name.lower())


def _edits(a: str, b: str) -> int:
    if abs(len(a) - len(b)) > _MOST_EDITS:
        return abs(len(a) - len(b))
    changes = (each for each in SequenceMatcher(None, a, b).get_opcodes() if each[0] != "equal")
    return sum(max(a_end - a_start, b_end - b_start) for _, a_start, a_end, b_start, b_end in changes)
