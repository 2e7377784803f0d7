"""Tells which instructions stand for one statement of the source, and how its author spelt them.

An instruction's **site** is the line that one would change: the innermost of its chain, leaving out wrappers
that only pass an operation on.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache, cached_property

from cudabuiltins.emulator.causes.faults import Chain
from cudabuiltins.emulator.decoded import Decoded
from cudabuiltins.emulator.operations import Code, Op
from cudabuiltins.model.source import Span
from cudabuiltins.model.statements import Statement, Statements

_ASM = re.compile(r"(?:__)?asm(?:__)?\b")
#: A count that is written out, and not handed in.
_OWN_COUNT = re.compile(r"[<(].*(?:\b\d|[+*/?%]|-(?!>))")
#: CUTLASS's layers between a kernel and an instruction.
_IN_WRAPPERS = re.compile(r"/include/(?:cute|cutlass/arch|cutlass/pipeline)/")
_COUNT_IN_PTX = re.compile(r"wait_group(?:\.read)? [1-9]")


class Sites:
    def __init__(self, kernel: Decoded) -> None:
        self.kernel, self.origins = kernel, kernel.origins
        self._statements = Statements()
        self.depth_of = cache(self._find_depth)

    @cached_property
    def _acting(self) -> dict[int, Op]:
        """The last operation of each instruction that does more than compute or shuffle."""
        ops = (op for op in self.kernel.program.ops if op.code not in (Code.CONVERGE, Code.REARRANGE))
        return {op.instruction: op for op in ops if op.code >= Code.LOAD}

    def op_of(self, instruction: int) -> Op:
        return self._acting.get(instruction) or Op(Code.MOVE)

    def having(self, code: int) -> list[int]:
        return list(dict.fromkeys(op.instruction for op in self.kernel.program.ops if op.code == code))

    def statement_at(self, place: Span) -> Statement:
        return self._statements.at(place)

    def chain_of(self, instruction: int) -> Chain:
        return self.origins[instruction].chain

    def _find_depth(self, instruction: int) -> int:
        """The place of its site in its chain."""
        chain, is_wait = self.chain_of(instruction), self.op_of(instruction).code == Code.WAIT
        depth = len(chain) - 1
        while depth and (
            _IN_WRAPPERS.search(chain[depth].file) or _passes_on(self.statement_at(chain[depth]), is_wait)
        ):
            depth -= 1
        return depth

    def line_of(self, instruction: int) -> Span:
        origin = self.origins[instruction]
        return origin.span if origin.is_ptx else origin.chain[self.depth_of(instruction)]

    def site_of(self, instruction: int) -> Hashable:
        op, origin = self.op_of(instruction), self.origins[instruction]
        if origin.is_ptx and not origin.compiled_from and op.code in (Code.WAIT, Code.COMMIT):
            return (
                op.code,
                op.size,
                op.flags,
            )  # With no line table, an unrolled loop's are told by their text.
        return op.code, op.size * (op.code == Code.WAIT), origin.chain[self.depth_of(instruction)]

    def at_site_of(self, instruction: int) -> list[int]:
        site, code = self.site_of(instruction), self.op_of(instruction).code
        return [each for each in self.having(code) if self.site_of(each) == site]

    def in_function_with(self, instruction: int) -> list[int]:
        """Those that come from its innermost line, through whichever calls."""
        line = self.chain_of(instruction)[-1]
        return [each for each in self.having(self.op_of(instruction).code) if self.chain_of(each)[-1] == line]

    def unrolled(self, instructions: Iterable[int]) -> list[int]:
        """These, and the others that the compiler has made of them."""
        return [twin for each in set(instructions) for twin in self._by_chain[self._twin_key(each)]]

    def _twin_key(self, instruction: int) -> Hashable:
        return self.op_of(instruction).code, self.chain_of(instruction)

    @cached_property
    def _by_chain(self) -> dict[Hashable, list[int]]:
        twins = defaultdict(list)
        for instruction in self._acting:
            twins[self._twin_key(instruction)].append(instruction)
        return twins

    def one_per_site(self, instructions: Iterable[int]) -> list[int]:
        """The first of those that stand at each site."""
        firsts: dict[Hashable, int] = {}
        for instruction in instructions:
            firsts.setdefault(self.site_of(instruction), instruction)
        return list(firsts.values())

    def statements_of(self, instruction: int) -> list[str]:
        """The text of each level of its chain, outermost first. It is empty for PTX, inline or not."""
        if self.origins[instruction].is_ptx:
            return [""] * len(self.chain_of(instruction))
        texts = (self.statement_at(each).text for each in self.chain_of(instruction))
        return ["" if _ASM.match(text) else text for text in texts]

    def named(self, instruction: int, depth: int | None = None) -> str:
        """Words for its site, or for another level of its chain."""
        is_site = depth is None or self.origins[instruction].is_ptx
        line = self.line_of(instruction) if is_site else self.chain_of(instruction)[depth or 0]
        is_kernels_file = line.file == self.origins[0].span.file
        return f"line {line.line}" + ("" if is_kernels_file else f" of {line.file.rpartition('/')[2]}")

    def parting(self, instruction: int, other: int) -> int:
        """The first level at which its chain differs from another's."""
        own, others = self.chain_of(instruction), self.chain_of(other)
        differing = (at for at, pair in enumerate(zip(own, others, strict=False)) if pair[0] != pair[1])
        return next(differing, len(own) - 1)


def _passes_on(statement: Statement, is_wait: bool) -> bool:
    """Inline PTX counts as a wrapper's, unless it is a wait with its count written out."""
    if _ASM.match(statement.text):
        return not (is_wait and _COUNT_IN_PTX.search(statement.text))
    return statement.is_alone and not (is_wait and _OWN_COUNT.search(statement.text))
