"""What the server knows of one text, as plain data."""

from typing import NamedTuple

from cudabuiltins.analysis.outcome import Outcome
from cudabuiltins.model.results import Report, Unreadable
from cudabuiltins.model.source import Span
from cudabuiltins.server.stamps import Stamps


class Hint(NamedTuple):
    """An implicit `src_size`."""

    line: int
    column: int
    label: str
    #: Whether it stands among a call's arguments, and not after the line.
    is_argument: bool


class Inspected(NamedTuple):
    """A worker's answer."""

    outcome: Outcome
    operations: tuple[Span, ...]
    hints: tuple[Hint, ...]
    headers: frozenset[str]


class Checked(NamedTuple):
    report: Report
    #: The other files that the report depends on.
    inputs: Stamps
    operations: tuple[Span, ...] = ()
    hints: tuple[Hint, ...] = ()
    is_excluded: bool = False


def failure(path: str, message: str) -> Report:
    return Report(unreadable=(Unreadable(path, message),))
