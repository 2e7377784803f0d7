"""The asynchronous copies, their groups and their waits."""

import numpy as np

from cudabuiltins.emulator.block import UNITS, Block, Part
from cudabuiltins.emulator.decoding import Action, Decoder, dtype_of, executes
from cudabuiltins.emulator.faults import Array, Fault, Halt, Mask, Unsupported
from cudabuiltins.emulator.handlers import mbarrier
from cudabuiltins.emulator.handlers.accesses import combiner
from cudabuiltins.emulator.memory import LOW_BITS, SHARED_WINDOW
from cudabuiltins.emulator.ordering import Touch, cells_of
from cudabuiltins.isa.forms import CACHE_HINT, CLUSTER, CTA, IN_GROUP, ON_BARRIER, REDUCTIONS
from cudabuiltins.isa.operations import BULK_LIMIT, Kind
from cudabuiltins.ptx.opcodes import match_opcode


@executes("cp")
def asynchronous(d: Decoder) -> Action:
    form, qualifiers, _, flaws = match_opcode(d.placed.instruction.opcode)
    if form is None or flaws:
        raise Unsupported(f"ptxas would refuse it: {flaws[0].message}")
    if "tensor" in form.name or form.spaces == (CLUSTER, CTA):
        raise Unsupported(f"{'tensor maps' if 'tensor' in form.name else 'clusters'} are not modelled")
    d.words = list(qualifiers)
    hinted = CACHE_HINT in qualifiers
    d.ignore("L2")
    match form.kind:
        case Kind.COPY:
            return _copy(d, hinted)
        case Kind.COPY_ARRIVE:
            return _arrive_when_done(d)
        case Kind.BULK_COPY | Kind.BULK_STORE:
            return _bulk(d, form.kind is Kind.BULK_COPY)
        case Kind.PREFETCH:
            return lambda mask: None
    return _group(d, form.kind)


def _check_order(block: Block, to: Array, source: Array, threads: Array, pc: int) -> None:
    if int(to[0]) & LOW_BITS and (
        0 < source[0] < block.memory.shared.size or source[0] >> 36 == SHARED_WINDOW >> 36
    ):
        message = "the destination and the source are swapped: `dst` is in global memory and `src` in shared"
        raise block.halt("swapped-operands", message, "pass the shared address first", pc, threads)


def _copy(d: Decoder, hinted: bool) -> Action:
    block, pc, size, cache = d.block, d.pc, d.operands[2], d.take("ca cg")
    if not isinstance(size, int) or size not in ((4, 8, 16) if cache == "ca" else (16,)):
        raise Unsupported("ptxas would refuse its size")
    destinations, sources = map(d.address, d.operands[:2])
    extra = d.operands[3] if len(d.operands) > 3 + hinted else size
    ignores = d.width(extra) == 1
    amount = d.reader(extra, "pred" if ignores else "s32")
    unit, shift = UNITS[size], size.bit_length() - 1
    all_whole = (np.zeros(block.size, bool) if ignores else np.full(block.size, size, np.int32)).tobytes()

    def step(mask: Mask) -> None:
        threads, to, source, given = block.active(mask), destinations(mask), sources(mask), amount()
        given = given if mask is None else given[mask]
        lengths = None
        if not all_whole.startswith(given.tobytes()):
            lengths = np.where(given, 0, size) if ignores else _src_sizes(block, given, size, threads, pc)
        _check_order(block, to, source, threads, pc)
        [((shared, offsets, _, _), touch, units)] = block.touches("shared", to, threads, size, pc)
        actors, times = threads + block.clocks.copies, block.copies.issue(threads)
        if lengths is None:
            data = fetched(source, threads, size, actors, times)
        else:  # With a `src_size` of 0, the source may be anything.
            data, reads = np.zeros(len(threads), unit), lengths.nonzero()[0]
            if len(reads):
                data[reads] = fetched(*(each[reads] for each in (source, threads, lengths, actors, times)))
            data.view(np.uint8).reshape(-1, size)[np.arange(size) >= lengths[:, None]] = 0
        block.ordering.copy_to(touch, actors, times)
        shared.data.view(unit)[units] = data
        if block.recorder:
            block.recorder.copy(pc, threads, offsets, block.copies, actors, times)

    def fetched(source: Array, threads: Array, lengths: Array | int, actors: Array, times: Array) -> Array:
        if found := block.memory.holding(source, lengths, size):
            buffer, starts, ends = found
            block.ordering.copy_from(buffer, pc, threads, actors, times, starts, ends)
            return buffer.data.view(unit).take(starts >> shift)
        data: Array = np.empty(len(threads), unit)
        for buffer, starts, some, rows in block.locate("global", source, threads, lengths, size, pc):
            data[rows] = buffer.data.view(unit).take(starts >> shift)
            ends = starts + (lengths if isinstance(lengths, int) else lengths[rows])
            block.ordering.copy_from(buffer, pc, some, actors[rows], times[rows], starts, ends)
        return data

    return step


def _src_sizes(block: Block, lengths: Array, size: int, threads: Array, pc: int) -> Array:
    wrong = lengths.view(np.uint32) > size
    if not np.count_nonzero(wrong):
        return lengths
    length = int(lengths[wrong][0])
    rule, why = (
        ("negative", "which is undefined")
        if length < 0
        else ("oversized", f"but the copy moves {size} bytes")
    )
    cure = f"clamp it: `max(0, min(bytes, {size}))`"
    block.faults.add(
        Fault(f"{rule}-src-size", f"`src_size` is {length}, {why}", cure, pc, int(threads[wrong][0])),
        threads[wrong],
    )
    return np.clip(lengths, 0, size)


