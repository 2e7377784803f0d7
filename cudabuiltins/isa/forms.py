"""Every asynchronous instruction of PTX: one table. The `ptx` package matches text against it.

Where the manual and ptxas differ, the table follows ptxas.
"""

import re
from collections.abc import Iterator

from cudabuiltins.isa.grammar import (
    Choice,
    Field,
    Form,
    Link,
    Shape,
    also,
    clashes,
    may,
    must,
    needs,
    together,
)
from cudabuiltins.isa.operations import Kind, Role, Space
from cudabuiltins.isa.targets import AMPERE, CLUSTERS, DATA_CENTRE, HOPPER, SM_107, Arch, Requirement, since

SPACES = {"global": Space.GLOBAL, "shared": Space.SHARED, "shared::cta": Space.SHARED}
SPACES |= {"shared::cluster": Space.CLUSTER, "local": Space.LOCAL, "const": Space.CONSTANT}
GLOBAL, CTA, CLUSTER = "global", "shared::cta", "shared::cluster"
ON_BARRIER, IN_GROUP, CACHE_HINT = "mbarrier::complete_tx::bytes", "bulk_group", "L2::cache_hint"
MULTICAST, MULTICAST_16, MULTICAST_32 = (f"multicast::cluster{width}" for width in ("", "::16b", "::32b"))
REPORTS = (
    "mbarrier::report::disabled",
    *(f"mbarrier::report::validity::per_16bytes::{pattern}" for pattern in ("80000000", "8000", "80", "8")),
    "mbarrier::report::validity::per_element::ff",
)
SCOPES = "cta cluster gpu sys"
REDUCTIONS = "add min max inc dec and or xor"

_CTA_LOAD, _PTX_93 = since(90, "8.6"), since(90, "9.3")
_BLACKWELL, _FAMILY = since(100, "8.6"), since(100, "8.6", DATA_CENTRE)


def _address(role: Role, space: Space | None) -> Field:
    return Field(role, Shape.ADDRESS, space=space)


def _value(role: Role, bits: int = 32, *when: str) -> Field:
    return Field(role, Shape.VALUE, bits, when=when)


_POLICY = _value(Role.POLICY, 64, CACHE_HINT)
_PENDING = Field(Role.PENDING, Shape.LITERAL)
_B64 = must("type", "b64")


def _copies() -> Iterator[Form]:
    ignore = {Shape.PREDICATE: (Role.IGNORE_SRC, since(80, "7.5"))}
    for shared in ("shared", CTA):
        yield Form(
            "cp.async",
            (shared, GLOBAL),
            Kind.COPY,
            AMPERE,
            "Starts a copy of 4, 8 or 16 bytes from global to shared memory, each aligned to the size.",
            (
                must("cache operator", "ca cg"),
                may("cache hint", CACHE_HINT, since(80, "7.4")),
                may("prefetch size", "L2::64B L2::128B L2::256B", since(80, "7.4")),
            ),
            (
                *(_address(Role.DST, Space.SHARED), _address(Role.SRC, Space.GLOBAL)),
                Field(Role.SIZE, Shape.LITERAL),
                Field(Role.SRC_SIZE, Shape.VALUE, 32, optional=True, variants=ignore),
                _POLICY,
            ),
        )
    commit = "Closes a group that holds this thread's uncommitted %s. An empty group counts too."
    wait = "Waits until only this thread's newest %s are in flight. Uncommitted copies are not covered."
    yield Form("cp.async.commit_group", (), Kind.COMMIT, AMPERE, commit % "copies")
    yield Form("cp.async.wait_group", (), Kind.WAIT_GROUP, AMPERE, wait % "groups", (), (_PENDING,))
    everything = "Waits for all of this thread's copies, committed or not. Bulk copies are not covered."
    yield Form("cp.async.wait_all", (), Kind.WAIT_ALL, AMPERE, everything)
    arrive = "Makes the barrier's phase wait for this thread's earlier non-bulk copies."
    choices = (may("counting", "noinc"), _OWN_SPACE, _B64)
    yield Form("cp.async.mbarrier.arrive", (), Kind.COPY_ARRIVE, AMPERE, arrive, choices, (_BARRIER,))
    yield Form("cp.async.bulk.commit_group", (), Kind.BULK_COMMIT, HOPPER, commit % "bulk stores")
    extent = also(may("extent", "read"), "sync_restrict::proxy::async", since(90, "9.5"))
    yield Form(
        "cp.async.bulk.wait_group", (), Kind.BULK_WAIT, HOPPER, wait % "bulk groups", (extent,), (_PENDING,)
    )


