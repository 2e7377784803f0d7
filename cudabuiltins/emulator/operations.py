"""The operations that the decoder makes of PTX, and that the compiled core executes.

An instruction becomes one or more of them. Each works on registers of 32 lanes with 64 bits a lane, of which
those above the type's width may hold anything. A constant is a register that nothing writes.
"""

from dataclasses import dataclass
from enum import IntEnum, auto

#: The register that holds zero, and the one that takes unwanted results.
ZERO, SINK = 0, 1
#: A generic address's bits from here up number its region. Regions lie far apart, so that an overrun of one
#: never lands in another.
REGION_SHIFT = 36
REGION_MIDDLE = 1 << 35
#: A global buffer starts at these low bits, so that a pointer cut to 32 bits is no shared address.
BUFFER_START = 1 << 30
#: The system keeps this much at the start of a block's shared memory.
RESERVED_SHARED = 1024
#: The kernel's parameters start at these low bits, which tells them from a call's in an address of 32 bits.
PARAMETERS_START = 1 << 29
#: A shared address has its block's rank in the cluster from this bit up.
RANK_SHIFT = 24
#: A cluster's shared memory is one region, in which each block has a part of this many bits. The checks keep
#: the block's tensor memory in its upper half, with a cell of 16 bytes for each 16 lanes of a column.
PART_SHIFT = 20
PART_SIZE = 1 << PART_SHIFT
TENSOR_START, TENSOR_COLUMNS = PART_SIZE // 2, 512
#: Warps and threads are numbered through their cluster, as if each block had 32 and 1,024.
MOST_BLOCKS = 16
MAP_SIZE = 128


class Code(IntEnum):
    # `d` becomes a function of `a`, `b` and `c`.
    MOVE = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY_ADD = auto()  # of factors that are extended to 64 bits
    MULTIPLY_HIGH = auto()
    DIVIDE = auto()
    REMAINDER = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    EXTEND = auto()
    PACK = auto()  # `b` above the low `bits` of `a`
    PERMUTE = auto()
    COUNT_ONES = auto()
    COUNT_LEADING_ZEROS = auto()
    REVERSE = auto()
    FIND_NTH = auto()
    COMPARE = auto()  # whether the relation is among those of `mode`
    SELECT = auto()
    TO_GENERIC = auto()
    FROM_GENERIC = auto()
    SINGLE = auto()  # a function of `.f32` values that is rounded to nearest and needs no clamp
    FLOAT = auto()
    FLOAT_COMPARE = auto()
    FLOAT_TO_INTEGER = auto()
    INTEGER_TO_FLOAT = auto()
    # These reach beyond a thread's registers.
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    COPY = auto()
    COMMIT = auto()
    WAIT = auto()
    FENCE = auto()
    PROXY_FENCE = auto()
    PRODUCT_FENCE = auto()
    MAP_FENCE = auto()  # it acquires or releases, or else tells of an edit in place
    TENSOR_WAIT = auto()  # for the stores to tensor memory if it releases, and otherwise for the loads
    CANCEL = auto()  # a cluster that has not started
    PENDING_COUNT = auto()
    CLOCK = auto()
    SLEEP = auto()
    ACTIVE_MASK = auto()
    PRINT = auto()
    TRAP = auto()
    REFUSE = auto()  # what is not modelled
    # These need the lanes of the mask in `e` to be there together.
    SHUFFLE = auto()
    VOTE = auto()
    MATCH = auto()
    REDUCE = auto()
    ELECT = auto()
    CONVERGE = auto()
    REARRANGE = auto()
    MULTIPLY_MATRICES = auto()
    WARP_BARRIER = auto()
    # These decide where a thread goes on, or when.
    BRANCH = auto()
    JUMP = auto()  # to the entry of its list that `a`, less `offset`, numbers
    EXIT = auto()
    BLOCK_BARRIER = auto()
    CLUSTER_ARRIVE = auto()
    CLUSTER_WAIT = auto()
    SET_REGISTERS = auto()
    GROUP_MULTIPLY = auto()  # `wgmma`
    # Of tensor memory:
    ALLOCATE = auto()
    DEALLOCATE = auto()
    RELINQUISH = auto()
    TENSOR_LOAD = auto()
    TENSOR_STORE = auto()
    TENSOR_COPY = auto()
    TENSOR_MULTIPLY = auto()
    # These act on an mbarrier, apart from the bulk store.
    BULK_LOAD = auto()
    SIGNALLED_STORE = auto()  # `st.async` and `red.async`
    BULK_STORE = auto()
    MBARRIER_INIT = auto()
    MBARRIER_INVALIDATE = auto()
    MBARRIER_ARRIVE = auto()
    MBARRIER_ARRIVE_AFTER_COPIES = auto()
    MBARRIER_BYTES = auto()
    MBARRIER_WAIT = auto()


