"""Tells the stores that several threads make of one result, which each may have rounded in its own way.

After a butterfly reduction, all lanes hold the sum. They added in different orders, so the last bits can
differ, and any of their values will do. Triton also has idle warps repeat others' work, and only its
compiler places accesses to shared memory.
"""

from functools import lru_cache

from cudabuiltins.emulator.decode.dataflow import read_by, written_by
from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.operations import ZERO, Code, Mode

#: The one shared variable of each kernel that Triton compiles.
_TRITONS_MEMORY = "global_smem"
#: How many operations may lie between one shuffle and the next, and how far back each is looked for.
_STEPS, _FURTHEST = 4, 400
_ALL_LANES = 31


def is_redundant(program: Program, store: int, is_within_warp: bool) -> bool:
    """Whether threads that execute the operation at `store` on the same bytes mean the same value."""
    op = program.ops[store]
    if op.code != Code.STORE:
        return False
    if program.module.scope.find(_TRITONS_MEMORY) and "reqntid" in program.kernel.directives:
        return True
    values = program.lists[op.first : op.first + op.count]
    return is_within_warp and all(_summed_over(program, store, each) == _ALL_LANES for each in values)


@lru_cache(maxsize=4096)
def _summed_over(
    program: Program, before: int, register: int, steps: int = _STEPS, is_sum: bool = False
) -> int:
    """The masks of the butterfly steps that a register's value has been summed through."""
    places = range(before - 1, max(before - _FURTHEST, 0), -1)
    at = next((each for each in places if register in written_by(program.ops[each], program.lists)), None)
    if at is None or not steps or register == ZERO:
        return 0
    op = program.ops[at]
    if op.code == Code.SHUFFLE:
        mask = _constant(program, at, op.b)
        return mask | _summed_over(program, at, op.a) if is_sum and op.mode == Mode.BUTTERFLY else 0
    is_sum |= op.code in (Code.SINGLE, Code.FLOAT)
    inputs = sorted(set(read_by(op, program.lists)))
    return max(_summed_over(program, at, each, steps - 1, is_sum) for each in inputs)


def _constant(program: Program, before: int, register: int) -> int:
    """Its value if that is a constant, or else 0."""
    moves = (op.a for op in reversed(program.ops[:before]) if op.d == register and op.code == Code.MOVE)
    value = program.registers.presets.get(next(moves, register))
    return value if isinstance(value, int) else 0
