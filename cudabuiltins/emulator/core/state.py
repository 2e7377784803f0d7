"""The state of a launch in progress: its grid, and each cluster, block and warp that is resident."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cudabuiltins.emulator.core.arena import Arena
from cudabuiltins.emulator.core.bits import ALL_LANES, fill_lanes, fill_words, low_bits
from cudabuiltins.emulator.core.c import (
    NULL,
    address,
    array,
    bint,
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    i32,
    i64,
    memcpy,
    memset,
    pointer,
    ref,
    sizeof,
    struct,
    u8,
    u32,
    u64,
)
from cudabuiltins.emulator.core.labels import Labels
from cudabuiltins.emulator.core.regions import Region
from cudabuiltins.emulator.operations import PART_SHIFT, REGION_MIDDLE, REGION_SHIFT, Op, Phase, Space

if TYPE_CHECKING:
    from cudabuiltins.emulator.core.events import Listener

NAMED_BARRIERS, WARPGROUPS = 16, 8
#: No operand of a product has more pieces of 16 bytes, nor more elements.
MOST_CHUNKS, LARGEST_TILE = 4096, 128 * 256
#: A cluster that looks at global memory in vain this often lets others run.
MOST_POLLS = 4096
APART = 32


@struct
class Extent:
    """A shared variable."""

    start: i64
    end: i64
    #: The alignment that it is declared with, and the one that it has however ptxas lays it out.
    declared: i64
    assured: i64


@final
@cclass
class Grid:
    """What all blocks of a launch have in common."""

    ops: pointer[Op]
    lists: pointer[i32]
    entry: i32
    register_count: i64
    variables: pointer[Extent]
    variable_count: i32
    #: The least alignment that any shared variable is declared with.
    least_alignment: i64
    #: The size of a thread's local variables and its stack.
    local_size: i64
    shared_size: i64
    #: The threads of a block, and the blocks of a cluster.
    threads = declare(i32, visibility="readonly")
    blocks = declare(i32, visibility="readonly")
    #: Whether it has asynchronous products, whose listener is then told of every operation.
    has_products: bint
    #: By their numbers. Shared and local memory are not here.
    regions = declare(list, visibility="readonly")
    labels = declare(Labels, visibility="public")
    #: Counts the changes of global memory.
    changes = declare(u64, visibility="readonly")
    #: For each operation that is no arithmetic: how often a thread has done it, and which warps have come to
    #: it. The bit `APART` is set if one came without all its lanes.
    actions: pointer[u64]
    visitors: pointer[u64]
    #: Why each `REFUSE` refuses.
    reasons: list[str]
    #: It is called with a cluster, a thread and the two arguments of `vprintf`.
    printer: Any
    #: It takes a cluster that has not started, and gives the two halves of the answer.
    canceller = declare(object, visibility="public")
    _arena: Arena

    def __init__(
        self,
        program: Any,
        numbers: bytes,
        threads: i32,
        blocks: i32,
        variables: list[Any],
        regions: list[Any],
        printer: Any,
    ) -> None:
        """`numbers` holds the fields of the program's operations."""
        self._arena, self.printer = Arena(), printer
        self.ops = cast(pointer[Op], self._arena.take(len(program.ops) * sizeof(Op)))
        memcpy(self.ops, cast(pointer[u8], numbers), len(numbers))
        self.actions = cast(pointer[u64], self._arena.take(len(program.ops) * sizeof(u64)))
        self.visitors = cast(pointer[u64], self._arena.take(len(program.ops) * sizeof(u64)))
        self.lists = cast(pointer[i32], self._arena.take(len(program.lists) * sizeof(i32)))
        for at, number in enumerate(program.lists):
            self.lists[at] = number
        self.variables = cast(pointer[Extent], self._arena.take(len(variables) * sizeof(Extent)))
        for at, each in enumerate(variables):
            self.variables[at] = Extent(each.start, each.end, each.declared, each.assured)
        self.variable_count = len(variables)
        self.least_alignment = min([128] + [each.declared for each in variables])
        self.shared_size = max([0] + [each.end for each in variables])
        self.entry, self.reasons = program.entry, program.reasons
        self.register_count = program.registers.count
        self.local_size = program.local_size
        self.threads, self.blocks, self.has_products = threads, blocks, program.has_products
        self.regions, self.labels = regions, Labels()

    def actions_at(self, ops: list[int]) -> list[int]:
        return [self.actions[op] for op in ops]

    def visitors_at(self, op: i64) -> int:
        return cast(u32, self.visitors[op])

    @cfunc
    @exceptval(check=False)
    def shared_extent(self) -> i64:
        """How far the checks' offsets into a cluster's shared and tensor memory reach."""
        return (self.blocks - 1 << PART_SHIFT) + (1 << PART_SHIFT if self.has_products else self.shared_size)

    def is_uniform(self, op: i64) -> bool:
        """Whether all threads come to an operation, each warp as one."""
        return self.visitors[op] == low_bits(self.threads + 31 >> 5)

    @cfunc
    @exceptval(check=False)
    def variable_at(self, offset: i64) -> ref[Extent]:
        """The shared variable that holds a byte, or null."""
        for at in range(self.variable_count):
            if self.variables[at].start <= offset < self.variables[at].end:
                return cast(ref[Extent], address(self.variables[at]))
        return cast(ref[Extent], NULL)


