"""What launches have executed, and the asynchronous operations that they never reached."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from cudabuiltins.model.results import Coverage, Unreached
from cudabuiltins.model.source import Span


class Counted(NamedTuple):
    """One of a kernel's counted operations. Those that come from the same source are equal."""

    kind: str
    chain: tuple[Span, ...]
    place: Unreached


class Covering:
    def __init__(self) -> None:
        self._actions: Counter[Counted] = Counter()

    def add(self, counted: Sequence[Counted], actions: Sequence[int]) -> None:
        for each, count in zip(counted, actions or [0] * len(counted), strict=True):
            self._actions[each] += count

    def result(self) -> Coverage:
        totals: Counter[str] = Counter()
        reached = {each.chain for each, count in self._actions.items() if count}
        for each, count in self._actions.items():
            totals[each.kind] += count
        unreached = (
            each.place for each in self._actions if each.chain not in reached and each.kind != "barrier"
        )
        return Coverage(totals["copy"], totals["wait"], totals["barrier"], tuple(sorted(set(unreached))))
