"""The one exception that bad input raises."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cudabuiltins.model.results import Report


class Error(Exception):
    """Bad input: a file that cannot be read, an unknown option value or an unknown topic.

    When only some files of a `check` were unreadable, `report` holds the results of the others.
    """

    def __init__(self, message: str, report: Report | None = None, details: Iterable[str] = ()) -> None:
        """Each of the `details` is a further line."""
        self.lines = (message, *details)
        super().__init__("\n".join(self.lines))
        self.report = report


def cause_of(error: OSError) -> str:
    """The system's words for a failure, to follow a file's name."""
    return str(error.strerror).lower()


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A question that offers the nearest known names, or nothing if none is near."""
    from difflib import get_close_matches

    names = list(known)
    near = get_close_matches(wrong[:200], names, n=3) or [name for name in names if wrong in name][:5]
    return f"did you mean {' or '.join(f'`{name}`' for name in near)}?" if near else ""