_HINT = may("cache hint", CACHE_HINT)
_EVICTION = also(_HINT, "L2::evict_last", SM_107)
_REPORT = may("report", " ".join(REPORTS), SM_107)
_MULTICAST = also(also(may("multicast", MULTICAST), MULTICAST_16, since(90, "9.4")), MULTICAST_32, SM_107)
_MASKS = (_value(Role.CTA_MASK, 16, MULTICAST, MULTICAST_16), _value(Role.CTA_MASK, 32, MULTICAST_32))
_SCOPED = (needs("relaxed", SCOPES), needs(SCOPES, "relaxed"))
_REDUCED = {  # the types that each operation takes
    CLUSTER: {"add": "u32 s32 u64", "min max": "u32 s32", "inc dec": "u32", "and or xor": "b32"},
    GLOBAL: {
        "add": "u32 s32 u64 f16 bf16 f32 f64",
        "min max": "u32 s32 u64 s64 f16 bf16",
        "inc dec": "u32",
        "and or xor": "b32 b64",
    },
}


def _directed(name: str, to: str, source: str, summary: str, *choices: Choice) -> Form:
    """A bulk operation, whose way of completing follows from its direction."""
    kind, completion = (Kind.BULK_STORE, IN_GROUP) if to == GLOBAL else (Kind.BULK_COPY, ON_BARRIER)
    requires = _CTA_LOAD if to == CTA else HOPPER
    return Form(name, (to, source), kind, requires, summary, (must("completion", completion), *choices))


def _linear(form: Form, *extras: Field) -> Form:
    to, source = (SPACES[space] for space in form.spaces)
    early = tuple(field for field in extras if field.role in (Role.LEFT, Role.RIGHT))
    barrier = () if to is Space.GLOBAL else (_address(Role.BARRIER, to),)
    head = (_address(Role.DST, to), _address(Role.SRC, source), _value(Role.SIZE))
    return form._replace(fields=(*head, *early, *barrier, *extras[len(early) :]))


def _bulk(to: str, source: str, what: str, *choices: Choice, relaxed: Requirement = _PTX_93) -> Form:
    ordering = also(may("ordering", "weak", _PTX_93), "relaxed", relaxed)
    scope = may("scope", "cta cluster" if source == CTA and to == CLUSTER else SCOPES)
    summary = f"Starts a copy {what}. The size and both addresses are multiples of 16."
    form = _directed("cp.async.bulk", to, source, summary, *choices, ordering, scope, may("type", "b128"))
    return form._replace(links=(*_SCOPED, needs("relaxed", "b128"), clashes("weak", "b128")))


def _reduce(to: str) -> Form:
    types = " ".join(dict.fromkeys(" ".join(_REDUCED[to].values()).split()))
    choices = [must("operation", REDUCTIONS), must("type", types), may("ordering", "relaxed", _PTX_93)]
    choices.append(may("scope", SCOPES if to == GLOBAL else "cta cluster"))
    links = [*_SCOPED, *(needs(*pair) for pair in _REDUCED[to].items())]
    if to == GLOBAL:
        choices += [_HINT, may("subnormal handling", "noftz")]
        links += [needs("noftz", "add"), needs("noftz", "f16 bf16 f32"), needs("f16 bf16", "noftz min max")]
        links.append(together("noftz", "f32", since(90, "9.4")))
    summary = "Starts to combine shared memory into the destination, element by element and atomically."
    form = _directed("cp.reduce.async.bulk", to, CTA, summary, *choices)
    policy = [_POLICY] if to == GLOBAL else []
    return _linear(form, *policy)._replace(links=tuple(links))


