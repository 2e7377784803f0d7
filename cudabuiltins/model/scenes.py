"""What a page plays: the steps of one cluster of a launch. `report/page/scripts/types.d.ts` mirrors it.

Threads and warps are numbered through their cluster, with 1,024 threads to a block.
"""

from dataclasses import dataclass

#: What a finding keeps however it is worded: its rule, and the lines of its places.
Mark = tuple[str, tuple[int, ...]]
#: A file and a line.
Line = tuple[str, int]
#: Bytes of consecutive threads: the first byte, how many each has, the first thread, and how many threads.
Piece = tuple[int, int, int, int]


@dataclass(frozen=True, slots=True)
class Row:
    """A variable of shared memory, or a part of one."""

    name: str
    start: int
    size: int
    stage: int | None


@dataclass(frozen=True, slots=True)
class Ordering:
    """From a step on, this many threads of the block are ordered after an access."""

    step: int
    threads: int = 0
    #: Whether those are all that have not exited.
    is_all: bool = False
    #: What brought that about. It is empty where the scene has left that out.
    what: str = ""
    warp: int = 0
    place: int = 0


@dataclass(frozen=True, slots=True)
class Access:
    #: It is made with this step, or since the one before.
    step: int
    warp: int
    #: Its index among the scene's places, and that of its pieces among the scene's patterns.
    place: int
    pattern: int
    verb: str
    writes: bool
    is_asynchronous: bool
    #: Whether it was made in a part that the scene leaves out.
    is_left_out: bool
    orderings: tuple[Ordering, ...]


@dataclass(frozen=True, slots=True)
class Groups:
    """The groups of one kind, in some threads that are alike."""

    kind: str
    first: int
    last: int
    committed: int
    complete: int
    has_uncommitted: bool


@dataclass(frozen=True, slots=True)
class Mbarrier:
    name: str
    offset: int
    phase: int
    pending: int
    expected: int
    bytes: int


@dataclass(frozen=True, slots=True)
class Step:
    warp: int
    place: int
    #: One of copy, read, write, mma, commit, wait, arrive, barrier, fence and fault.
    kind: str
    what: str
    #: How many steps are left out before it.
    skipped: int
    #: The groups of the warps in which some have changed, and the mbarriers that have, as they are
    #: afterwards.
    groups: tuple[Groups, ...]
    mbarriers: tuple[Mbarrier, ...]


@dataclass(frozen=True, slots=True)
class Moment:
    """Where a finding shows."""

    mark: Mark
    step: int
    #: For a race, the indices of its accesses, and a byte that they share.
    earlier: int | None = None
    later: int | None = None
    offset: int | None = None


@dataclass(frozen=True, slots=True)
class Scene:
    title: str
    #: In each block.
    threads: int
    #: The warps whose steps are shown, and whether they are all of their blocks' warps.
    lanes: tuple[int, ...]
    has_all_warps: bool
    rows: tuple[Row, ...]
    #: Each is a line and then, for PTX, the source line that it was compiled from.
    places: tuple[tuple[Line, ...], ...]
    patterns: tuple[tuple[Piece, ...], ...]
    accesses: tuple[Access, ...]
    steps: tuple[Step, ...]
    moments: tuple[Moment, ...]
    #: Whether the run goes on after the last step.
    is_cut: bool
