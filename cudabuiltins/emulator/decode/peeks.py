"""Finds the plain loads that only guess a value for an atomic to check.

The CUDA guide's `atomicCAS` loop starts with one, and so does `if (x > *most) atomicMax(most, x)`. They race
by the letter of the memory model, but any value will do, so they count as relaxed.
"""

from collections import Counter

from cudabuiltins.emulator.decode.unit import Unit
from cudabuiltins.emulator.operations import Code, Combine, Flag, Op

_CHECKING = (Combine.COMPARE_AND_SWAP, Combine.MINIMUM, Combine.MAXIMUM)
_SAME_ADDRESS = (Code.MOVE, Code.EXTEND, Code.TO_GENERIC, Code.FROM_GENERIC)
_FURTHEST = 100


def relax_peeks(unit: Unit) -> None:
    atomics = [at for at, op in enumerate(unit.ops) if op.code == Code.ATOMIC and op.mode in _CHECKING]
    if not atomics:
        return
    writes = Counter(op.d for op in unit.ops)
    copies = {op.d: op.a for op in unit.ops if op.code in _SAME_ADDRESS and writes[op.d] == 1}

    def address_of(op: Op) -> tuple[int, int]:
        register = op.a
        for _ in _SAME_ADDRESS:
            register = copies.get(register, register)
        return register, op.offset

    for at in atomics:
        for op in reversed(unit.ops[max(at - _FURTHEST, 0) : at]):
            if op.code == Code.BLOCK_BARRIER:
                break
            if (
                op.code == Code.LOAD
                and not op.flags & Flag.STRONG
                and address_of(op) == address_of(unit.ops[at])
            ):
                op.flags |= Flag.STRONG
                op.e = unit.registers.fresh()
