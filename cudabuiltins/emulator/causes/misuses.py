"""Words what the core finds to be undefined. For values and addresses, the rules are those of `check`."""

from collections.abc import Callable
from typing import Any

from cudabuiltins.emulator.causes.places import described, shared_place
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.memory import content_of
from cudabuiltins.emulator.device.printing import string_at
from cudabuiltins.emulator.native.loading import Cluster, Mbarrier, Region
from cudabuiltins.emulator.operations import (
    PART_SHIFT,
    RANK_SHIFT,
    REGION_SHIFT,
    Code,
    Flag,
    Misuse,
    Op,
    Space,
)
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.model.results import Severity
from cudabuiltins.model.source import decode
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime import (
    absent_peer,
    lagging_waiter,
    mbarrier_misuse,
    mismatched_barrier,
    trap,
    uninitialised_barrier,
    wrong_arrival_count,
    wrong_byte_count,
)

_WARNING = Severity.WARNING
_AT_AN_EDGE: dict[int, str] = {
    Code.COPY: "; at a ragged edge, shorten a copy with `src_size`",
    **dict.fromkeys(
        (Code.BULK_LOAD, Code.BULK_STORE), "; at a ragged edge, make the copy smaller or skip it"
    ),
}


class Misuses:
    """It has a method for each `Misuse`, which takes the facts that the core gives."""

    def __init__(self, linked: Linked, cluster: Cluster, instruction: int, thread: int) -> None:
        self._linked = linked
        self._cluster = cluster
        self._instruction = instruction
        self._thread = thread

    def diagnosis(self, kind: int, facts: tuple[Any, ...]) -> Diagnosis:
        method: Callable[..., Diagnosis] = getattr(self, Misuse(kind).name.lower())
        return method(*facts)

    def no_region(self, address: int, space: int, _: None) -> Diagnosis:
        if name := self._linked.device.freed.get(address >> REGION_SHIFT):
            message = f"the address {address:#x} is in `{name}`, which was freed"
            return Diagnosis("buffer-overrun", message, "free it after its last use")
        message = f"the address {address:#x} is in no buffer"
        return Diagnosis(
            "buffer-overrun", message, "check the index, and that the pointer is to device memory"
        )

    def wrong_space(self, address: int, space: int, region: Region | None) -> Diagnosis:
        given = (
            f"points to {_named(region.space)} memory" if region else "looks like one within shared memory"
        )
        cure = "check the order of the operands, and convert the address with `cvta`"
        return Diagnosis(
            "wrong-memory-space", f"a {_named(space)} address is needed, but this one {given}", cure
        )

    def generic_as_shared(self) -> Diagnosis:
        message = "a generic pointer is used as a shared address; it works only by accident"
        cure = "convert it with `__cvta_generic_to_shared`, or in PTX with `cvta.to.shared`"
        return Diagnosis("generic-shared-address", message, cure, severity=_WARNING)

    def _from_the_wrong_space(self) -> Diagnosis | None:
        """A conversion of a pointer to another space gives an address that only seems out of bounds."""
        warp = self._cluster.warp_at(self._thread >> 5)
        for op in (each for each in self._linked.program.ops if each.instruction == self._instruction):
            source = warp.value_of(op.b, self._thread & 31) >> REGION_SHIFT
            if (
                op.code in _AT_AN_EDGE
                and not op.flags & Flag.TENSOR
                and source in (Space.LOCAL, Space.PARAM, Space.CONST)
            ):
                message = f"a copy needs a shared and a global address, but is given {_named(source)} memory"
                return Diagnosis("wrong-memory-space", message, "use an ordinary assignment for such memory")
        return None

    def overrun(self, region: Region, offset: int, size: int, start: int) -> Diagnosis:
        if wrong_space := self._from_the_wrong_space():
            return wrong_space
        rank, own = divmod(offset, 1 << RANK_SHIFT)
        if (
            region.space == Space.SHARED
            and 0 < rank < 256
            and any(each.start <= own < each.end for each in self._linked.extents)
        ):
            return self.no_peer(rank)
        if (
            region.space == Space.LOCAL
            and self._linked.program.has_stack
            and 0 <= offset - region.size + size < 1 << 20
        ):
            raise Unsupported(
                f"a thread's stack has passed the limit of {region.size >> 10} KiB", self._instruction
            )
        if region.space == Space.GLOBAL and region.size < offset + size <= content_of(region).nbytes:
            raise Unsupported("an access lies past the limit of 2 GiB into a buffer", self._instruction)
        message = (
            f"an access of {size} bytes at {described(self._linked, region, offset, start)} is out of bounds"
        )
        at_an_edge = "" if self._op.flags & Flag.TENSOR else _AT_AN_EDGE.get(self._op.code, "")
        if self._op.flags & Flag.TENSOR and region.space == Space.GLOBAL:
            return Diagnosis(
                "buffer-overrun", message, "make the tensor map's sizes and strides those of the buffer"
            )
        if self._op.flags & Flag.PRODUCTS:
            return Diagnosis("buffer-overrun", message, "mend the matrix descriptor's start or its strides")
        return Diagnosis("buffer-overrun", message, f"mend the index or the buffer's size{at_an_edge}")

    @property
    def _op(self) -> Op:
        """The instruction's last operation, which is the one that acts."""
        return [op for op in self._linked.program.ops if op.instruction == self._instruction][-1]

    def misaligned(self, region: Region, offset: int, alignment: int, start: int) -> Diagnosis:
        message = (
            f"the address must be aligned to {alignment} bytes, but is "
            f"{described(self._linked, region, offset, start)}"
        )
        cure = f"make every pitch, offset and padding on the way to it a multiple of {alignment} bytes"
        home = next(
            (each for each in self._linked.extents_in(region) if each.start <= offset < each.end), None
        )
        if home and home.start % alignment:
            message += f", which starts at {home.start}"
            cure = f"declare it `__align__({alignment})`"
        return Diagnosis("misaligned-address", message, cure)

    def under_aligned(self, start: int, alignment: int) -> Diagnosis:
        extent = next(each for each in self._linked.extents if each.start == start)
        message = (
            f"`{extent.name}` is declared with an alignment of {extent.declared}, but this access needs "
            f"{alignment}"
        )
        cure = f"declare it `__align__({alignment})`"
        if alignment <= extent.assured:
            return Diagnosis("under-aligned-buffer", message, cure, severity=Severity.NOTE)
        message += "; it is aligned only if ptxas puts the shared variables in this order"
        return Diagnosis("under-aligned-buffer", message, cure, severity=_WARNING)

    def no_peer(self, rank: int) -> Diagnosis:
        return absent_peer.absent_peer(rank, self._linked.launch.cluster_size)

    def read_only(self, region: Region, *_: int) -> Diagnosis:
        return Diagnosis("wrong-memory-space", f"`{region.name}` is read-only", "write to a copy")

    def swapped(self) -> Diagnosis:
        message = "the destination and the source are swapped: `dst` is in global memory and `src` in shared"
        return Diagnosis("swapped-operands", message, "pass the shared address first")

    def src_size(self, given: int, size: int) -> Diagnosis:
        cure = f"clamp it: `max(0, min(bytes, {size}))`"
        if given < 0:
            return Diagnosis("negative-src-size", f"`src_size` is {given}, which is undefined", cure)
        return Diagnosis(
            "oversized-src-size", f"`src_size` is {given}, but the copy moves {size} bytes", cure
        )

    def bulk_size(self, size: int, limit: int) -> Diagnosis:
        message = f"the size is {size}, but must be a multiple of 16 bytes within 0 to {limit}"
        return Diagnosis("invalid-bulk-size", message, "pad the buffers, or copy the tail another way")

    def trap(self, text: int) -> Diagnosis:
        return trap.trap(decode(string_at(self._cluster, self._thread, text)) if text else "")

    def bad_jump(self) -> Diagnosis:
        return trap.bad_jump()

    def barrier_number(self, number: int) -> Diagnosis:
        return mismatched_barrier.no_such_barrier(number)

    def barrier_count(self, count: int) -> Diagnosis:
        return mismatched_barrier.partial_warp(count)

    def barrier_mismatch(self, count: int, earlier_count: int, earlier: int) -> Diagnosis:
        everyone = self._linked.threads + -self._linked.threads % 32
        return mismatched_barrier.mismatched_barrier(count or everyone, earlier_count or everyone, earlier)

    def mbarrier_space(self, region: Region, *_: int) -> Diagnosis:
        message = f"an mbarrier must be in shared memory, but this one is in `{region.name}`"
        return Diagnosis("barrier-not-shared", message, "declare the barrier `__shared__`")

    def mbarrier_count(self, count: int, limit: int) -> Diagnosis:
        message = f"the barrier's expected count is {count}, outside the range 1 to {limit}"
        return Diagnosis("barrier-count-out-of-range", message, "pass the arrivals of one phase")

    def mbarrier_absent(self, region: Region, offset: int, *_: int) -> Diagnosis:
        return uninitialised_barrier.uninitialised_barrier(shared_place(self._linked, offset).words)

    def mbarrier_replaced(self, mbarrier: Mbarrier) -> Diagnosis:
        is_idle = mbarrier.pending == mbarrier.expected and not mbarrier.balance
        return mbarrier_misuse.mbarrier_misuse(self._place_of(mbarrier), mbarrier.made_at, is_idle)

    def mbarrier_lost(self, mbarrier: Mbarrier, use: int) -> Diagnosis:
        return mbarrier_misuse.used_after_overwrite(self._place_of(mbarrier), mbarrier.made_at, use)

    def extra_arrival(self, mbarrier: Mbarrier) -> Diagnosis:
        return wrong_arrival_count.wrong_arrival_count(mbarrier.expected, mbarrier.made_at)

    def extra_bytes(self, mbarrier: Mbarrier, size: int) -> Diagnosis:
        said = wrong_byte_count.wrong_byte_count(mbarrier.last_announced, size, mbarrier.expected_at)
        is_repeated = mbarrier.copied_at == self._instruction and size == mbarrier.last_announced
        if is_repeated and self._thread & 31:
            return said._replace(help=wrong_byte_count.ELECT_ONE)
        if (rank := mbarrier.offset >> PART_SHIFT) != self._thread >> 10:
            return said._replace(help=wrong_byte_count.wait_for_peer(rank))
        return said

    def bytes_out_of_range(self, balance: int, limit: int) -> Diagnosis:
        message = f"the barrier's transaction count reaches {balance}, past its limit of {limit}"
        return Diagnosis("transaction-count-out-of-range", message, "spread it over several phases")

    def completed(self, mbarrier: Mbarrier) -> Diagnosis:
        return mbarrier_misuse.completed(mbarrier.made_at)

    def plain_state(self) -> Diagnosis:
        return mbarrier_misuse.plain_state()

    def lagging_waiter(self, mbarrier: Mbarrier, completion: int) -> Diagnosis:
        return lagging_waiter.lagging_waiter(mbarrier.phase, completion)

    def _place_of(self, mbarrier: Mbarrier) -> str:
        return shared_place(self._linked, mbarrier.offset).words


def _named(space: int) -> str:
    return Space(space).name.lower()