def _group(d: Decoder, kind: Kind) -> Action:
    block, bulk, only_sources = d.block, kind in (Kind.BULK_COMMIT, Kind.BULK_WAIT), d.take("read")
    allowed = d.operands[0] if d.operands else 0
    if not isinstance(allowed, int):
        raise Unsupported("ptxas would refuse a count that is no literal")
    waits = kind not in (Kind.COMMIT, Kind.BULK_COMMIT)
    commits = kind is Kind.WAIT_ALL or not waits
    what = d.placed.instruction.opcode.removeprefix("cp.async.") + f" {allowed}" * bool(d.operands)

    def step(mask: Mask) -> None:
        threads, stream, clocks = block.active(mask), block.bulk if bulk else block.copies, block.clocks
        # PTX ISA, "cp.async.wait_group": only a thread's own committed groups count.
        if commits:
            stream.commit(threads)
        if waits:
            done = stream.wait(threads, allowed, d.pc)
            some, done = (threads[done > 0], done[done > 0]) if bulk else (threads, done)
            for side in ("read",) if only_sources or not bulk else ("read", "written"):
                actors = (
                    [clocks.column((side, each)) for each in some.tolist()] if bulk else clocks.copies + some
                )
                clocks.known[some, actors] = np.maximum(clocks.known[some, actors], done)
        if block.recorder:
            block.recorder.note(what, d.pc, threads)

    return step


def _arrive_when_done(d: Decoder) -> Action:
    """Without `.noinc` it first adds one to the pending count, so the count is left as it was."""
    block, counts = d.block, bool(d.take("noinc"))

    def act(offset: int, threads: Array) -> None:
        barrier, copies = mbarrier.barrier_at(block, offset, threads, d.pc), block.copies
        clock = np.zeros(2 * block.size, np.int32)
        clock[block.clocks.copies + threads] = copies.handed[threads] = copies.issued[threads]
        copies.barrier[threads] = offset
        barrier.gather(clock)
        mbarrier.arrive(block, barrier, threads, len(threads) * counts, d.pc)

    return mbarrier.each_barrier(d, 0, act)


def _bulk(d: Decoder, inward: bool) -> Action:
    block, pc = d.block, d.pc
    for word in (ON_BARRIER, IN_GROUP, "weak", "noftz"):
        d.take(word)
    operation = d.take(REDUCTIONS)
    kind = d.kind() if operation else "b8"
    combine = combiner(operation or "exch", kind)
    destinations, sources, sizes = *map(d.address, d.operands[:2]), d.reader(d.operands[2], "s32")
    barriers = d.address(d.operands[3]) if inward and not d.words else None
    spaces = ("shared", "global") if inward else ("global", "shared")

    def step(mask: Mask) -> None:
        for thread in block.active(mask).tolist():
            one, size = np.array([thread]), int(sizes()[thread])
            if size % 16 or not 0 <= size <= BULK_LIMIT:
                raise _bad_size(block, size, pc, one)
            addresses = destinations(None)[one], sources(None)[one]
            if inward:
                _check_order(block, *addresses, one, pc)
            ends = (block.locate(*each, one, size, 16, pc) for each in zip(spaces, addresses, strict=True))
            parts = [part for end in ends if size for part in end]
            if barriers:
                [(offset, _)] = mbarrier.addressed(block, "shared", barriers(None)[one], one, pc)
                barrier = mbarrier.barrier_at(block, offset, one, pc)
                mbarrier.add_bytes(block, barrier, -size, thread, pc)
                transfer(parts, size, barrier.column, barrier.column, barrier.time)
                mbarrier.changed(block, barrier)
            else:
                read, written = (block.clocks.column((side, thread)) for side in ("read", "written"))
                transfer(parts, size, read, written, int(block.bulk.issue(one)[0]))

    def transfer(parts: list[Part], size: int, read: int, written: int, time: int) -> None:
        if not parts:
            return
        to, source = parts
        times, ordering = np.array([time]), block.ordering
        target, origin = (
            Touch(each.buffer, cells_of(each.offsets, size), each.threads, pc) for each in parts
        )
        old, new = (each.buffer.data[each.offsets[0] :][:size] for each in parts)
        for key, cells in ordering.read(origin):
            new = (
                np.where(np.repeat(cells[0], 4), block.poison.byte, new) if key in block.poison.keys else new
            )
        ordering.bulk_read(origin)
        ordering.copy_from(
            source.buffer, pc, source.threads, np.array([read]), times, source.offsets, source.offsets + size
        )
        ordering.copy_to(target, np.array([written]), times, combines=bool(operation))
        old[:] = combine(old.view(dtype_of(kind)), new.view(dtype_of(kind))).view(np.uint8)
        if block.recorder:
            stream = None if inward else block.bulk
            block.recorder.copy(
                pc, to.threads, (to if inward else source).offsets, stream, np.array([read]), times
            )

    return step


def _bad_size(block: Block, size: int, pc: int, threads: Array) -> Halt:
    message = f"the size is {size}, but must be a multiple of 16 bytes within 0 to {BULK_LIMIT}"
    return block.halt(
        "invalid-bulk-size", message, "pad the buffers, or copy the tail another way", pc, threads
    )