def _bulk_copies() -> Iterator[Form]:
    oob = may("bounds", "ignore_oob", since(90, "9.2"))
    load = _bulk(CTA, GLOBAL, "from global memory to this block's shared memory", _HINT, oob, _REPORT)
    load = load._replace(links=(*load.links, clashes("ignore_oob", " ".join(REPORTS[1:]))))
    yield _linear(load, _value(Role.LEFT, 32, "ignore_oob"), _value(Role.RIGHT, 32, "ignore_oob"), _POLICY)
    relaxed = since(90, "9.3", DATA_CENTRE | {Arch(90, "a")})
    what = "from global memory to shared memory of the cluster"
    yield _linear(_bulk(CLUSTER, GLOBAL, what, _MULTICAST, _HINT, _REPORT, relaxed=relaxed), *_MASKS, _POLICY)
    yield _linear(_bulk(CLUSTER, CTA, "from this block's shared memory to another block's"))
    store = _bulk(GLOBAL, CTA, "from shared to global memory", _HINT, may("mask", "cp_mask", _BLACKWELL))
    store = _linear(store, _POLICY, _value(Role.BYTE_MASK, 16, "cp_mask"))
    yield from (store, _reduce(CLUSTER), _reduce(GLOBAL))
    for form in (store, _reduce(GLOBAL)):
        yield form._replace(
            name=f"multimem.{form.name}",
            requires=since(90, "9.1"),
            summary=f"As `{form.name}`, to every GPU's copy of a multimem address.",
            choices=tuple(choice for choice in form.choices if choice is not _HINT),
            fields=tuple(field for field in form.fields if field is not _POLICY),
        )
    yield Form(
        "cp.async.bulk.prefetch",
        (GLOBAL,),
        Kind.PREFETCH,
        HOPPER,
        "Hints that a range of global memory be brought into L2. Its size and address are multiples of 16.",
        (must("cache level", "L2"), _EVICTION),
        (_address(Role.SRC, Space.GLOBAL), _value(Role.SIZE), _POLICY),
    )


def _tensor_copies() -> Iterator[Form]:
    im2col = "im2col im2col::w im2col::w::128"
    common = (
        must("dimension count", "1d 2d 3d 4d 5d"),
        may("address override", "override::global_address", SM_107),
        may("shape override", "override::global_dim override::global_dim_stride", SM_107),
    )
    links: tuple[Link, ...] = (
        needs(f"{im2col} im2col_no_offs im2col_no_offs::w", "3d 4d 5d"),
        needs("tile::gather4 tile::scatter4", "2d"),
        needs("override::global_dim override::global_dim_stride", "override::global_address"),
    )
    tensor, offsets = (
        Field(Role.TENSOR, Shape.TENSOR),
        Field(Role.IM2COL, Shape.VECTOR, 16, when=(*im2col.split(),)),
    )
    wide = also(may("mode", "tile im2col"), "tile::gather4 im2col::w im2col::w::128", _FAMILY)
    pair = may("block pair", "cta_group::1 cta_group::2", _FAMILY)
    name, summary = (
        "cp.async.bulk.tensor",
        "Starts a copy of one tile of a tensor %s, which is aligned to 128.",
    )
    for to, mode, multicast, masks in (
        (CTA, also(wide, "tile::gather4 im2col::w", _BLACKWELL), (), ()),
        (CLUSTER, wide, (_MULTICAST,), _MASKS),
    ):
        form = _directed(name, to, GLOBAL, summary % "to shared memory", *common, mode, *multicast)
        fields = (_address(Role.DST, SPACES[to]), tensor, _address(Role.BARRIER, SPACES[to]), offsets)
        yield form._replace(
            choices=(*form.choices, pair, _HINT, _REPORT), fields=(*fields, *masks, _POLICY), links=links
        )
    narrow = also(may("mode", "tile im2col_no_offs"), "im2col_no_offs::w", SM_107)
    reduce = "Starts to combine shared memory into one tile of a tensor, element by element and atomically."
    for form in (
        _directed(name, GLOBAL, CTA, summary % "from shared memory", also(narrow, "tile::scatter4", _FAMILY)),
        _directed("cp.reduce.async.bulk.tensor", GLOBAL, CTA, reduce, narrow, must("operation", REDUCTIONS)),
    ):
        stored = (tensor, _address(Role.SRC, Space.SHARED), _POLICY)
        yield form._replace(choices=(*common, *form.choices, _HINT), fields=stored, links=links)
    yield Form(
        "cp.async.bulk.prefetch.tensor",
        (GLOBAL,),
        Kind.PREFETCH,
        HOPPER,
        "Hints that one tile of a tensor be brought into L2.",
        (*common, must("cache level", "L2"), wide, _EVICTION),
        (tensor, offsets, _POLICY),
        links,
    )


