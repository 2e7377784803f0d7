"""Clang's builtins for asynchronous copies, mbarriers and cluster barriers: one table."""

import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.isa.operations import ADDRESS_SPACES, Kind, Role, Space
from cudabuiltins.isa.other_builtins import other_builtins
from cudabuiltins.isa.targets import AMPERE, CLUSTERS, HOPPER, Requirement

#: A name that is, or is meant to be, one of these builtins.
FAMILY = re.compile(r"__nvvm_(?:cp_async|mbarrier|barrier_cluster)\w*", re.ASCII)

_LLVM_TYPES = {"void": "void", "bool": "i1", "int": "i32", "int64_t": "i64"}


def pointer_spelling(pointee: str, space: Space, const: bool = False) -> str:
    """The C type of a pointer into `space`."""
    words = ["const"] if const else []
    if space is not Space.GENERIC:
        words.append(f"__attribute__((address_space({ADDRESS_SPACES[space]})))")
    return " ".join([*words, pointee, "*"])


def llvm_pointer(space: Space) -> str:
    return "ptr" if space is Space.GENERIC else f"ptr addrspace({ADDRESS_SPACES[space]})"


class Param(NamedTuple):
    role: Role
    base: str  # the C type, or for a pointer the type that it points to
    space: Space | None = None  # set for a pointer
    const: bool = False
    optional: bool = False  # passed through `...`, so it is never converted
    immediate: bool = False

    @property
    def c_type(self) -> str:
        return self.base if self.space is None else pointer_spelling(self.base, self.space, self.const)

    @property
    def llvm_type(self) -> str:
        return _LLVM_TYPES[self.base] if self.space is None else llvm_pointer(self.space)


class Builtin(NamedTuple):
    name: str
    kind: Kind
    params: tuple[Param, ...]
    instruction: str
    summary: str
    returns: str = "void"
    size: int | None = None  # the bytes that a copy writes
    requires: Requirement = AMPERE

    @property
    def intrinsic(self) -> str:
        """The intrinsic; a copy with a `src_size` adds `.s`."""
        return "llvm." + self.name.lstrip("_").replace("_", ".")

    @property
    def required(self) -> int:
        return sum(not param.optional for param in self.params)

    @property
    def llvm_returns(self) -> str:
        return _LLVM_TYPES[self.returns]

    @property
    def usage(self) -> str:
        """The call with its parameters' names: `f(dst, src[, src_size])`."""
        names = ", ".join(param.role for param in self.params if not param.optional)
        optional = "".join(f"[, {param.role}]" for param in self.params if param.optional)
        return f"{self.name}({names}{optional})"


def _copy(cache: str, size: int) -> Builtin:
    return Builtin(
        f"__nvvm_cp_async_{cache}_shared_global_{size}",
        Kind.COPY,
        (
            Param(Role.DST, "void", Space.SHARED),
            Param(Role.SRC, "void", Space.GLOBAL, const=True),
            Param(Role.SRC_SIZE, "int", optional=True),
        ),
        f"cp.async.{cache}.shared.global",
        f"Starts a copy of {size} bytes from global to shared memory, cached in "
        f"{'L1 and L2' if cache == 'ca' else 'L2 only'}.",
        size=size,
    )


def _on_barrier(
    name: str, instruction: str, summary: str, *rest: Param, returns: str = "void"
) -> Iterator[Builtin]:
    """A builtin that takes a generic pointer to a barrier, and its twin that takes a shared one."""
    kind = Kind.COPY_ARRIVE if name.startswith("cp_async") else Kind.MBARRIER
    kind = Kind.MBARRIER_WAIT if name.endswith("wait") else kind
    for suffix, space in (("", Space.GENERIC), ("_shared", Space.SHARED)):
        params = (Param(Role.BARRIER, "int64_t", space), *rest)
        opcode = f"{instruction}{suffix.replace('_', '.')}.b64"
        yield Builtin(f"__nvvm_{name}{suffix}", kind, params, opcode, summary, returns)


