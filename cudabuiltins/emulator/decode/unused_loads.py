"""Finds the loads whose thread arrives on an mbarrier before it uses what they load.

Such a load may still be under way when a bulk copy, which goes through another proxy, refills its bytes.
"""

from cudabuiltins.emulator.decode.dataflow import read_by, written_by
from cudabuiltins.emulator.operations import SINK, Code, Flag, Op, Space

#: These only pass a value on, so the hardware need not wait for it.
_PASSING = (Code.MOVE, Code.REARRANGE)
_ENDS = (Code.BLOCK_BARRIER, Code.CLUSTER_ARRIVE, Code.PROXY_FENCE, Code.JUMP, Code.EXIT)
_FURTHEST = 2000


def mark_unused_loads(ops: list[Op], lists: list[int]) -> None:
    if not any(op.code == Code.BULK_LOAD for op in ops):
        return
    for at, op in enumerate(ops):
        is_shared_load = op.code == Code.LOAD and op.space in (Space.SHARED, Space.GENERIC)
        if is_shared_load and _arrives_first(ops[at + 1 : at + _FURTHEST], lists, set(written_by(op, lists))):
            op.flags |= Flag.UNUSED_AT_ARRIVAL


def _arrives_first(following: list[Op], lists: list[int], loaded: set[int]) -> bool:
    loaded.discard(SINK)
    for at, op in enumerate(following):
        if op.code == Code.MBARRIER_ARRIVE:
            return not _waits_too(following[at + 1 :])
        if op.code in _ENDS or (op.code == Code.BRANCH and op.guard < 0):
            return False
        is_used = not loaded.isdisjoint(read_by(op, lists))
        if is_used and op.code not in _PASSING:
            return False
        loaded.difference_update(written_by(op, lists))
        if is_used:
            loaded.update(written_by(op, lists))
    return False


def _waits_too(following: list[Op]) -> bool:
    """Whether a thread goes on to wait for the phase that it has arrived in, as at a block's barrier."""
    use = next((op for op in following if op.code in (Code.MBARRIER_ARRIVE, Code.MBARRIER_WAIT)), None)
    return use is not None and use.code == Code.MBARRIER_WAIT and not use.flags & Flag.PARITY
