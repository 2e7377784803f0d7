"""The GPU that stands for each architecture, and what a launch may ask of it."""

from typing import NamedTuple

from cudabuiltins.isa.targets import Arch

MAX_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = ((1 << 31) - 1, 65535, 65535)
#: The shared memory that a block has unless its kernel asks for more.
USUAL_SHARED = 48 << 10
REGISTERS = 1 << 16
#: Only ptxas knows how many registers a thread has. This many never limit how many blocks are resident.
ASSUMED_REGISTERS = 32


class Chip(NamedTuple):
    name: str
    processors: int
    memory_gib: int
    #: The most shared memory that a block can have.
    shared_kib: int
    #: How many threads and blocks one multiprocessor holds.
    threads: int
    blocks: int
    #: What the system keeps of the shared memory, for each block.
    reserved_kib: int = 1

    @property
    def memory(self) -> int:
        return self.memory_gib << 30

    @property
    def most_shared(self) -> int:
        return self.shared_kib << 10

    @property
    def processor_shared(self) -> int:
        return self.shared_kib + self.reserved_kib << 10

    def resident_blocks(self, threads: int, shared: int) -> int:
        """How many such blocks one multiprocessor holds. Only ptxas knows their registers, so none count."""
        by_threads = self.threads // (threads + -threads % 32)
        by_memory = self.processor_shared // max(shared + (self.reserved_kib << 10), 1)
        return min(self.blocks, by_threads, by_memory)


#: An architecture that is not listed has the chip of the nearest one below it.
_CHIPS = {
    0: Chip("Tesla P100", 56, 16, 48, 2048, 32, 0),
    70: Chip("Tesla V100", 80, 16, 96, 2048, 32, 0),
    75: Chip("Tesla T4", 40, 16, 64, 1024, 16, 0),
    80: Chip("A100", 108, 40, 163, 2048, 32),
    86: Chip("A10", 72, 24, 99, 1536, 16),
    87: Chip("Orin", 16, 32, 163, 1536, 16),
    88: Chip("Ampere GPU", 16, 12, 99, 1536, 16),
    89: Chip("L4", 58, 24, 99, 1536, 24),
    90: Chip("H100", 132, 80, 227, 2048, 32),
    100: Chip("B200", 148, 180, 227, 2048, 32),
    120: Chip("RTX 5090", 170, 32, 99, 1536, 24),
}
_LAST_LISTED = 121


def chip_of(arch: Arch) -> Chip:
    """Any architecture past those listed has the most shared memory that one has had."""
    number = arch.number if arch.number <= _LAST_LISTED else 100
    return _CHIPS[max(each for each in _CHIPS if each <= number)]


def most_in_cluster(arch: Arch, allows_large: bool) -> int:
    """A kernel's attribute allows more blocks than every GPU with clusters has room for."""
    if arch.number < 90:
        return 1
    return 16 if allows_large and arch.number < 120 else 8
