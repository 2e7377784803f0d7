"""Atomics. The lanes of a warp take their turns in order."""

from cudabuiltins.emulator.core.accesses import (
    element_at,
    load_doubts,
    polling_lanes,
    put_element,
    require_certain_bytes,
)
from cudabuiltins.emulator.core.addressing import (
    begin_access,
    is_common,
    locate_first,
    note_change,
    prepare_to_write,
)
from cudabuiltins.emulator.core.bits import bit, extended, low_bits, sign_of
from cudabuiltins.emulator.core.c import (
    bint,
    cast,
    cfunc,
    double,
    exceptval,
    i64,
    memcpy,
    pointer,
    ref,
    single,
    u8,
    u32,
    u64,
)
from cudabuiltins.emulator.core.floats import extreme
from cudabuiltins.emulator.core.formats import flushed, narrowed, summed, widened
from cudabuiltins.emulator.core.integers import is_less
from cudabuiltins.emulator.core.state import Access, Cluster, Warp
from cudabuiltins.emulator.operations import Combine, Flag, Format, Op, Rounding, Space


@cfunc
def atomic(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    access = cluster.access
    begin_access(access, warp, op, op.size, op.size)
    while lanes:
        locate_first(cluster, access, lanes)
        lanes &= ~access.lanes
        prepare_to_write(cluster, access)
        written = exchange_lanes(cluster, access)
        polling = polling_lanes(cluster, access)
        if access.changed:
            note_change(cluster, access.region)
        else:
            warp.polled |= polling
        access.is_doubted = False
        if is_common(access.region):
            cluster.listener.update(access, written)
        if access.is_doubted:
            load_doubts(access, cluster.grid.lists + op.first)


@cfunc
def exchange_lanes(cluster: Cluster, access: Access) -> u32:
    """Update the memory, and return the lanes that wrote it."""
    warp, op, region = access.warp, access.op, access.region
    operands, replacements = warp.row(op.b), warp.row(op.c)
    written, access.changed = access.lanes, 0
    for lane in range(32):
        if not access.lanes >> lane & 1:
            continue
        require_certain_bytes(cluster, region, access.offsets[lane], op.size)
        place = region.data + access.offsets[lane]
        old = element_at(place, op.width)
        if op.mode != Combine.COMPARE_AND_SWAP:
            new = combined(op, old, operands[lane], region.space == Space.GLOBAL)
        elif old == operands[lane] & low_bits(op.width):
            new = replacements[lane]
        else:
            new = old
            written &= ~bit(lane)
        access.changed |= cast(u32, put_element(place, op.width, new)) << lane
        warp.row(op.d)[lane] = old
    return written


@cfunc
def merge_bytes(op: ref[Op], old: pointer[u8], new: pointer[u8], size: i64, is_global: bint) -> None:
    """Copy some bytes over others, or for a reduction combine their elements."""
    if op.mode == Combine.EXCHANGE:
        memcpy(old, new, size)
        return
    for at in range(size // (op.width >> 3)):
        start = at * (op.width >> 3)
        result = combined(op, element_at(old + start, op.width), element_at(new + start, op.width), is_global)
        put_element(old + start, op.width, result)


@cfunc
@exceptval(check=False)
def combined(op: ref[Op], old: u64, given: u64, is_global: bint) -> u64:
    if op.source != Format.INTEGER:
        return combined_floats(op, widened(old, op.source), widened(given, op.source), is_global)
    kept, sign, mode = low_bits(op.width), sign_of(op, op.width), op.mode
    old, given = extended(old, kept, sign), extended(given, kept, sign)
    if mode == Combine.ADD:
        return old + given
    if mode == Combine.MINIMUM or mode == Combine.MAXIMUM:
        return old if is_less(op, old, given) == (mode == Combine.MINIMUM) else given
    if mode == Combine.AND:
        return old & given
    if mode == Combine.OR:
        return old | given
    if mode == Combine.XOR:
        return old ^ given
    if mode == Combine.INCREMENT:
        return 0 if old >= given else old + 1
    if mode == Combine.DECREMENT:
        return given if old == 0 or old > given else old - 1
    return given


@cfunc
@exceptval(check=False)
def combined_floats(op: ref[Op], old: double, given: double, is_global: bint) -> u64:
    kind = op.source
    if op.mode != Combine.ADD:
        result = extreme(old, given, op.mode == Combine.MINIMUM, op.flags & Flag.KEEP_NAN)
    elif is_global and op.flags & Flag.FLUSH_INPUTS:
        result = flushed(cast(single, flushed(old, kind) + flushed(given, kind)), kind)
    else:
        result = summed(old, given, kind, Rounding.NEAREST)
    return narrowed(result, kind, Rounding.NEAREST, False)