FIRST_EFFECT, FIRST_COLLECTIVE, FIRST_CONTROL = Code.LOAD, Code.SHUFFLE, Code.BRANCH


class Space(IntEnum):
    """A state space. Those before `GLOBAL` are each one region, of the same number."""

    GENERIC = 0
    SHARED = 1
    LOCAL = 2
    PARAM = 3
    CONST = 4
    GLOBAL = 5
    CLUSTER = 6  # the shared memory of whichever block an address names


class Flag(IntEnum):
    SIGNED = 1 << 0
    # Of floats:
    FLUSH_INPUTS = 1 << 1
    FLUSH_RESULT = 1 << 2
    SATURATE = 1 << 3
    RELU = 1 << 4
    FINITE = 1 << 5
    KEEP_NAN = 1 << 6
    # Of accesses and fences:
    STRONG = 1 << 7  # atomic, volatile or with a stated order
    ACQUIRE = 1 << 8
    RELEASE = 1 << 9
    DEVICE_WIDE = 1 << 10  # its scope reaches other clusters
    WARP_WIDE = 1 << 11  # the warp makes the access as one
    UNUSED_AT_ARRIVAL = 1 << 12  # a load whose thread arrives on an mbarrier before it uses the value
    # Of copies and barriers:
    BULK = 1 << 13
    SOURCES_ONLY = 1 << 14
    EXPECT_BYTES = 1 << 15
    DROP = 1 << 16
    NO_COMPLETE = 1 << 17
    PARITY = 1 << 18
    VARIABLE = 1 << 19  # its operands are in registers, and may differ between lanes
    CLUSTER_WIDE = 1 << 20  # its scope reaches the other blocks of its cluster
    TENSOR = 1 << 21  # it copies a box of a tensor map
    MULTICAST = 1 << 22
    BETWEEN_BLOCKS = 1 << 23  # its source is shared memory too
    MASKED = 1 << 24
    # Of the asynchronous products of matrices, and their groups:
    PRODUCTS = 1 << 25
    SPARSE = 1 << 26
    PAIR = 1 << 27  # two blocks take part
    A_IN_TENSOR_MEMORY = 1 << 28
    WEIGHT_STATIONARY = 1 << 29


class Format(IntEnum):
    INTEGER = 0
    F16 = auto()
    BF16 = auto()
    TF32 = auto()
    F32 = auto()
    F64 = auto()
    E5M2 = auto()
    # These have no infinity.
    E4M3 = auto()
    E3M2 = auto()
    E2M3 = auto()
    E2M1 = auto()
    UE8M0 = auto()


class Element(IntEnum):
    """A matrix's type of element is one number: its format, its bits shifted by `BITS_SHIFT`, and these."""

    BITS_SHIFT = 8
    SIGNED = 1 << 16
    NEGATED = 1 << 17
    TRANSPOSED = 1 << 18
    PADDED = 1 << 19  # 16 elements take 16 bytes, however few bits they have


class Product(IntEnum):
    """The kinds of `tcgen05.mma`. Those from `MXF8F6F4` on have scale factors."""

    F16 = 0
    TF32 = auto()
    F8F6F4 = auto()
    I8 = auto()
    MXF8F6F4 = auto()
    MXF4 = auto()


class Rounding(IntEnum):
    NEAREST = 0
    TO_ZERO = auto()
    DOWN = auto()
    UP = auto()
    NEAREST_AWAY = auto()


class Function(IntEnum):
    SAME = 0
    WHOLE = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    FUSED = auto()
    DIVIDE = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    ROOT = auto()
    RECIPROCAL_ROOT = auto()
    EXP2 = auto()
    LOG2 = auto()
    SINE = auto()
    COSINE = auto()
    TANH = auto()


class Relation(IntEnum):
    LESS = 1
    EQUAL = 2
    GREATER = 4
    UNORDERED = 8


class Combine(IntEnum):
    """What an atomic or a reduction makes of the old value and its operand."""

    EXCHANGE = 0
    ADD = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    INCREMENT = auto()
    DECREMENT = auto()
    COMPARE_AND_SWAP = auto()


