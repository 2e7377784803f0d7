"""The functions of NVIDIA's libraries that are asynchronous operations, and what they stand for."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from cudabuiltins.isa.forms import CLUSTER, CTA, FORMS, GLOBAL, IN_GROUP, MULTICAST_32, ON_BARRIER, REPORTS
from cudabuiltins.isa.operations import COPY_SIZES, Role


class Plain(NamedTuple):
    """A function that is always one instruction."""

    opcode: str
    #: The arguments that become its operands, if those are not all of them in order.
    order: tuple[int, ...] | None = None


class Partner(Enum):
    """The kind of object that completes a copy. Only those of a block's scope use an mbarrier."""

    BARRIER = "a block's barrier"
    PIPELINE = "a block's pipeline"
    THREAD_PIPELINE = "a thread's pipeline"
    ATOMIC_BARRIER = "a barrier of another scope"
    ATOMIC_PIPELINE = "a pipeline of another scope"


class Companion(Enum):
    """What commits and completes the libraries' copies. The names are too common for a search of the text."""

    GROUP_WAIT = "cooperative_groups::wait"
    GROUP_WAIT_PRIOR = "cooperative_groups::wait_prior"
    MAKE_PIPELINE = "cuda::make_pipeline"
    WAIT_PRIOR = "cuda::pipeline_consumer_wait_prior"
    COMMIT_TO_BARRIER = "cuda::pipeline_producer_commit"
    ACQUIRE = "cuda::pipeline::producer_acquire"
    COMMIT = "cuda::pipeline::producer_commit"
    CONSUMER_WAIT = "cuda::pipeline::consumer_wait"
    RELEASE = "cuda::pipeline::consumer_release"
    INIT = "cuda::init"
    ARRIVE = "cuda::barrier::arrive"
    ARRIVE_AND_WAIT = "cuda::barrier::arrive_and_wait"
    ARRIVE_AND_DROP = "cuda::barrier::arrive_and_drop"
    WAIT = "cuda::barrier::wait"
    WAIT_PARITY = "cuda::barrier::wait_parity"


class Signature(NamedTuple):
    """How a companion is called. A method's object counts as its first argument."""

    #: The numbers of arguments that its overloads take.
    counts: tuple[int, ...]
    #: The usual kinds of its barrier or pipeline, and which argument that is.
    partners: tuple[Partner, ...] = ()
    partner_at: int = 0
    #: The roles of the arguments after the first.
    roles: tuple[Role, ...] = ()
    is_method: bool = False


class LibraryUse(NamedTuple):
    """What the types in a call tell, from which a library picks its instructions."""

    promised_alignment: int | None = None  # by an `aligned_size_t`
    element_alignment: int | None = None  # of what the pointers point to, if that is known
    partner: Partner | None = None
    pending: int | None = None  # the groups that a wait leaves in flight


PIPELINE_COPY, PIPELINE_WAIT = "__pipeline_memcpy_async", "__pipeline_wait_prior"
PIPELINE_COMMIT, MEMCPY_TX = "__pipeline_commit", "cuda::device::memcpy_async_tx"
SIZED_COPIES = {f"__nv_memcpy_async_shared_global_{size}": size for size in COPY_SIZES}
#: These pick their instructions at run time, and fall back to a plain copy.
CUDA_MEMCPY, GROUP_MEMCPY = "cuda::memcpy_async", "cooperative_groups::memcpy_async"
MEMCPY = (CUDA_MEMCPY, GROUP_MEMCPY)
#: These compile for any target, and trap below sm_90.
HOPPER_WAITS = ("__mbarrier_test_wait_parity", "__mbarrier_try_wait", "__mbarrier_try_wait_parity")
#: The waits of the libraries leave at most this many groups in flight.
MOST_PENDING = 8
COMPANIONS = {each.value: each for each in Companion}
_OF_BARRIER = Signature((1,), (Partner.BARRIER,), is_method=True)
_OF_PIPELINE = Signature((1,), (Partner.THREAD_PIPELINE, Partner.PIPELINE), is_method=True)
SIGNATURES = {
    Companion.GROUP_WAIT: Signature((1,)),
    Companion.GROUP_WAIT_PRIOR: Signature((1,)),
    Companion.MAKE_PIPELINE: Signature((0, 2, 3), (Partner.PIPELINE,), partner_at=1),
    Companion.WAIT_PRIOR: Signature((1,), (Partner.THREAD_PIPELINE,)),
    Companion.COMMIT_TO_BARRIER: Signature((2,), (Partner.BARRIER,), partner_at=1),
    Companion.ACQUIRE: _OF_PIPELINE,
    Companion.COMMIT: _OF_PIPELINE,
    Companion.CONSUMER_WAIT: _OF_PIPELINE,
    Companion.RELEASE: _OF_PIPELINE,
    Companion.INIT: Signature((2, 3), (Partner.BARRIER,), roles=(Role.EXPECTED,)),
    Companion.ARRIVE: _OF_BARRIER._replace(counts=(1, 2), roles=(Role.COUNT,)),
    Companion.ARRIVE_AND_WAIT: _OF_BARRIER,
    Companion.ARRIVE_AND_DROP: _OF_BARRIER,
    Companion.WAIT: _OF_BARRIER._replace(counts=(2,)),
    Companion.WAIT_PARITY: _OF_BARRIER._replace(counts=(2,), roles=(Role.PARITY,)),
}
EXPERIMENTAL, PTX = "cuda::device::experimental::", "cuda::ptx::"
BULK_WAIT_READ = f"{EXPERIMENTAL}cp_async_bulk_wait_group_read"
#: The functions whose first template argument is a count of groups.
COUNTING = (BULK_WAIT_READ, Companion.GROUP_WAIT_PRIOR.value, Companion.WAIT_PRIOR.value)
_LOAD, _STORE = f"{CLUSTER}.{GLOBAL}.{ON_BARRIER}", f"{GLOBAL}.{CTA}.{IN_GROUP}"

