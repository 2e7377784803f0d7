"""The state of the block that is running, and its way to memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cudabuiltins.emulator.causes import Causes
from cudabuiltins.emulator.clocks import Clocks, Stream, joined
from cudabuiltins.emulator.faults import Array, Fault, Faults, Halt, Key, Mask
from cudabuiltins.emulator.mbarriers import Barrier
from cudabuiltins.emulator.memory import LOCAL_WINDOW, SHARED_WINDOW, Buffer, Memory
from cudabuiltins.emulator.ordering import ATOMIC, NARROW, Ordering, Touch, cells_of
from cudabuiltins.emulator.program import Program
from cudabuiltins.emulator.timeline import Recorder
from cudabuiltins.model.results import Severity

#: What a thread is doing: running, at a barrier, waiting for its warp, after a failed wait, or gone.
RUNNING, BLOCKED, PARKED, POLLING, DONE = range(5)
_MOST_GEOMETRIES = 1024
#: The types that NumPy moves most quickly, by their size.
UNITS: dict[int, "np.dtype[Any]"] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)} | {
    16: np.dtype(np.complex128)
}


class Part(NamedTuple):
    """Those of an instruction's accesses that go to one buffer."""

    buffer: Buffer
    offsets: Array
    threads: Array
    rows: Array | slice


class Order(NamedTuple):
    """What an access's modifiers say of other threads."""

    atomic: bool = False
    synchronises: bool = False

    def manner(self, length: int) -> int:
        return ATOMIC * self.atomic + NARROW * (length < 4)


_WEAK = Order()


class Poison(NamedTuple):
    """A byte to give the reads that these faults leave in doubt, to see if a result depends on them."""

    keys: frozenset[Key] = frozenset()
    byte: int = 0


