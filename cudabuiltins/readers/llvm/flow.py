"""The conditions under which a thread gets to each place in an LLVM function."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from cudabuiltins.model.expr import ONE, ZERO, Expr, binary, conjunction, const, negate, special, truth
from cudabuiltins.model.ranges import Guards
from cudabuiltins.readers.common.integers import compared, held
from cudabuiltins.readers.common.paths import NEVER, ControlFlow, Exit, with_guard
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.llvm.blocks import Blocks
from cudabuiltins.readers.llvm.functions import CallText, Definition
from cudabuiltins.readers.llvm.types import NAME
from cudabuiltins.readers.llvm.values import Values

_BRANCH = re.compile(r"br(?<![\w%.]br)\s+i1\s+(.+?)\s*,\s*label\b")
_SWITCH = re.compile(r"switch(?<![\w%.]switch)\s+i(\d+)\s+(.+?)\s*,\s*label\b")
_CASE = re.compile(rf"i\d+\s+(-?\w+)\s*,\s*label\s+%{NAME}")
_RETURN = r'ret(?<![\w%@.$"-]ret)\s'
#: The range of a thread's index, which is a launch bound too.
_INDEX_RANGE = r"range\(i32 0, (\d{1,3})\) i32 @llvm\.nvvm\.read\.ptx\.sreg\.(tid\.[xyz])"


class _Hurdle(NamedTuple):
    """An instruction within a block that some threads may not get past."""

    offset: int
    call: CallText | None  # None for an `unreachable`


class Flow:
    def __init__(
        self,
        function: Definition,
        values: Values,
        stopping_calls: Iterable[CallText],
        gets_past: Callable[[CallText], Expr],
        unknowns: Unknowns,
    ) -> None:
        """Find the blocks. `gets_past` gives the condition under which one of `stopping_calls` returns."""
        self._function = function
        self._values = values
        self._gets_past = gets_past
        self._unknowns = unknowns
        self._blocks = Blocks(function)
        self._control = ControlFlow(self._blocks.successors, self._visit, unknowns)
        hurdles = [_Hurdle(call.start, call) for call in stopping_calls]
        hurdles += (_Hurdle(offset, None) for offset in function.unreachables)
        self._hurdles: dict[int, list[_Hurdle]] = {}
        for hurdle in sorted(hurdles, key=lambda each: each.offset):
            self._hurdles.setdefault(self._blocks.at(hurdle.offset), []).append(hurdle)
        self._passing: dict[_Hurdle, Expr] = {}

    def guards(self, offset: int) -> Guards:
        if not self._blocks.is_complete:
            return self._any_branch
        block = self._blocks.at(offset)
        return self._past_hurdles(block, self._control.guards(block), offset)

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

    def _past_hurdles(self, block: int, guards: Guards, end: int) -> Guards:
        for hurdle in self._hurdles.get(block, ()):
            if hurdle.offset >= end:
                break
            if hurdle not in self._passing:
                self._passing[hurdle] = self._gets_past(hurdle.call) if hurdle.call else ZERO
            guards = with_guard(guards, self._passing[hurdle], self._unknowns)
        return guards

    def _visit(self, block: int, guards: Guards) -> Exit:
        _, end = self._blocks.extents[block]
        return Exit(self._past_hurdles(block, guards, end), self._conditions(block))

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