_BARRIER = _address(Role.BARRIER, None)
_OWN_SPACE = also(may("state space", "shared"), CTA, since(80, "7.8"))
_ANY_SPACE = also(_OWN_SPACE, CLUSTER, HOPPER)
_NEAR_SCOPE = also(may("scope", "cta", since(80, "8.0")), "cluster", HOPPER)
_LAYOUT = may("layout", "layout::v0 layout::v1", _PTX_93)
_BROADCAST = may("multicast", MULTICAST_32, SM_107)


def _mbarrier(
    name: str, summary: str, choices: tuple[Choice, ...], *fields: Field, requires: Requirement = AMPERE
) -> Form:
    ordering = " ".join(name for choice in choices if choice.what == "ordering" for name in choice.options)
    links = (needs(ordering, "cta cluster"), needs("cta cluster", ordering), needs(MULTICAST_32, CLUSTER))
    kind = Kind.MBARRIER_WAIT if name.endswith("wait") else Kind.MBARRIER
    return Form(f"mbarrier.{name}", (), kind, requires, summary, (*choices, _B64), fields, links)


def _ordered(default: str) -> tuple[Choice, Choice]:
    return also(may("ordering", default, since(80, "8.0")), "relaxed", since(90, "8.6")), _NEAR_SCOPE


def _mbarriers() -> Iterator[Form]:
    made = "Makes a barrier whose phases each take the expected number of arrivals."
    yield _mbarrier("init", made, (_LAYOUT, _OWN_SPACE), _BARRIER, _value(Role.EXPECTED))
    yield _mbarrier("inval", "Ends a barrier's life, so its memory can be reused.", (_OWN_SPACE,), _BARRIER)
    count = Field(
        Role.COUNT, Shape.VALUE, 32, optional=True, requires=since(90, "7.8"), excused_by="noComplete"
    )
    bytes_ = _value(Role.TX_COUNT)
    for name, sink, more in (
        ("arrive", since(80, "7.1"), ""),
        ("arrive_drop", None, ", and leaves later phases"),
    ):
        state = Field(Role.RESULT, Shape.REGISTER, 64, variants={Shape.SINK: (Role.RESULT, sink)})
        choices = (*_ordered("release"), _ANY_SPACE, _BROADCAST)
        completing = (may("completion", "noComplete"), *choices)
        form = _mbarrier(name, f"Arrives on a barrier{more}.", completing, state, _BARRIER, count, _MASKS[1])
        yield form._replace(links=(*form.links, clashes("noComplete", f"relaxed cluster {CLUSTER}")))
        summary = f"Adds bytes for the phase to wait for, then arrives once{more}."
        yield _mbarrier(
            f"{name}.expect_tx", summary, choices, state, _BARRIER, bytes_, _MASKS[1], requires=HOPPER
        )
    choices = (may("ordering", "relaxed"), _NEAR_SCOPE, _ANY_SPACE, _BROADCAST)
    for name, summary in (
        ("expect_tx", "Adds bytes for the phase to wait for."),
        ("complete_tx", "Counts bytes as arrived, as a finished bulk copy does."),
    ):
        yield _mbarrier(name, summary, choices, _BARRIER, bytes_, _MASKS[1], requires=HOPPER)
    done = Field(Role.RESULT, Shape.PREDICATE)
    phases = may("phase type", "phase_type::primary phase_type::conditional", _PTX_93)
    for name, how, requires, hint in (
        ("test_wait", "It never blocks", AMPERE, ()),
        (
            "try_wait",
            "It may time out",
            since(90, "7.8"),
            (Field(Role.TIME_HINT, Shape.VALUE, 32, optional=True),),
        ),
    ):
        form = _mbarrier(
            name,
            f"Tells whether a phase is complete. {how}, so it belongs in a loop.",
            (
                may("phase", "parity", since(80, "7.1"))._replace(leading=True),
                phases,
                *_ordered("acquire"),
                _OWN_SPACE,
            ),
            *(done._replace(variants={Shape.PAIR: (Role.RESULT, None)}), _BARRIER),
            *(_value(Role.PARITY, 32, "parity"), _value(Role.STATE, 64, "!parity"), *hint),
            requires=requires,
        )
        yield form._replace(links=(*form.links, needs("phase_type::conditional", "parity")))
    summary = "Reads the pending count from a state that a `.noComplete` arrive returned."
    yield _mbarrier(
        "pending_count", summary, (), Field(Role.RESULT, Shape.REGISTER, 32), _value(Role.STATE, 64)
    )
    layouts = (_LAYOUT._replace(required=True), _OWN_SPACE)
    yield _mbarrier(
        "check_layout", "Tells whether a barrier has this layout.", layouts, done, _BARRIER, requires=_PTX_93
    )