class Block:
    """It serves one block after another, so that decoded instructions can hold on to it."""

    def __init__(self, program: Program, threads: int, memory: Memory, faults: Faults) -> None:
        self.size, self.memory, self.faults = threads, memory, faults
        self.everyone = np.arange(threads)
        self.registers: list[Array] = []
        self.poison = Poison()
        self._geometry: dict[object, list[tuple[Part, Touch, Array]]] = {}
        self.recorder: Recorder | None = None
        self._bulk = program.uses("cp.async.bulk", "cp.reduce", "fence.proxy")
        #: Whether plain volatile and atomic accesses may be flags that a fence turns into synchronisation.
        self.has_fences = program.uses("membar", "fence.sc", "fence.acq", "fence.rel")

    def reset(self) -> None:
        self.memory.reset()
        self.pc = np.zeros(self.size, np.int64)
        self.state = np.full(self.size, RUNNING, np.int8)
        self.clocks = Clocks(self.size, self._bulk)
        self.copies, self.bulk = Stream(self.size), Stream(self.size)
        self.barriers: dict[int, Barrier] = {}
        self.ordering = Ordering(self.clocks, self.faults, self.memory.shared, self._bulk)
        self.ordering.diagnose = Causes(self.clocks, self.copies, self.bulk, self.barriers).diagnose
        #: The block and warp barriers that some thread has arrived at.
        self.meetings: dict[object, object] = {}
        #: For each thread, the mbarrier that it last failed to wait on, and that wait.
        self.polled = np.full((2, self.size), -1)
        #: Counts the changes that might let a waiting thread go on.
        self.progress = 0
        self._flags: dict[tuple[Buffer, int], Array] = {}

    def active(self, mask: Mask) -> Array:
        return self.everyone if mask is None else mask.nonzero()[0]

    def halt(self, rule: str, message: str, cure: str, pc: int, threads: Array) -> Halt:
        return self.faults.halt(Fault(rule, message, cure, pc, int(threads[0])), threads)

    def touches(
        self, space: str, addresses: Array, threads: Array, length: int, pc: int, order: Order = _WEAK
    ) -> list[tuple[Part, Touch, Array]]:
        """An aligned access's parts, with the indices of their `UNITS`. Loops repeat shared addresses."""
        who = None if threads is self.everyone else threads.tobytes()
        key = (pc, addresses.tobytes(), who) if space == "shared" else None
        known = self._geometry.get(key)
        if known is None:
            parts = self.locate(space, addresses, threads, length, min(length, 16), pc)
            known = []
            for part in parts:
                touch = Touch(
                    part.buffer, cells_of(part.offsets, length), part.threads, pc, order.manner(length)
                )
                known.append((part, touch, _units(part.offsets, length)))
            if key and len(self._geometry) < _MOST_GEOMETRIES and not addresses[0] >> 32:
                self._geometry[key] = known
        return known

    def locate(
        self, space: str, addresses: Array, threads: Array, length: Array | int, align: int, pc: int
    ) -> Iterator[Part]:
        """Find the buffers of some accesses. A wrong address halts the run, as it would a GPU."""
        pieces: list[tuple[Buffer, Array | slice]]
        if space == "global" and (found := self.memory.holding(addresses, length, align)):
            yield Part(*found[:2], threads, slice(None))
            return
        if space == "shared" and not np.count_nonzero(addresses >> 32):
            pieces = [(self.memory.shared, slice(None))]
            addresses = addresses + SHARED_WINDOW
        elif space == "local" and not np.count_nonzero(addresses >> 32):
            pieces, addresses = [(self.memory.local, slice(None))], addresses + LOCAL_WINDOW
        else:
            pieces = self._foreign(space, addresses, threads, pc)
        for buffer, rows in pieces:
            offsets, some = addresses[rows] - buffer.base, threads[rows]
            lengths = length if isinstance(length, int) else length[rows]
            outside, misaligned = buffer.outside(offsets, lengths), offsets & (align - 1)
            if np.count_nonzero(outside) or np.count_nonzero(misaligned):
                raise self._refuse(Part(buffer, offsets, some, rows), lengths, align, pc)
            yield Part(
                buffer, offsets + some * buffer.size if buffer.space == "local" else offsets, some, rows
            )

    def _foreign(
        self, space: str, addresses: Array, threads: Array, pc: int
    ) -> list[tuple[Buffer, Array | slice]]:
        pieces = []
        for buffer, rows in self.memory.split(addresses):
            address, some = int(addresses[rows][0]), threads[rows]
            small = 0 < address < self.memory.shared.size
            if buffer is None and not (small and space != "shared"):
                message = f"the address {address % 2**64:#x} is in no buffer"
                raise self.halt("buffer-overrun", message, "check the pointer and the index", pc, some)
            if buffer is None or space not in ("generic", buffer.space):
                given = (
                    f"points to {buffer.space} memory" if buffer else "looks like one within shared memory"
                )
                cure = "check the order of the operands, and convert the address with `cvta`"
                raise self.halt(
                    "wrong-memory-space", f"a {space} address is needed, but this one {given}", cure, pc, some
                )
            if space == "shared":
                message = "a generic pointer is used as a shared address; it works only by accident"
                cure = "convert it with `__cvta_generic_to_shared`, or in PTX with `cvta.to.shared`"
                self.faults.add(
                    Fault("generic-shared-address", message, cure, pc, int(some[0]), (), Severity.WARNING),
                    some,
                )
            pieces.append((buffer, rows))
        return pieces

    def _refuse(self, part: Part, lengths: Array | int, align: int, pc: int) -> Halt:
        buffer, offsets, threads, _ = part
        if (wrong := offsets & (align - 1) != 0).any():
            place = buffer.describe(int(offsets[wrong][0]))
            message = f"the address must be aligned to {align} bytes, but is {place}"
            cure = f"make every pitch, offset and padding on the way to it a multiple of {align} bytes"
            return self.halt("misaligned-address", message, cure, pc, threads[wrong])
        wrong = buffer.outside(offsets, lengths)
        length = np.broadcast_to(lengths, wrong.shape)[wrong][0]
        message = f"an access of {length} bytes at {buffer.describe(int(offsets[wrong][0]))} is out of bounds"
        cure = "mend the index or the buffer's size; at a ragged edge, shorten a copy with `src_size`"
        return self.halt("buffer-overrun", message, cure, pc, threads[wrong])

    def load(
        self, space: str, addresses: Array, threads: Array, length: int, pc: int, order: Order = _WEAK
    ) -> Array:
        """Each thread's bytes, as a row."""
        result = np.empty((len(threads), length), np.uint8)
        for (buffer, offsets, some, rows), touch, units in self.touches(
            space, addresses, threads, length, pc, order
        ):
            data = buffer.data.view(UNITS[min(length, 16)]).take(units)
            result[rows] = data.view(np.uint8).reshape(-1, length)
            if order.synchronises:
                self.acquire_flags(buffer, offsets, some)
            if buffer.space in ("shared", "global"):
                for key, doubted in self.ordering.read(touch):
                    if key in self.poison.keys:
                        result[rows] = np.where(
                            np.repeat(doubted, 4, axis=1)[:, :length], self.poison.byte, result[rows]
                        )
                self.ordering.remember(touch, "read")
                if self.recorder and buffer.space == "shared":
                    self.recorder.access("read", pc, some, offsets)
        return result

    def store(
        self, space: str, addresses: Array, threads: Array, data: Array, pc: int, order: Order = _WEAK
    ) -> None:
        length = data.shape[1]
        for (buffer, offsets, some, rows), touch, units in self.touches(
            space, addresses, threads, length, pc, order
        ):
            if buffer.space in ("const", "param"):
                raise self.halt(
                    "wrong-memory-space", f"`{buffer.name}` is read-only", "write to a copy", pc, some
                )
            unit = min(length, 16)
            buffer.data.reshape(-1, unit)[units] = data[rows].reshape(-1, unit)
            if buffer.space != "local":
                self.ordering.store(touch, offsets, length)
                if order.synchronises:
                    self.release_flags(buffer, offsets, some)
                if self.recorder and buffer.space == "shared":
                    self.recorder.access("write", pc, some, offsets)

    def release_flags(self, buffer: Buffer, offsets: Array, threads: Array) -> None:
        self.progress += 1
        for offset in np.unique(offsets).tolist():
            clock = self.clocks.release(threads[offsets == offset])
            self._flags[buffer, offset] = joined(self._flags.get((buffer, offset), clock), clock)

    def acquire_flags(self, buffer: Buffer, offsets: Array, threads: Array) -> None:
        for offset in np.unique(offsets).tolist() if self._flags else ():
            if (buffer, offset) in self._flags:
                self.clocks.acquire(threads[offsets == offset], self._flags[buffer, offset])


def _units(offsets: Array, length: int) -> Array:
    """The indices of an access's pieces of at most 16 bytes."""
    units: Array = offsets >> min(length, 16).bit_length() - 1
    return units if length <= 16 else (units[:, None] + np.arange(length // 16)).ravel()
