"""The conditions under which a thread gets to each place in an LLVM function."""

import re
from collections.abc import Iterable
from functools import cached_property

from cudabuiltins.model.expr import ONE, Expr, binary, conjunction, const, negate, special, truth
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.site import Enclosures
from cudabuiltins.readers.common.integers import compared, held
from cudabuiltins.readers.common.nesting import guarded_by
from cudabuiltins.readers.common.paths import NEVER, ControlFlow, Exit
from cudabuiltins.readers.common.stops import Stop, Stops, dead_end
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.llvm.blocks import Blocks
from cudabuiltins.readers.llvm.functions import Definition
from cudabuiltins.readers.llvm.types import NAME
from cudabuiltins.readers.llvm.values import Values

_BRANCH = re.compile(r"br(?<![\w%.]br)\s+i1\s+(.+?)\s*,\s*label\b")
_SWITCH = re.compile(r"switch(?<![\w%.]switch)\s+i(\d+)\s+(.+?)\s*,\s*label\b")
_CASE = re.compile(rf"i\d+\s+(-?\w+)\s*,\s*label\s+%{NAME}")
_RETURN = r'ret(?<![\w%@.$"-]ret)\s'
#: The range of a thread's index, which is a launch bound too.
_INDEX_RANGE = r"range\(i32 0, (\d{1,3})\) i32 @llvm\.nvvm\.read\.ptx\.sreg\.(tid\.[xyz])"


class Flow:
    def __init__(self, function: Definition, values: Values, calls: list[Stop], unknowns: Unknowns) -> None:
        """Find the blocks of a function, given its calls that may not return."""
        self._function = function
        self._values = values
        self._unknowns = unknowns
        self._blocks = Blocks(function)
        self._control = ControlFlow(self._blocks.successors, self._visit, unknowns)
        self._stops = Stops([*calls, *map(dead_end, function.unreachables)], unknowns)

    def guards(self, offset: int) -> Guards:
        if not self._blocks.is_complete:
            return self._any_branch
        block = self._blocks.at(offset)
        start, _ = self._blocks.extents[block]
        return self._stops.guards(self._control.guards(block), start, offset)

    def enclosures(self, offset: int) -> Enclosures:
        if not self._blocks.is_complete:
            return guarded_by(self._any_branch)
        return self._control.enclosures(self._blocks.at(offset))

    def index_bounds(self) -> Guards:
        """What the `range` attributes say of the indices of all threads."""
        bounds = {(each[2], int(each[1])) for each in self._function.search(_INDEX_RANGE)}
        return tuple(binary("lt", special(name), const(limit)) for name, limit in sorted(bounds))

    @cached_property
    def _any_branch(self) -> Guards:
        conditions = [self._values.of(branch[1]) for branch in self._function.search(_BRANCH.pattern)]
        return (self._unknowns.condition_on(conditions),)

    def can_return(self) -> bool:
        return any(self.guards(each.start()) is not NEVER for each in self._function.search(_RETURN))

    def deciders(self, labels: Iterable[str]) -> list[Expr]:
        """The conditions that decide which of these blocks a thread came from."""
        blocks = [self._blocks.named(label) for label in labels]
        latches = [block for block in blocks if self._control.is_latch(block)]
        if len(blocks) == 2 and len(latches) == 1:  # This spares a visit of the whole loop.
            return self._conditions(latches[0])
        return self._control.deciders(blocks)

    def _visit(self, block: int, guards: Guards) -> Exit:
        return Exit(self._stops.guards(guards, *self._blocks.extents[block]), self._conditions(block))

    def _conditions(self, block: int) -> list[Expr]:
        """The condition under which a thread goes on to each of a block's successors."""
        count = len(self._blocks.successors[block])
        if count < 2:
            return [ONE] * count
        text = self._function.text
        start, end = self._blocks.extents[block]
        last_branch = max(text.rfind("br i1", start, end), start)
        if count == 2 and (branch := _BRANCH.search(text, last_branch, end)):
            taken = truth(held(self._values.of(branch[1]), 1))
            return [taken, negate(taken)]
        if switch := _SWITCH.search(text, start, end):
            picks = self._cases(switch, end)
            if len(picks) == count - 1:
                return [self._default(picks), *picks]
        return [self._unknowns.condition_on(()) for _ in range(count)]

    def _cases(self, switch: re.Match[str], end: int) -> list[Expr]:
        value, bits = self._values.of(switch[2]), int(switch[1])
        numbers = _CASE.findall(self._function.text, switch.end(), end)
        return [compared("eq", value, self._values.of(number), bits) for number in numbers]

    def _default(self, picks: list[Expr]) -> Expr:
        none = conjunction(map(negate, picks))
        return none if none.is_understood else self._unknowns.condition_on(picks)