def _on_cluster(name: str, summary: str, requires: Requirement = CLUSTERS) -> Builtin:
    opcode = f"barrier.cluster.{name.replace('_', '.')}"
    return Builtin(f"__nvvm_barrier_cluster_{name}", Kind.FENCE, (), opcode, summary, requires=requires)


_COUNT = Param(Role.COUNT, "int")
_STATE = Param(Role.STATE, "int64_t")

_TABLE = (
    _copy("ca", 4),
    _copy("ca", 8),
    _copy("ca", 16),
    _copy("cg", 16),
    Builtin(
        "__nvvm_cp_async_commit_group",
        Kind.COMMIT,
        (),
        "cp.async.commit_group",
        "Closes a group that holds this thread's uncommitted copies. An empty group counts too.",
    ),
    Builtin(
        "__nvvm_cp_async_wait_group",
        Kind.WAIT_GROUP,
        (Param(Role.PENDING, "int", immediate=True),),
        "cp.async.wait_group",
        "Waits until only this thread's newest groups are in flight. Uncommitted copies are not covered.",
    ),
    Builtin(
        "__nvvm_cp_async_wait_all",
        Kind.WAIT_ALL,
        (),
        "cp.async.wait_all",
        "Waits for all of this thread's copies, committed or not.",
    ),
    *_on_barrier(
        "cp_async_mbarrier_arrive",
        "cp.async.mbarrier.arrive",
        "Holds the barrier's phase open until this thread's copies finish. The thread must still arrive.",
    ),
    *_on_barrier(
        "cp_async_mbarrier_arrive_noinc",
        "cp.async.mbarrier.arrive.noinc",
        "Arrives on the barrier when this thread's copies finish. The init count must include this arrival.",
    ),
    *_on_barrier(
        "mbarrier_init",
        "mbarrier.init",
        "Makes a barrier whose phases each take the expected number of arrivals.",
        Param(Role.EXPECTED, "int"),
    ),
    *_on_barrier("mbarrier_inval", "mbarrier.inval", "Ends a barrier's life, so its memory can be reused."),
    *_on_barrier(
        "mbarrier_arrive", "mbarrier.arrive", "Arrives once and returns the phase's state.", returns="int64_t"
    ),
    *_on_barrier(
        "mbarrier_arrive_noComplete",
        "mbarrier.arrive.noComplete",
        "Arrives several times at once. It must not complete the phase.",
        _COUNT,
        returns="int64_t",
    ),
    *_on_barrier(
        "mbarrier_arrive_drop",
        "mbarrier.arrive_drop",
        "Arrives once and lowers the expected count of all later phases.",
        returns="int64_t",
    ),
    *_on_barrier(
        "mbarrier_arrive_drop_noComplete",
        "mbarrier.arrive_drop.noComplete",
        "Arrives several times and lowers the expected count as much. It must not complete the phase.",
        _COUNT,
        returns="int64_t",
    ),
    *_on_barrier(
        "mbarrier_test_wait",
        "mbarrier.test_wait",
        "Tells whether the state's phase is complete. It never blocks, so call it in a loop.",
        _STATE,
        returns="bool",
    ),
    Builtin(
        "__nvvm_mbarrier_pending_count",
        Kind.MBARRIER,
        (_STATE,),
        "mbarrier.pending_count.b64",
        "Reads the pending count from a state that a `noComplete` arrive returned.",
        returns="int",
    ),
    _on_cluster("arrive", "Arrives on the cluster's barrier, and releases this thread's earlier accesses."),
    _on_cluster("arrive_relaxed", "Arrives on the cluster's barrier, and orders no access.", HOPPER),
    _on_cluster(
        "wait", "Waits until every thread of the cluster has arrived, and acquires what they released."
    ),
)

BUILTINS = {builtin.name: builtin for builtin in _TABLE}
COPIES = tuple(builtin for builtin in _TABLE if builtin.kind is Kind.COPY)


def nearest_builtin(name: str) -> str:
    """The builtin that a wrong name most likely meant. A copy keeps its size, which the data depends on."""
    if FAMILY.fullmatch(name):
        known = [copy.name for copy in COPIES if name.endswith(f"_{copy.size}")] or list(BUILTINS)
    else:
        known = [*BUILTINS, *other_builtins()]
    return difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
