"""Recovers guards and loops from labels and jumps, for a preview.

A block stands under a guard if a thread can leave its dominator and never come to it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from cudabuiltins.model.expr import Expr, truth, unknown
from cudabuiltins.model.site import Enclosure, Enclosures

#: For each block, the blocks that it may go on to.
Graph = Sequence[Sequence[int]]


def guarded_by(guards: Iterable[Expr]) -> Enclosures:
    return tuple([Enclosure(guard, condition=guard) for guard in guards])


def reverse_postorder(successors: Graph, first: int = 0) -> list[int]:
    """The blocks that the first leads to, each after all that lead to it other than around a loop."""
    finished = []
    seen = {first}
    stack = [(first, iter(successors[first]))]
    while stack:
        block, remaining = stack[-1]
        for following in remaining:
            if following not in seen:
                seen.add(following)
                stack.append((following, iter(successors[following])))
                break
        else:
            finished.append(block)
            stack.pop()
    return finished[::-1]


def _dominators(order: list[int], predecessors: Graph) -> dict[int, int]:
    """Each block's immediate dominator, given the blocks in reverse postorder. The first is its own."""
    position = {block: at for at, block in enumerate(order)}
    found = {order[0]: order[0]}

    def common(a: int, b: int) -> int:
        while a != b:
            a, b = (found[a], b) if position[a] > position[b] else (a, found[b])
        return a

    is_changing = True
    while is_changing:
        is_changing = False
        for block in order[1:]:
            dominator, *others = (each for each in predecessors[block] if each in found)
            for other in others:
                dominator = common(dominator, other)
            is_changing |= found.get(block) != dominator
            found[block] = dominator
    return found


class Nesting:
    def __init__(
        self, successors: Graph, order: list[int], conditions: Callable[[int], Sequence[Expr]]
    ) -> None:
        """`conditions` tells when a block goes on to each of its successors."""
        self._successors, self._order, self._conditions = successors, order, conditions
        self._positions = {block: at for at, block in enumerate(order)}
        self._predecessors: list[list[int]] = [[] for _ in successors]
        for block in order:
            for successor in successors[block]:
                self._predecessors[successor].append(block)
        self._dominators = _dominators(order, self._predecessors)
        self._loops = {head: body for head in order if (body := self._body_of(head))}
        self._around: dict[int, Enclosures] = {0: self._loop_at(0)}

    def around(self, block: int) -> Enclosures:
        chain = [block]
        while chain[-1] not in self._around:
            chain.append(self._anchor(chain[-1]))
        for anchor, each in pairwise(reversed(chain)):
            outer = self._around[anchor]
            if anchor in self._loops and each not in self._loops[anchor]:
                outer = outer[:-1]
            self._around[each] = outer + self._guard(anchor, each) + self._loop_at(each)
        return self._around[block]

    def _anchor(self, block: int) -> int:
        """A block's dominator, or the head of the outermost loop that holds that and not the block."""
        anchor = self._dominators[block]
        left = (head for head, body in self._loops.items() if anchor in body and block not in body)
        return next(left, anchor)

    def _loop_at(self, block: int) -> Enclosures:
        return (Enclosure((id(self), block), is_loop=True),) if block in self._loops else ()

    def _guard(self, anchor: int, block: int) -> Enclosures:
        if self._always_follows(anchor, block):
            return ()
        entries = [
            each for each in self._predecessors[block] if self._positions[each] < self._positions[block]
        ]
        if entries != [anchor]:
            return guarded_by([truth(unknown())])
        return guarded_by([self._conditions(anchor)[self._successors[anchor].index(block)]])

    def _always_follows(self, anchor: int, block: int) -> bool:
        if len(set(self._successors[anchor])) == 1 and block in self._successors[anchor]:
            return True
        later = self._post_dominators
        while anchor != block and later.get(anchor, anchor) != anchor:
            anchor = later[anchor]
        return anchor == block

    @cached_property
    def _post_dominators(self) -> dict[int, int]:
        end = len(self._successors)
        last = [block for block in self._order if not self._successors[block]]
        successors = [own or [end] for own in self._successors]
        return _dominators(reverse_postorder([*self._predecessors, last], end), [*successors, []])

    def _body_of(self, head: int) -> set[int]:
        """The blocks of the loop that starts at a block, if one does."""
        start = self._positions[head]
        pending = [each for each in self._predecessors[head] if self._positions[each] >= start]
        body = {head} if pending else set()
        while pending:
            block = pending.pop()
            if block not in body and self._positions[block] > start:
                body.add(block)
                pending += self._predecessors[block]
        return body
