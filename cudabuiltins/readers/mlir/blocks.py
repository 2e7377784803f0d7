"""The basic blocks of the regions that have labels."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import chain

from cudabuiltins.readers.common.lists import closing
from cudabuiltins.readers.common.scanning import matches
from cudabuiltins.readers.mlir.document import Document, Region
from cudabuiltins.readers.mlir.tokens import USE, VALUE

_LABEL = r"\^[\w$.-]++"
_COLON = re.compile(r"\s*:")
_CONDITION = re.compile(rf'cond_br"?[\s(]*({VALUE})')
#: A value's name, and where it is used.
Use = tuple[str, int]


class Blocks:
    """The blocks of one region, numbered from its entry."""

    def __init__(self, text: str, region: Region, labels: list[re.Match[str]]) -> None:
        """Sort the labels that stand in the region itself into the heads of blocks and the jumps to them."""
        self._text = text
        self._starts = [region.start + 1]
        self._heads: dict[int, re.Match[str]] = {}
        self._jumps: list[list[re.Match[str]]] = [[]]
        for label in labels:
            if not _COLON.match(text, self._after_arguments(label)):
                self._jumps[-1].append(label)
                continue
            if self._heads or text[region.start + 1 : label.start()].strip():
                self._starts.append(label.start())
                self._jumps.append([])
            self._heads[len(self._starts) - 1] = label
        numbers = {head[0]: number for number, head in self._heads.items()}
        self.ends = [*self._starts[1:], region.end]
        self.successors = [[numbers.get(jump[0], 0) for jump in own] for own in self._jumps]

    def _after_arguments(self, label: re.Match[str]) -> int:
        has_arguments = self._text.startswith("(", label.end())
        return closing(self._text, label.end()) + 1 if has_arguments else label.end()

    def _arguments(self, label: re.Match[str]) -> list[Use]:
        return self._uses(label.end(), self._after_arguments(label))

    def _uses(self, start: int, end: int) -> list[Use]:
        return [(each[0], each.start()) for each in USE.finditer(self._text, start, end)]

    def start(self, block: int) -> int:
        return self._starts[block]

    def at(self, offset: int) -> int:
        return max(bisect_right(self._starts, offset) - 1, 0)

    def condition(self, block: int) -> Use | None:
        """The condition of the branch that ends a block, if that is a `cond_br`."""
        if len(self._jumps[block]) != 2:
            return None
        end = self._jumps[block][0].start()
        branch = _CONDITION.match(self._text, max(self._text.rfind("cond_br", self._starts[block], end), 0))
        return (branch[1], branch.start(1)) if branch else None

    def branch_operands(self, block: int) -> list[Use]:
        """The values that the branch at a block's end uses before it names a target."""
        if not self._jumps[block]:
            return []
        end = self._jumps[block][0].start()
        start = max(
            self._text.rfind(word, self._starts[block], end) for word in (".br", ".cond_br", ".switch")
        )
        return self._uses(max(start, self._starts[block]), end)

    def choices(self) -> list[Use]:
        """What all the branches depend on."""
        return [use for block in range(len(self._jumps)) for use in self.branch_operands(block)]

    @cached_property
    def incoming(self) -> dict[str, list[Use]]:
        """The values that the branches pass for each argument of a block other than the entry."""
        heads = [head for block, head in self._heads.items() if block]
        names = {head[0]: [name for name, _ in self._arguments(head)] for head in heads}
        incoming: dict[str, list[Use]] = {name: [] for own in names.values() for name in own}
        for jump in chain.from_iterable(self._jumps):
            for name, use in zip(names.get(jump[0], ()), self._arguments(jump), strict=False):
                incoming[name].append(use)
        return incoming


class BlockIndex:
    def __init__(self, document: Document) -> None:
        self._text = document.text
        self._labels: dict[Region | None, list[re.Match[str]]] = defaultdict(list)
        self._blocks: dict[Region, Blocks] = {}
        for label in matches(document.text, _LABEL):
            self._labels[document.region_at(label.start())].append(label)

    def of(self, region: Region) -> Blocks | None:
        """A region's blocks, if it has any label."""
        if region not in self._blocks and region in self._labels:
            self._blocks[region] = Blocks(self._text, region, self._labels[region])
        return self._blocks.get(region)
