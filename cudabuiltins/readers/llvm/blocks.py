"""Splits the body of an LLVM function into its basic blocks."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain

from cudabuiltins.readers.llvm.functions import Definition
from cudabuiltins.readers.llvm.types import NAME

_LABEL = re.compile(rf"\s*({NAME}):", re.ASCII)
_TARGET = re.compile(rf"label\s+%({NAME})", re.ASCII)


class Blocks:
    """The blocks of a function, numbered from its entry."""

    def __init__(self, function: Definition) -> None:
        text = function.text
        labels = list(_labels(function))
        starts = [label.end() for label in labels]
        names = [label[1] for label in labels]
        has_unnamed_entry = not labels or text[function.start : labels[0].start()].strip()
        if has_unnamed_entry:
            starts.insert(0, function.start)
            names.insert(0, "")
        self._starts = starts
        self._numbers = {name: number for number, name in enumerate(names)}
        self.extents = list(zip(starts, [*starts[1:], function.end], strict=True))
        targets = [_targets(text, start, end) for start, end in self.extents]
        #: False if a label was not found, as one in the middle of a line is not.
        self.is_complete = self._numbers.keys() >= set(chain.from_iterable(targets))
        self.successors = [[self._numbers.get(name, 0) for name in own] for own in targets]

    def named(self, label: str) -> int:
        """The block with a label. The entry's label need not be written."""
        return self._numbers.get(label, 0)

    def at(self, offset: int) -> int:
        return max(bisect_right(self._starts, offset) - 1, 0)


def _labels(function: Definition) -> Iterator[re.Match[str]]:
    """The labels that start a line. Little else has a colon, so those are searched for."""
    text, at = function.text, function.start
    while (colon := text.find(":", at, function.end)) >= 0:
        line_start = max(text.rfind("\n", 0, colon) + 1, function.start)
        if label := _LABEL.match(text, line_start):
            yield label
        at = text.find("\n", colon) + 1 or function.end


def _targets(text: str, start: int, end: int) -> list[str]:
    first = text.find("label", start, end)  # This skips most of a block far faster than `re` does.
    return _TARGET.findall(text, first, end) if first >= 0 else []