class Mode(IntEnum):
    """The kinds of shuffle, vote, match, block barrier and wait."""

    UP = auto()
    DOWN = auto()
    BUTTERFLY = auto()
    INDEX = auto()
    ALL = auto()
    ANY = auto()
    UNIFORM = auto()
    BALLOT = auto()
    COUNT = auto()
    SYNC = auto()
    ARRIVE = auto()
    # A trial's wait on an mbarrier, which names the other parity each time:
    FROM_EVEN = auto()
    FROM_ODD = auto()


class Phase(IntEnum):
    """Warps take turns between writing and reading, so that they stay in step as on a GPU."""

    NEITHER = 0
    WRITING = auto()
    READING = auto()


class Misuse(IntEnum):
    """What the core can meet that has no defined result."""

    NO_REGION = auto()
    WRONG_SPACE = auto()
    GENERIC_AS_SHARED = auto()
    OVERRUN = auto()
    MISALIGNED = auto()
    UNDER_ALIGNED = auto()
    READ_ONLY = auto()
    SWAPPED = auto()
    SRC_SIZE = auto()
    BULK_SIZE = auto()
    TRAP = auto()
    BAD_JUMP = auto()
    BARRIER_NUMBER = auto()
    BARRIER_COUNT = auto()
    BARRIER_MISMATCH = auto()
    MBARRIER_SPACE = auto()
    MBARRIER_COUNT = auto()
    MBARRIER_ABSENT = auto()
    MBARRIER_REPLACED = auto()
    MBARRIER_LOST = auto()
    EXTRA_ARRIVAL = auto()
    EXTRA_BYTES = auto()
    BYTES_OUT_OF_RANGE = auto()
    COMPLETED = auto()
    PLAIN_STATE = auto()
    LAGGING_WAITER = auto()
    MBARRIER_ELSEWHERE = auto()
    NO_PEER = auto()
    PEER_UNSTARTED = auto()
    PEER_EXITED = auto()
    BAD_MAP = auto()
    UNFENCED_MAP = auto()
    OFF_PERIOD = auto()
    BAD_PRODUCT = auto()
    BUSY_ACCUMULATOR = auto()
    UNFENCED_PRODUCT = auto()
    BAD_ALLOCATION = auto()
    UNALLOCATED = auto()
    FOREIGN_LANES = auto()
    LEAKED = auto()


@dataclass(slots=True)
class Op:
    """The compiled core holds it as a C struct with these fields."""

    code: int
    d: int = SINK
    a: int = ZERO
    b: int = ZERO
    c: int = ZERO
    e: int = ZERO
    #: The width of `a`, and that of the result or of each element that is accessed.
    bits: int = 64
    width: int = 64
    flags: int = 0
    mode: int = 0
    #: For floats, the formats of the operands and of the result.
    source: int = Format.INTEGER
    result: int = Format.INTEGER
    rounding: int = Rounding.NEAREST
    #: An access is of `size` bytes at `a` plus `offset`. A branch goes to the operation at `offset`.
    offset: int = 0
    size: int = 0
    space: int = Space.GENERIC
    #: If the address is derived from one variable: that variable's space, its start and its end.
    home: int = Space.GENERIC
    low: int = 0
    high: int = 0
    #: Its part of the program's list, which holds registers, places or a table.
    first: int = 0
    count: int = 0
    #: Lanes at different collective operations meet if this is the same.
    twin: int = 0
    phase: int = Phase.NEITHER
    #: The predicate that it runs under, or -1.
    guard: int = -1
    negated: int = False
    #: The index of its instruction, and whether it is that instruction's first operation.
    instruction: int = 0
    is_first: int = False


def window(space: int) -> int:
    """The generic address at which a region starts."""
    return (space << REGION_SHIFT) + REGION_MIDDLE


#: What a stamp says of its access. The last is a store of the value that was there, which is not ordered with
#: the store that put it there.
WRITES, IS_STRONG, IS_COPY, REWRITES = 1, 2, 4, 8
#: A write of another value than the one that is there now, which such a store must follow.
SUPERSEDED = 16
#: The label of a read that several faults leave in doubt.
ANY_SUSPECT = 255
#: The ways in which a footprint tells the accesses to global memory apart.
LOADED, STORED, COPIED_FROM, COPIED_TO = 0, 1, 2, 3


#: The list of a `GROUP_MULTIPLY` has its N and K, the elements of A and of B, and how many registers hold A.
#: Those registers follow, and then the accumulators.
WGMMA_N, WGMMA_K, WGMMA_A, WGMMA_B, WGMMA_A_COUNT, WGMMA_REGISTERS = 0, 1, 2, 3, 4, 5
