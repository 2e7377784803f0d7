"""A program's allocations.

Managed and pinned memory has the same address in the program as on the device. The device's own lies above
all that a process can map. So the two are never confused, and the host faults if it reads device memory.
"""

from collections.abc import Iterator
from enum import Enum
from itertools import chain
from typing import NamedTuple

from cudabuiltins.emulator.device.memory import FIRST_BUFFER, Array, Device, address_of, content_of
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.emulator.operations import REGION_SHIFT
from cudabuiltins.host.replays import Replays
from cudabuiltins.host.runtime.connection import Connection
from cudabuiltins.host.runtime.handlers import Failure, NotModelled
from cudabuiltins.host.runtime.registered import Registered
from cudabuiltins.host.runtime.shared_memory import SharedMemory, zeros

#: The number of the first buffer that a process cannot map.
FIRST_PRIVATE = (1 << 47) >> REGION_SHIFT
#: A mappable buffer stays within the addresses of its own number.
_LARGEST_SHARED = 30 << 30


class Kind(Enum):
    """Each has the value of its `cudaMemoryType`."""

    PINNED = 1
    DEVICE = 2
    MANAGED = 3


class Allocation(NamedTuple):
    kind: Kind
    region: Region
    size: int


class Memory:
    def __init__(self, host: Connection, device: Device, replays: Replays) -> None:
        self._host, self.device, self._replays = host, device, replays
        self._shared = SharedMemory(host.shared_memory)
        self.allocations: dict[int, Allocation] = {}
        self.registered = Registered(host, device, replays)
        #: How many bytes of the device's own memory are allocated.
        self.used = 0
        self._count = 0
        self._unused_numbers = iter(range(FIRST_BUFFER, FIRST_PRIVATE))

    def allocate(self, kind: Kind, size: int, capacity: int) -> int:
        if not size:
            return 0
        if kind is Kind.DEVICE and self.used + size > capacity:
            raise Failure(
                "MemoryAllocation", f"it asks for {size} bytes, and {capacity - self.used} are free"
            )
        self._count += 1
        name = f"allocation {self._count}"
        region = self.device.allocate(name, zeros(size)) if kind is Kind.DEVICE else self.share(name, size)
        self.allocations[region.base] = Allocation(kind, region, size)
        self.used += size if kind is Kind.DEVICE else 0
        return region.base

    def share(self, name: str, size: int) -> Region:
        """Make a buffer that the program can access."""
        if size > _LARGEST_SHARED:
            raise Failure("MemoryAllocation", f"it asks for {size} bytes, past the limit of 30 GiB")
        for number in self._mappable_numbers():
            if self._host.map(address_of(number), size):
                return self.device.allocate(name, self._shared.map(address_of(number), size), number)
        raise NotModelled("a program can have some 2,000 managed and pinned allocations", "MemoryAllocation")

    def _mappable_numbers(self) -> Iterator[int]:
        """The last that was freed comes first, so that a loop repeats its addresses."""
        return chain(
            [each for each in reversed(self.device.freed) if each < FIRST_PRIVATE], self._unused_numbers
        )

    def free(self, address: int, *kinds: Kind) -> None:
        if not address:
            return
        allocation = self.allocations.get(address)
        if allocation is None:
            raise Failure("InvalidValue", self._why_unknown(address, "is not the start of an allocation"))
        if allocation.kind not in kinds:
            raise Failure(
                "InvalidValue", f"`{allocation.region.name}` is {allocation.kind.name.lower()} memory"
            )
        del self.allocations[address]
        self._replays.note_write(address)
        self.device.free(allocation.region)
        if allocation.kind is Kind.DEVICE:
            self.used -= allocation.size
        else:
            self._shared.unmap(address)
            self._host.unmap(address, allocation.size)

    def _why_unknown(self, address: int, otherwise: str) -> str:
        if name := self.device.freed.get(address >> REGION_SHIFT):
            return f"`{name}` was freed before"
        return f"{address:#x} {otherwise}"

    def holder_of(self, address: int) -> Region | None:
        region = self.device.buffer_at(address)
        return region if region and 0 <= address - region.base < content_of(region).nbytes else None

    def is_the_hosts(self, address: int) -> bool:
        """Whether an address can only be one of the program's ordinary memory."""
        return 0 < address < FIRST_PRIVATE << REGION_SHIFT and not self.holder_of(address)

    def bytes_at(self, address: int, size: int, writes: bool = False) -> Array:
        region = self.holder_of(address)
        if region is None:
            raise Failure("InvalidValue", self._why_unknown(address, "is not in device memory"))
        content, offset = content_of(region), address - region.base
        if offset + size > content.nbytes:
            where = f"byte {offset} of `{region.name}` ({content.nbytes} bytes)"
            raise Failure("InvalidValue", f"the {size} bytes from {where} are out of bounds")
        if writes:
            self._replays.note_write(region.base)
        return content[offset : offset + size]
