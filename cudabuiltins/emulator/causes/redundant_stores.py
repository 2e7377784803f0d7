"""Tells the stores that several threads make of one result, which each may have rounded in its own way.

After a butterfly reduction, all lanes hold the sum. They added in different orders, so the last bits can
differ, and any of their values will do. Triton also has idle warps repeat others' work, and only its
compiler places accesses to shared memory.
"""

from cudabuiltins.emulator.decode.dataflow import read_by, written_by
from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.operations import Code, Mode

#: The one shared variable of each kernel that Triton compiles.
_TRITONS_MEMORY = "global_smem"
#: How many operations may lie between the last shuffle and the store, and how far back each is looked for.
_STEPS, _FURTHEST = 4, 100


def is_redundant(program: Program, store: int, is_within_warp: bool) -> bool:
    """Whether threads that execute the operation at `store` on the same bytes mean the same value."""
    if program.ops[store].code != Code.STORE:
        return False
    if program.module.scope.find(_TRITONS_MEMORY) and "reqntid" in program.kernel.directives:
        return True
    op = program.ops[store]
    values = program.lists[op.first : op.first + op.count]
    return is_within_warp and all(_is_reduced(program, store, each, _STEPS) for each in values)


def _is_reduced(program: Program, before: int, register: int, steps: int, is_summed: bool = False) -> bool:
    places = range(before - 1, max(before - _FURTHEST, 0), -1)
    at = next((each for each in places if register in written_by(program.ops[each], program.lists)), None)
    if at is None or not steps:
        return False
    op = program.ops[at]
    if op.code == Code.SHUFFLE:
        return is_summed and op.mode == Mode.BUTTERFLY
    is_summed |= op.code in (Code.SINGLE, Code.FLOAT)
    return any(_is_reduced(program, at, each, steps - 1, is_summed) for each in read_by(op, program.lists))