PLAIN = {
    PIPELINE_COMMIT: Plain("cp.async.commit_group"),
    PIPELINE_WAIT: Plain("cp.async.wait_group"),
    "__pipeline_arrive_on": Plain("cp.async.mbarrier.arrive.shared.b64"),
    "__mbarrier_init": Plain("mbarrier.init.shared.b64"),
    "__mbarrier_inval": Plain("mbarrier.inval.shared.b64"),
    "__mbarrier_arrive": Plain("mbarrier.arrive.shared.b64"),
    "__mbarrier_arrive_and_drop": Plain("mbarrier.arrive_drop.shared.b64"),
    "__mbarrier_test_wait": Plain("mbarrier.test_wait.shared.b64"),
    "__mbarrier_test_wait_parity": Plain("mbarrier.test_wait.parity.shared.b64"),
    "__mbarrier_try_wait": Plain("mbarrier.try_wait.shared.b64"),
    "__mbarrier_try_wait_parity": Plain("mbarrier.try_wait.parity.shared.b64"),
    "__mbarrier_token_pending_count": Plain("mbarrier.pending_count.b64"),
    MEMCPY_TX: Plain(f"cp.async.bulk.{_LOAD}"),
    "cuda::device::barrier_arrive_tx": Plain("mbarrier.arrive.expect_tx.shared.b64", (0, 2)),
    "cuda::device::barrier_expect_tx": Plain("mbarrier.expect_tx.shared.b64"),
    f"{EXPERIMENTAL}cp_async_bulk_global_to_shared": Plain(f"cp.async.bulk.{_LOAD}"),
    f"{EXPERIMENTAL}cp_async_bulk_shared_to_global": Plain(f"cp.async.bulk.{_STORE}"),
    f"{EXPERIMENTAL}cp_async_bulk_commit_group": Plain("cp.async.bulk.commit_group"),
    BULK_WAIT_READ: Plain("cp.async.bulk.wait_group.read"),
    f"{EXPERIMENTAL}fence_proxy_async_shared_cta": Plain(f"fence.proxy.async.{CTA}"),
    **{
        f"{EXPERIMENTAL}cp_async_bulk_tensor_{n}d_{way}": Plain(f"cp.async.bulk.tensor.{n}d.{spaces}")
        for n in range(1, 6)
        for way, spaces in (("global_to_shared", _LOAD), ("shared_to_global", _STORE))
    },
}