def _fences() -> Iterator[Form]:
    summary = "Orders ordinary accesses and bulk operations on the same memory, in both directions."
    space = may("state space", f"{GLOBAL} {CTA} {CLUSTER}")
    yield Form("fence.proxy.async", (), Kind.FENCE, HOPPER, summary, (space,))
    either = must("ordering", "release acquire")
    own, remote, reads = (f"sync_restrict::{each}" for each in (CTA, CLUSTER, f"{CLUSTER}::read"))
    yield Form(
        "fence.proxy.async::generic",
        (),
        Kind.FENCE,
        since(90, "8.6"),
        "Orders ordinary accesses and bulk operations in one direction, for shared memory only.",
        (
            either,
            also(must("restriction", f"{own} {remote}"), reads, since(90, "9.4")),
            must("scope", "cta cluster"),
        ),
        links=(
            needs(f"{own} {reads}", "release"),
            needs(remote, "acquire"),
            needs(f"{own} {remote}", "cluster"),
        ),
    )
    yield Form(
        "fence.proxy.tensormap::generic",
        (),
        Kind.FENCE,
        since(90, "8.3"),
        "Orders writes to a tensor map before the copies that use it.",
        (either, must("scope", SCOPES)),
        (
            Field(Role.TENSOR, Shape.ADDRESS, space=Space.GENERIC, when=("acquire",)),
            Field(Role.MAP_SIZE, Shape.LITERAL, when=("acquire",)),
        ),
    )
    summary = "Makes this thread's `mbarrier.init` visible to the cluster, ahead of a cluster barrier."
    choices = (must("ordering", "release"), must("scope", "cluster"))
    yield Form("fence.mbarrier_init", (), Kind.FENCE, HOPPER, summary, choices)
    summary = "Orders accesses to the same memory through different virtual addresses."
    yield Form("fence.proxy.alias", (), Kind.FENCE, since(70, "7.5"), summary)
    for order, restriction in (("release", own), ("acquire", remote)):
        summary = f"A light {order} fence for a relaxed mbarrier operation, which orders shared memory only."
        name = f"fence.{order}.{restriction}"
        yield Form(name, (), Kind.FENCE, since(90, "8.6"), summary, (must("scope", "cluster"),))


def _cluster_barriers() -> Iterator[Form]:
    for name, orders, summary in (
        ("arrive", "release relaxed", "Arrives on the barrier that all threads of a cluster share."),
        ("wait", "acquire", "Waits until every thread of the cluster has arrived on its barrier."),
    ):
        choices = (may("ordering", orders, HOPPER), may("convergence", "aligned"))
        yield Form(f"barrier.cluster.{name}", (), Kind.FENCE, CLUSTERS, summary, choices)


def _map_prefetches() -> Iterator[Form]:
    summary = "Hints that a tensor map be brought into the cache, ahead of the copies that use it."
    for word, space in (("", Space.GENERIC), (".const", Space.CONSTANT), (".param", Space.GENERIC)):
        fields = (_address(Role.TENSOR, space),)
        yield Form(f"prefetch{word}.tensormap", (), Kind.PREFETCH, HOPPER, summary, (), fields)


FORMS = (
    *(*_copies(), *_bulk_copies(), *_tensor_copies(), *_map_prefetches()),
    *(*_mbarriers(), *_fences(), *_cluster_barriers()),
)

#: An opcode that starts like this is an operation even if no form has it: it may be misspelt, or newer.
_FAMILIES = (
    *("cp.as", "cp.reduce", "multimem.cp.as", "multimem.cp.reduce"),
    *("mbarrier.", "fence.proxy.async", "fence.proxy.tensormap", "fence.mbarrier_init"),
)
#: What every search for operations looks for.
OPCODE_STARTS = (*_FAMILIES, *sorted({form.name for form in FORMS if not form.name.startswith(_FAMILIES)}))
#: A parsed opcode that is, or is meant to be, in this table.
OPCODE = re.compile("|".join([r"(?:multimem\.)?cp\b", r"mbarrier\b", *map(re.escape, OPCODE_STARTS)]))