@struct
class Meeting:
    """A named barrier, or a warpgroup's product, that some warps have arrived at."""

    opener: ref[Op]
    #: The threads that it is for, or 0 for all of the block's.
    wanted: i64
    arrived: i64
    waiting: u32  # a bit for each warp
    voters: i64
    votes: i64


@final
@cclass
class Block:
    rank: i32
    meetings = array(Meeting, NAMED_BARRIERS + WARPGROUPS)
    live_warps: u32  # a bit for each
    #: The registers that each thread of a warp has asked for, or 0.
    registers = array(i32, 32)
    #: Its tensor memory by lane and then by column, and the label of each word. They are null until needed.
    tensor_memory: pointer[u32]
    tensor_doubts: pointer[u8]
    #: A bit for each 32 columns that are allocated, and the operation that last allocated some.
    allocated: u32
    allocator: ref[Op]
    has_relinquished: bint

    @cfunc
    def start(self, warps: i64) -> None:
        memset(self.meetings, 0, (NAMED_BARRIERS + WARPGROUPS) * sizeof(Meeting))
        memset(self.registers, 0, 32 * sizeof(i32))
        self.live_warps = cast(u32, low_bits(warps))
        self.allocated, self.has_relinquished = 0, False


@final
@cclass
class Warp:
    block: Block
    #: Its place in its block, and in its cluster.
    number: i32
    index = declare(i32, visibility="readonly")
    registers: pointer[u64]
    #: For each byte of each register, the label of the doubtful read that it came from. It is null until
    #: there is one, and `is_doubted` then tells which registers have any.
    doubts: pointer[u64]
    is_doubted: pointer[u8]
    local = declare(Region, visibility="readonly")
    #: How far into its local memory any lane has written.
    local_used: i64
    #: The operation that each lane executes next.
    places = array(u32, 32)
    present: u32
    alive = declare(u32, visibility="readonly")
    #: The lanes that wait for others of this warp, and those that sit out the rest of its turn.
    parked = declare(u32, visibility="readonly")
    resting: u32
    #: The lanes that have just looked for a change in vain.
    polled: u32
    #: The lanes that have arrived at the cluster's barrier, and those that it has let go and that have not
    #: waited.
    arrived: u32
    dismissed: u32
    is_at_barrier = declare(bint, visibility="readonly")
    phase: i32
    #: How many turns in a row have ended with lanes that were left waiting.
    turns_apart: i32
    #: The operations that its backward jumps have spanned.
    loop_start = declare(i64, visibility="public")
    loop_end = declare(i64, visibility="public")
    #: For each lane, the wait on an mbarrier that it last failed, plus one, and that mbarrier's address.
    failed_wait = array(u32, 32)
    awaited = array(u32, 32)
    failures = declare(u64, visibility="readonly")
    clock: u64
    #: The registers that are not zero at the start, with their lanes.
    _preset: pointer[u64]
    _preset_numbers: pointer[i32]
    _preset_count: i32
    _register_count: i64
    arena: Arena

    def __init__(self, grid: Grid, block: Block, number: i32, preset: dict[int, bytes]) -> None:
        self.block, self.index = block, 32 * block.rank + number
        self.number, self.arena, self._register_count = number, Arena(), grid.register_count
        self.present = cast(u32, low_bits(min(grid.threads - 32 * number, 32)))
        self.registers = cast(pointer[u64], self.arena.take(256 * grid.register_count))
        self.local = Region("local memory", Space.LOCAL, window_of(Space.LOCAL), grid.local_size)
        self._preset = cast(pointer[u64], self.arena.take(256 * len(preset)))
        self._preset_numbers = cast(pointer[i32], self.arena.take(sizeof(i32) * len(preset)))
        values: bytes
        for register, values in preset.items():
            self._preset_numbers[self._preset_count] = register
            memcpy(self._preset + 32 * self._preset_count, cast(pointer[u8], values), 256)
            self._preset_count += 1

    @cfunc
    def start(self, grid: Grid) -> None:
        memset(self.registers, 0, 256 * grid.register_count)
        for at in range(self._preset_count):
            memcpy(self.row(self._preset_numbers[at]), self._preset + 32 * at, 256)
        if self.doubts:
            memset(self.doubts, 0, 256 * grid.register_count)
            memset(self.is_doubted, 0, grid.register_count)
        if self.local_used:
            self.local.clear(32, self.local.size, self.local_used)
        self.local_used = 0
        fill_words(self.places, grid.entry, ALL_LANES)
        fill_words(self.failed_wait, 0, ALL_LANES)
        self.alive = self.present
        self.parked = self.polled = self.arrived = self.dismissed = self.turns_apart = self.clock = 0
        self.is_at_barrier = False
        self.phase = Phase.NEITHER

    @cfunc
    @exceptval(check=False)
    def row(self, register: i64) -> pointer[u64]:
        return self.registers + 32 * register

    @cfunc
    def allow_doubts(self) -> None:
        if not self.doubts:
            self.doubts = cast(pointer[u64], self.arena.take(256 * self._register_count))
            self.is_doubted = cast(pointer[u8], self.arena.take(self._register_count))

    @ccall
    @exceptval(check=False)
    def can_run(self) -> bint:
        return self.alive & ~self.parked != 0 and not self.is_at_barrier

    def lane_state(self, lane: i32) -> tuple[int, int, int]:
        """A lane's next operation, the wait that it last failed or else -1, and what that waits on."""
        return self.places[lane], cast(i64, self.failed_wait[lane]) - 1, self.awaited[lane]

    def value_of(self, register: i64, lane: i32) -> int:
        return self.row(register)[lane]

    def fingerprint(self, registers: list[int]) -> int:
        """A hash of where its lanes are, and of these registers."""
        parts = [cast(pointer[u8], self.places)[:128], self.alive, self.parked, self.is_at_barrier]
        for register in registers:
            parts.append(cast(pointer[u8], self.row(register))[:256])
        return hash(tuple(parts))


