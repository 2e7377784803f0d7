"""Gives each access its actor and its time."""

from cudabuiltins.emulator.checks.clocks import (
    BULK_READ,
    BULK_WRITTEN,
    CHANNEL_BITS,
    COPIED,
    MET,
    MULTIPLIED,
    PLAIN,
    TENSOR_LOADED,
    TENSOR_STORED,
)
from cudabuiltins.emulator.checks.knowledge import Knowledge, Stamp
from cudabuiltins.emulator.checks.phases import Phases
from cudabuiltins.emulator.core.c import (
    bint,
    cast,
    cfunc,
    exceptval,
    pointer,
    ref,
    u32,
)
from cudabuiltins.emulator.core.state import Access, Grid
from cudabuiltins.emulator.operations import (
    IS_COPY,
    IS_STRONG,
    WRITES,
    Code,
    Flag,
    Op,
)


@cfunc
def stamp_for(grid: Grid, access: Access, knowledge: Knowledge, writes: bint) -> Stamp:
    op, flags = access.op, cast(u32, WRITES if writes else 0)
    if op.flags & Flag.STRONG and (writes or not op.flags & Flag.BULK):
        flags |= IS_STRONG
    channel, number = channel_of(op, writes), cast(u32, cast(pointer[Op], op) - grid.ops)
    stamp = Stamp(
        knowledge.actor(channel),
        access.lanes,
        knowledge.now,
        number,
        knowledge.cluster,
        knowledge.warp,
        flags,
    )
    if channel > MET:
        stamp.flags |= IS_COPY
    if op.code == Code.GROUP_MULTIPLY:  # It is the work of the whole warpgroup.
        stamp.warp &= ~3
        stamp.actor, stamp.time = stamp.warp << CHANNEL_BITS | MULTIPLIED, knowledge.product_count
    elif (op.code == Code.BULK_LOAD or op.code == Code.SIGNALLED_STORE) and access.mbarrier is not None:
        phases = cast(Phases, access.mbarrier.watch)
        stamp.actor, stamp.time = phases.actor, phases.time
        stamp.flags |= IS_COPY
    return stamp


@cfunc
@exceptval(check=False)
def channel_of(op: ref[Op], writes: bint) -> u32:
    code = op.code
    if code == Code.COPY:
        return COPIED
    if code == Code.BULK_STORE:
        return BULK_WRITTEN if writes else BULK_READ
    if code == Code.GROUP_MULTIPLY or code == Code.TENSOR_MULTIPLY or code == Code.TENSOR_COPY:
        return MULTIPLIED
    if code == Code.TENSOR_LOAD or code == Code.TENSOR_STORE:
        return TENSOR_STORED if writes else TENSOR_LOADED
    # An mbarrier's initialisation needs no release at the cluster's scope, as Triton gives it none.
    return PLAIN if writes and not (op.flags & Flag.WARP_WIDE or code == Code.MBARRIER_INIT) else MET
