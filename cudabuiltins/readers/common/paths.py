"""The guards along the branches of code that has labels and jumps.

A block's guards are enough for a thread to get there, which is what a witness needs. They need not be the
only way: a branch back to the head of a loop adds nothing, as the first iteration has been there already.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from cudabuiltins.model.expr import ONE, ZERO, Expr, negate
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.site import Enclosures
from cudabuiltins.readers.common.nesting import Nesting, guarded_by, reverse_postorder
from cudabuiltins.readers.common.unknowns import Unknowns

#: The guards of code that no thread reaches.
NEVER: Guards = (ZERO,)
_MAX_GUARDS = 16


def with_guard(guards: Guards, guard: Expr, unknowns: Unknowns) -> Guards:
    if guards is NEVER or guard.op == "const":
        return guards if guard.constant else NEVER
    if len(guards) < _MAX_GUARDS:
        return (*guards, guard)
    oldest, newest = guards[: _MAX_GUARDS // 2], guards[_MAX_GUARDS // 2 :]
    return (unknowns.condition_on(oldest), *newest, guard)


def _joined(paths: list[Guards], unknowns: Unknowns) -> Guards:
    """What holds where these paths meet."""
    merged: list[Guards] = []
    for path in sorted(dict.fromkeys(paths), key=len, reverse=True):
        while path and (other := (*path[:-1], negate(path[-1]))) in merged:
            merged.remove(other)
            path = path[:-1]
        merged.append(path)
    if len(merged) == 1:
        return merged[0]
    common = _common(merged)
    rest = [guard for path in merged for guard in path if guard not in common]
    return with_guard(common, unknowns.condition_on(rest), unknowns)


def _common(paths: Sequence[Guards]) -> Guards:
    return tuple(guard for guard in paths[0] if all(guard in path for path in paths))


class Exit(NamedTuple):
    """How a thread leaves a block."""

    guards: Guards
    #: The condition under which it goes on to each of the block's successors.
    conditions: Sequence[Expr]


class ControlFlow:
    """The guards of a function's blocks, which are numbered from its entry at 0.

    Blocks are visited as far as a question needs. `visit` is given each in turn, with its guards.
    """

    def __init__(
        self, successors: Sequence[Sequence[int]], visit: Callable[[int, Guards], Exit], unknowns: Unknowns
    ) -> None:
        self._successors = successors
        self._visit = visit
        self._unknowns = unknowns
        self._order = reverse_postorder(successors)
        self._positions = {block: position for position, block in enumerate(self._order)}
        self._arrivals: dict[int, list[Guards]] = {0: [()]}
        self._entries: dict[int, Guards] = {}
        self._exits: dict[int, Exit] = {}

    def is_reachable(self, block: int) -> bool:
        return block in self._positions

    @property
    def has_loop(self) -> bool:
        return any(map(self.is_latch, self._order))

    def _goes_back(self, block: int, successor: int) -> bool:
        return self._positions[successor] <= self._positions[block]

    def guards(self, block: int) -> Guards:
        """The guards at the start of a block."""
        if block not in self._positions:
            return NEVER
        while len(self._exits) < self._positions[block]:
            self._visit_next()
        if block not in self._entries:
            paths = self._arrivals.pop(block, [NEVER])
            self._entries[block] = paths[0] if len(paths) == 1 else _joined(paths, self._unknowns)
        return self._entries[block]

    def enclosures(self, block: int) -> Enclosures:
        """The guards and the loops around a block, outermost first."""
        return self._nesting.around(block) if block in self._positions else guarded_by(NEVER)

    @cached_property
    def _nesting(self) -> Nesting:
        return Nesting(self._successors, self._order, lambda block: self._exit(block).conditions)

    def visit_all(self) -> None:
        while len(self._exits) < len(self._order):
            self._visit_next()

    def _exit(self, block: int) -> Exit:
        while block not in self._exits:
            self._visit_next()
        return self._exits[block]

    def _visit_next(self) -> None:
        block = self._order[len(self._exits)]
        guards, conditions = self._exits[block] = self._visit(block, self.guards(block))
        successors = self._successors[block]
        closes_loop = len(successors) == 2 and self.is_latch(block)
        for successor, condition in zip(successors, conditions, strict=True):
            if closes_loop and not condition.is_understood:
                condition = ONE  # A loop is taken to end, unless its condition never changes.
            path = with_guard(guards, condition, self._unknowns)
            if path is not NEVER and not self._goes_back(block, successor):
                self._arrivals.setdefault(successor, []).append(path)

    def is_latch(self, block: int) -> bool:
        """Whether a block may go back to the head of a loop."""
        return block in self._positions and any(
            self._goes_back(block, each) for each in self._successors[block]
        )

    def deciders(self, blocks: Iterable[int]) -> list[Expr]:
        """The conditions that decide which of these blocks a thread was in last."""
        exits = [self._exit(block) for block in blocks if block in self._positions]
        common = _common([each.guards for each in exits]) if exits else ()
        return [guard for each in exits for guard in (*each.guards, *each.conditions) if guard not in common]
