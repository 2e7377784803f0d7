"""Splits the body of a PTX function into basic blocks."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from cudabuiltins.ptx.syntax import Function, Instruction, Name

JUMPS = frozenset({"bra", "brx"})
#: These end the thread.
STOPS = frozenset({"exit", "trap"})
_ENDS = frozenset({"ret", *STOPS})


class Block(NamedTuple):
    """A range of instructions. Its successors are the targets of its jump, and then the block after it."""

    start: int
    end: int
    successors: list[int]
    #: Whether code that is not in sight may jump to it.
    is_exposed: bool = False


def blocks_of(function: Function, never_returns: Callable[[Instruction], bool]) -> list[Block]:
    """The blocks in order, between empty ones: the entry, and then the end and all that is out of sight."""
    body = function.body
    transfers = _transfers(function, never_returns)
    labels = _exposed_labels(function)
    starts = sorted({0, len(body), *labels, *_block_starts(transfers)})
    numbers: dict[int | None, int] = {start: number for number, start in enumerate(starts, 1)}
    numbers[None] = len(starts) + 1
    blocks = [Block(0, 0, [1])]
    for start, end in pairwise(starts):
        transfer = transfers.get(end - 1, _FALL_THROUGH)
        successors = [numbers[target] for target in transfer.targets]
        if transfer.falls_through:
            successors.append(numbers[end])
        blocks.append(Block(start, end, successors, start in labels))
    return [*blocks, Block(len(body), len(body), [], len(body) in labels), Block(0, 0, [])]


def _exposed_labels(function: Function) -> set[int]:
    """The places at which another asm statement may jump into a template."""
    if not function.is_template:
        return set()
    return {index for scope in function.scopes for index in scope.labels.values()}


class _Transfer(NamedTuple):
    """The places that a thread may go to after an instruction."""

    targets: tuple[int | None, ...]  # None for a label that is not in sight
    falls_through: bool


_FALL_THROUGH = _Transfer((), falls_through=True)


def _block_starts(transfers: dict[int, _Transfer]) -> Iterator[int]:
    for index, transfer in transfers.items():
        yield index + 1
        yield from (target for target in transfer.targets if target is not None)


def _transfers(function: Function, never_returns: Callable[[Instruction], bool]) -> dict[int, _Transfer]:
    """The instructions that end a block, by their indices."""
    transfers = {}
    for index, instruction in enumerate(function.body):
        name = instruction.name
        if name in JUMPS:
            transfers[index] = _Transfer(_targets(instruction), falls_through=instruction.guard is not None)
        elif (name in _ENDS or (name == "call" and never_returns(instruction))) and not instruction.guard:
            transfers[index] = _Transfer((), falls_through=False)
    return transfers


def _targets(jump: Instruction) -> tuple[int | None, ...]:
    operand = jump.operands[-1] if jump.operands else None
    if not isinstance(operand, Name):
        return (None,)
    labels = jump.scope.branch_targets(operand.text) if jump.name == "brx" else [operand.text]
    return tuple(map(jump.scope.label, labels))