@final
@cclass
class Mbarrier:
    offset = declare(i64, visibility="readonly")
    expected = declare(i64, visibility="readonly")
    pending = declare(i64, visibility="readonly")
    #: The bytes that are expected, less those that have arrived.
    balance = declare(i64, visibility="readonly")
    #: The bytes that were expected in this phase, and in the last.
    announced = declare(i64, visibility="readonly")
    last_announced = declare(i64, visibility="readonly")
    #: How many phases are complete.
    phase = declare(i64, visibility="readonly")
    #: The instructions that made it, and that last arrived, expected bytes, brought bytes and waited.
    made_at = declare(i64, visibility="readonly")
    arrived_at = declare(i64, visibility="readonly")
    expected_at = declare(i64, visibility="readonly")
    copied_at = declare(i64, visibility="readonly")
    waited_at = declare(i64, visibility="readonly")
    #: For each warp, the lanes that have passed an odd number of waits on it.
    odd_waiters = array(u32, 32)
    #: What the checks know of it.
    watch = declare(object, visibility="readonly")


@final
@cclass
class Access:
    """One operation's accesses to one region, a lane each. It is the event that a listener gets."""

    warp: Warp
    op: ref[Op]
    region: Region
    lanes: u32
    #: A lane that takes no part has the offset of one that does.
    offsets = array(u32, 32)
    size: i64
    alignment: i64
    #: All of the bytes lie between these.
    low: i64
    high: i64
    #: The lanes whose store left other bytes than it found.
    changed: u32
    #: For a bulk load, the mbarrier that completes it.
    mbarrier: Mbarrier
    #: A listener sets these for a load: the labels of the 32 bytes that each lane may have read.
    is_doubted: bint
    doubts = array(u8, 32 * 32)
    #: The space that its address was stated to be in.
    space: i64
    #: A tile is accessed as one lane. These are the offsets of its pieces of 16 bytes, and a listener's
    #: labels.
    chunk_count: i64
    chunks = array(u32, MOST_CHUNKS)
    chunk_labels = array(u8, MOST_CHUNKS)


