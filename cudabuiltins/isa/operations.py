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
}

#: The largest arrival count and transaction count of an mbarrier.
MBARRIER_LIMIT = 2**20 - 1