#: A `cuda::ptx` function is named for its instruction, and then for some qualifiers. Tags give the rest.
PTX_STEMS = {
    re.sub(r"\W+", "_", form.name): form.name
    for form in FORMS
    if form.name.startswith(
        ("cp.", "mbarrier.", "fence.proxy.async", "fence.proxy.tensormap", "fence.mbarrier")
    )
}
PTX_SUFFIXES = {
    **{name: name for name in ("ignore_oob", "cp_mask", "read", "noinc", "parity")},
    **{name.replace("::", "_"): name for name in ("L2::evict_last", "tile::gather4", "tile::scatter4")},
    "no_complete": "noComplete",
    "multicast_32b": MULTICAST_32,
    "multicast": MULTICAST_32,
    "sync_restrict": "",
}
#: The suffixes that each `cuda::ptx` function comes with.
_VARIANTS = {
    "cp_async_bulk": "ignore_oob cp_mask multicast_32b",
    "cp_async_bulk_prefetch": "L2_evict_last",
    "cp_async_bulk_wait_group": "read",
    "cp_async_bulk_tensor": "tile_gather4 tile_scatter4 multicast_32b tile_gather4_multicast_32b",
    "cp_async_bulk_prefetch_tensor": "tile_gather4 L2_evict_last tile_gather4_L2_evict_last",
    "cp_async_mbarrier_arrive": "noinc",
    "mbarrier_arrive": "no_complete multicast_32b",
    "mbarrier_arrive_drop": "no_complete multicast",
    "mbarrier_arrive_expect_tx": "multicast_32b",
    "mbarrier_arrive_drop_expect_tx": "multicast",
    "mbarrier_complete_tx": "multicast_32b",
    "mbarrier_test_wait": "parity",
    "mbarrier_try_wait": "parity",
    "fence_proxy_async_generic": "sync_restrict",
}


class Tag(NamedTuple):
    name: str
    enumeration: str
    enumerator: str
    qualifier: str


def _tags() -> Iterator[Tag]:
    for family, words in (
        ("sem", "acq_rel acquire relaxed release sc weak"),
        ("scope", "cta cluster gpu sys"),
        ("op", "add dec inc max min and_op or_op xor_op"),
    ):
        yield from (Tag(f"{family}_{word}", family, word, word.removesuffix("_op")) for word in words.split())
    for word, space in (("global", GLOBAL), ("shared", CTA), ("cluster", CLUSTER)):
        yield Tag(f"space_{word}", "space", word, space)
    for n in (1, 2):
        yield Tag(f"cta_group_{n}", "cta_group", f"cta_group_{n}", f"cta_group::{n}")
        yield Tag(f"layout_v{n - 1}", "layout", f"v{n - 1}", f"layout::v{n - 1}")
    for word in ("primary", "conditional"):
        yield Tag(f"mbarrier_phase_{word}", "phase_type", word, f"phase_type::{word}")
    for report in REPORTS:
        name = report.replace("::", "_").replace("validity", "valid")
        yield Tag(name, "report_mechanism", re.sub("mbarrier_report_(valid_)?", "", name), report)


TAGS = tuple(_tags())


def signature_of(name: str) -> Signature | None:
    """How a function is called, if it is a companion."""
    return SIGNATURES[COMPANIONS[name]] if name in COMPANIONS else None


def ptx_names(stem: str) -> list[str]:
    """The names of an instruction's `cuda::ptx` functions."""
    return [stem, *(f"{stem}_{variant}" for variant in _VARIANTS.get(stem, "").split())]


def operation_names() -> list[str]:
    """The name of every function here but the companions, with its namespaces."""
    in_ptx = (PTX + name for stem in PTX_STEMS for name in ptx_names(stem))
    return [PIPELINE_COPY, *MEMCPY, *SIZED_COPIES, *PLAIN, *in_ptx]


def function_names() -> set[str]:
    """The same, without their namespaces."""
    return {name.rpartition("::")[2] for name in operation_names()}


def ptx_function(name: str) -> tuple[str, list[str]] | None:
    """The instruction and the qualifiers that a `cuda::ptx` function's name gives. `?` is an unknown one."""
    stem = max((stem for stem in PTX_STEMS if f"{name}_".startswith(f"{stem}_")), key=len, default=None)
    if stem is None:
        return None
    words = re.findall("|".join([*PTX_SUFFIXES, "[^_]+"]), name[len(stem) :])
    return PTX_STEMS[stem], [PTX_SUFFIXES.get(word, "?") for word in words]


def is_library_operation(name: str) -> bool:
    """Whether a function, named with its namespaces, is an operation."""
    if name.startswith(PTX):
        return ptx_function(name.removeprefix(PTX)) is not None
    return name in PLAIN or name in SIZED_COPIES or name in (PIPELINE_COPY, *MEMCPY, *COMPANIONS)
