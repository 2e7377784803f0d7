"""Changes to a kernel's operations."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.decode.registers import Registers
from cudabuiltins.emulator.decoded import Decoded, counted_in
from cudabuiltins.emulator.operations import Code, Flag, Mode, Op, Phase

#: It gives the operations that take the place of one instruction's.
Rewrite = Callable[[list[Op], Registers], list[Op]]


class Edit(NamedTuple):
    instructions: frozenset[int]
    rewrite: Rewrite


def commit(flags: int) -> Op:
    return Op(Code.COMMIT, flags=flags)


def wait(flags: int, count: int) -> Op:
    return Op(Code.WAIT, flags=flags, size=count, phase=Phase.WRITING)


def barrier() -> Op:
    return Op(Code.BLOCK_BARRIER, mode=Mode.SYNC, twin=-1)


def cluster_barrier() -> tuple[Op, Op]:
    return Op(Code.CLUSTER_ARRIVE, flags=Flag.RELEASE), Op(Code.CLUSTER_WAIT, flags=Flag.ACQUIRE)


def before(instructions: Iterable[int], *added: Op) -> Edit:
    return Edit(frozenset(instructions), lambda ops, _: [*added, *ops])


def after(instructions: Iterable[int], *added: Op) -> Edit:
    return Edit(frozenset(instructions), lambda ops, _: [*ops, *added])


def changed(instructions: Iterable[int], code: int, **fields: int) -> Edit:
    """Give the operations of one kind other fields."""
    return Edit(
        frozenset(instructions),
        lambda ops, _: [replace(op, **fields) if op.code == code else op for op in ops],
    )


def removed(instructions: Iterable[int]) -> Edit:
    return Edit(frozenset(instructions), lambda *_: [Op(Code.MOVE)])


def with_arrivals(instructions: Iterable[int], count: int) -> Edit:
    def rewrite(ops: list[Op], registers: Registers) -> list[Op]:
        return [replace(op, b=registers.preset(count)) if op.code == Code.MBARRIER_INIT else op for op in ops]

    return Edit(frozenset(instructions), rewrite)


def commit_if_skipped(commits: Iterable[int], waits: Iterable[int], flags: int) -> list[Edit]:
    """Have these waits commit first, unless one of these commits has run since the last of them."""

    def noting(ops: list[Op], registers: Registers) -> list[Op]:
        noted = Op(Code.MOVE, d=registers.named("has committed"), a=registers.preset(1))
        return [*ops, replace(noted, guard=ops[-1].guard, negated=ops[-1].negated)]

    def making_up(ops: list[Op], registers: Registers) -> list[Op]:
        flag = registers.named("has committed")
        return [replace(commit(flags), guard=flag, negated=True), Op(Code.MOVE, d=flag), *ops]

    return [Edit(frozenset(commits), noting), Edit(frozenset(waits), making_up)]


def edited(kernel: Decoded, edits: Iterable[Edit]) -> Decoded:
    """Instructions keep their numbers."""
    result = copy(kernel)
    program = result.program = copy(kernel.program)
    program.registers = kernel.program.registers.copied()
    for edit in edits:
        _apply(program, edit)
    result.counted = counted_in(program)
    return result


def _apply(program: Program, edit: Edit) -> None:
    """A jump to an edited instruction goes to its new first operation. One into it follows its old ones."""
    ops: list[Op] = []
    #: The new number of each old operation.
    places: list[int] = []
    old = program.ops
    while len(places) < len(old):
        start = end = len(places)
        instruction = old[start].instruction
        while end < len(old) and old[end].instruction == instruction:
            end += 1
        own = old[start:end]
        if instruction in edit.instructions:
            new = [replace(op, instruction=instruction) for op in edit.rewrite(own, program.registers)]
            is_prefixed = len(new) > len(own) and new[0].code != own[0].code
            shift = len(new) - len(own) if is_prefixed else 0
            places += [len(ops), *(len(ops) + shift + at for at in range(1, len(own)))]
            own = new
        else:
            places += range(len(ops), len(ops) + len(own))
        ops += own
    program.lists = program.lists.copy()
    program.ops = [
        _retargeted(program, op, places) if op.code in (Code.BRANCH, Code.JUMP) else op for op in ops
    ]
    program.entry = places[program.entry]


def _retargeted(program: Program, jump: Op, places: list[int]) -> Op:
    if jump.code == Code.BRANCH:
        return replace(jump, offset=places[jump.offset])
    first, targets = len(program.lists), program.lists[jump.first : jump.first + jump.count]
    program.lists += (places[each] if each >= 0 else each for each in targets)
    return replace(jump, first=first)
