"""The vocabulary that every spelling of an asynchronous operation shares."""

from enum import Enum, StrEnum, auto


class Space(StrEnum):
    GENERIC = "generic"
    GLOBAL = "global"
    SHARED = "shared"
    CONSTANT = "constant"
    LOCAL = "local"
    CLUSTER = "shared::cluster"


#: LLVM's numbers for the spaces, which `__attribute__((address_space(N)))` uses too.
ADDRESS_SPACES = {
    Space.GENERIC: 0,
    Space.GLOBAL: 1,
    Space.SHARED: 3,
    Space.CONSTANT: 4,
    Space.LOCAL: 5,
    Space.CLUSTER: 7,
}
NUMBERED_SPACES = {number: space for space, number in ADDRESS_SPACES.items()}


class Kind(Enum):
    """What an operation does, whatever its spelling."""

    COPY = auto()
    COMMIT = auto()
    WAIT_GROUP = auto()
    WAIT_ALL = auto()
    COPY_ARRIVE = auto()
    MBARRIER = auto()
    MBARRIER_WAIT = auto()
    BULK_COPY = auto()  # it completes on an mbarrier
    BULK_STORE = auto()  # it completes in a bulk group
    BULK_COMMIT = auto()
    BULK_WAIT = auto()
    PREFETCH = auto()
    FENCE = auto()
    MEMCPY = auto()  # a library's copy, which picks its own instructions
    COMPANION = auto()  # a library's commit, wait or arrival, which is shown and not judged
    GATED = auto()  # any other builtin that only some targets have, and that is judged for that alone


class Role(StrEnum):
    """What an operand means. The values are the names that messages and emitted IR use."""

    DST = "dst"
    SRC = "src"
    SIZE = "size"
    SRC_SIZE = "src_size"
    PENDING = "pending"
    BARRIER = "barrier"
    EXPECTED = "expected"
    COUNT = "count"
    STATE = "state"
    IGNORE_SRC = "ignore_src"
    POLICY = "policy"
    CTA_MASK = "cta_mask"
    BYTE_MASK = "byte_mask"
    LEFT = "left"
    RIGHT = "right"
    TENSOR = "tensor_map"
    COORDINATE = "coordinate"
    IM2COL = "im2col"
    TX_COUNT = "tx_count"
    PARITY = "parity"
    TIME_HINT = "time_hint"
    MAP_SIZE = "map_size"
    RESULT = "result"


ROLE_MEANINGS = {
    Role.DST: "where the bytes are written",
    Role.SRC: "where the bytes are read",
    Role.SIZE: "how many bytes the destination receives",
    Role.SRC_SIZE: "how many bytes are read; the rest of the copy is filled with zeros",
    Role.PENDING: "how many of the newest groups may still be in flight afterwards",
    Role.BARRIER: "the mbarrier: 8 bytes of shared memory, aligned to 8",
    Role.EXPECTED: "how many arrivals complete a phase",
    Role.COUNT: "how many arrivals this one counts as",
    Role.STATE: "the token that an arrive returns, which names the phase",
    Role.IGNORE_SRC: "a predicate; if it is true, nothing is read and the whole copy is zeros",
    Role.POLICY: "an L2 cache policy, from `createpolicy`",
    Role.CTA_MASK: "one bit for each block of the cluster that is written to and signalled",
    Role.BYTE_MASK: "bit i selects byte i of every 16 bytes",
    Role.LEFT: "how many bytes at the start of the source may be out of bounds, from 0 to 15",
    Role.RIGHT: "how many bytes at the end of the source may be out of bounds, from 0 to 15",
    Role.TENSOR: "the tensor map's generic address; it gives the tile's shape, and so the byte count",
    Role.COORDINATE: "where the tile starts in the tensor, in elements",
    Role.IM2COL: "the offsets within the filter, or in the `::w` modes the halo and the offset",
    Role.TX_COUNT: "how many bytes the phase waits for, or is told of",
    Role.PARITY: "the phase to wait for: 0 for the first and every even one, 1 for the odd ones",
    Role.TIME_HINT: "how long the thread may sleep, in nanoseconds",
    Role.MAP_SIZE: "the size of a tensor map, which is 128",
    Role.RESULT: "the register that receives the result",
}

#: The sizes that a `cp.async` can have.
COPY_SIZES = (4, 8, 16)
#: The largest arrival count and transaction count of an mbarrier.
MBARRIER_LIMIT = 2**20 - 1
#: The largest size of a bulk copy.
BULK_LIMIT = 2**20 - 16