@final
@cclass
class Cluster:
    """The blocks that start together and can reach each other's shared memory. Most often there is one.

    It serves one cluster of the grid after another.
    """

    __weakref__: object
    grid: Grid
    listener = declare(Listener, visibility="readonly")
    blocks: list[Block]
    #: Those of each block in turn.
    warps = declare(list, visibility="readonly")
    warps_each: i64
    shared = declare(Region, visibility="readonly")
    #: By their offsets.
    mbarriers = declare(dict, visibility="readonly")
    live_blocks = declare(i64, visibility="readonly")
    access: Access
    second_access: Access
    signal: Access  # of an mbarrier
    tile: Access
    #: Room for the three matrices of a product.
    tiles: pointer[double]
    arena: Arena
    #: Counts whatever might let a waiting thread go on.
    changes = declare(u64, visibility="readonly")
    #: How many rounds have passed since the last change, and how often a thread looked at global memory in
    #: vain.
    idle_rounds = declare(i64, visibility="public")
    global_polls = declare(i64, visibility="public")
    #: How many instructions its warps have issued, and how many its threads have executed.
    issued = declare(i64, visibility="public")
    executed = declare(i64, visibility="public")
    #: How many its warps had issued before `issued` was last set back.
    issued_earlier = declare(i64, visibility="public")
    #: The state of the generator that shuffles the schedule, or 0 for the usual one.
    seed = declare(u64, visibility="public")

    def __init__(self, grid: Grid, listener: Listener, presets: list[list[dict[int, bytes]]]) -> None:
        """`presets` has those of each warp of each block."""
        self.grid, self.listener, self.arena = grid, listener, Arena()
        self.blocks, self.warps, self.warps_each = [], [], len(presets[0])
        for rank in range(grid.blocks):
            block = Block()
            block.rank = rank
            self.blocks.append(block)
            for number in range(self.warps_each):
                self.warps.append(Warp(grid, block, number, presets[rank][number]))
        size = (grid.blocks - 1 << PART_SHIFT) + grid.shared_size
        self.shared = Region("shared memory", Space.SHARED, window_of(Space.SHARED), size)
        self.access, self.second_access, self.signal, self.tile = Access(), Access(), Access(), Access()
        if grid.has_products:
            self.tiles = cast(pointer[double], self.arena.take(3 * LARGEST_TILE * sizeof(double)))
        self.mbarriers = {}

    def start(self, number: i64, specials: list[list[tuple[int, int]]]) -> None:
        """Become the cluster of this number.

        `specials` has, for each block, the registers that tell it apart and their values.
        """
        warp: Warp
        for warp in self.warps:
            warp.start(self.grid)
            for register, value in specials[warp.block.rank]:
                fill_lanes(warp.row(register), value, ALL_LANES)
        block: Block
        for block in self.blocks:
            block.start(self.warps_each)
        self.shared.clear(self.grid.blocks, 1 << PART_SHIFT, self.grid.shared_size)
        self.mbarriers.clear()
        self.live_blocks = self.grid.blocks
        self.idle_rounds = self.global_polls = self.issued_earlier = 0
        self.listener.start(number)

    @ccall
    def warp_at(self, index: i64) -> Warp:
        return cast(Warp, self.warps[(index >> 5) * self.warps_each + (index & 31)])

    @cfunc
    def region_at(self, warp: Warp, generic: u64) -> Region:
        """The region of a generic address, or None."""
        number = generic >> REGION_SHIFT
        if number == Space.SHARED:
            return self.shared
        if number == Space.LOCAL:
            return warp.local
        return cast(Region, self.grid.regions[number] if number < len(self.grid.regions) else None)

    @ccall
    @exceptval(check=False)
    def is_tired_of_polling(self) -> bint:
        return self.global_polls >= MOST_POLLS


@cfunc
@exceptval(check=False)
def window_of(space: u64) -> u64:
    return (space << REGION_SHIFT) + REGION_MIDDLE
