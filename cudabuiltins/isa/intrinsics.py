"""LLVM's intrinsics for the operations, each with the instruction that it becomes."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from cudabuiltins.isa.builtins import BUILTINS, Builtin, Param, llvm_pointer
from cudabuiltins.isa.forms import (
    CACHE_HINT,
    CLUSTER,
    CTA,
    GLOBAL,
    IN_GROUP,
    MULTICAST,
    MULTICAST_32,
    ON_BARRIER,
    REDUCTIONS,
    REPORTS,
    SCOPES,
)
from cudabuiltins.isa.operations import Kind, Role, Space


class Slot(NamedTuple):
    """One parameter of an intrinsic."""

    role: Role | None  # None for a constant that selects a qualifier
    type: str
    attributes: str = ""
    #: The qualifier that each value of that constant selects.
    selects: tuple[str, ...] = ()

    @property
    def choices(self) -> str:
        """What each value selects, in words."""
        words = [f"`.{word}`" if word else "none" for word in self.selects]
        return ", ".join(f"{value} for {word}" for value, word in enumerate(words))


class Intrinsic(NamedTuple):
    name: str
    #: Selected qualifiers go where `{}` stands, and a selected scope where `{scope}` does.
    opcode: str
    slots: tuple[Slot, ...] = ()
    returns: str = "void"
    attributes: str = ""
    size: int | None = None  # of a non-bulk copy
    released: bool = True  # False for one that LLVM 22 and 23 do not have

    @property
    def signature(self) -> str:
        return f"{self.returns} @{self.name}({', '.join(slot.type for slot in self.slots)})"

    @property
    def declaration(self) -> str:
        params = ", ".join(f"{slot.type} {slot.attributes}".strip() for slot in self.slots)
        return f"declare {self.returns} @{self.name}({params}) {self.attributes}".strip()

    def instruction(self, selected: list[str]) -> str:
        scope = next((word for word in selected if word in SCOPES.split()), "cta")
        qualifiers = "".join(f".{word}" for word in selected if word and word != scope)
        return self.opcode.format(qualifiers, scope=scope)


_POINTER_ATTRIBUTES = {Role.DST: "noalias writeonly", Role.SRC: "noalias readonly"}


def _slot_of(param: Param) -> Slot:
    attributes = "immarg" if param.immediate else _POINTER_ATTRIBUTES.get(param.role, "")
    return Slot(param.role, param.llvm_type, attributes)


def _intrinsic_of(builtin: Builtin, src_size: bool = False) -> Intrinsic:
    """A builtin's intrinsic as Clang 22 declares it. With `src_size`, a copy's three-operand form."""
    slots = tuple(_slot_of(param) for param in builtin.params if src_size or not param.optional)
    attributes = "convergent nocallback nounwind"
    plain = Intrinsic(
        builtin.intrinsic, builtin.instruction, slots, builtin.llvm_returns, attributes, builtin.size
    )
    if builtin.kind is Kind.COPY:
        name = f"{plain.name}.s" if src_size else plain.name
        return plain._replace(name=name, attributes="nocallback nounwind memory(argmem: readwrite)")
    if builtin.kind in (Kind.COMMIT, Kind.WAIT_GROUP, Kind.WAIT_ALL):
        return plain._replace(attributes="nounwind")
    if "inval" in builtin.name:
        slots = (slots[0]._replace(attributes="writeonly"),)
        return plain._replace(slots=slots, attributes=f"{attributes} memory(argmem: write)")
    if "pending_count" in builtin.name:
        return plain._replace(attributes=f"{attributes} memory(none)")
    return plain


def _pointer(role: Role, space: Space) -> Slot:
    return Slot(role, llvm_pointer(space))


def _flag(qualifier: str) -> Slot:
    return Slot(None, "i1", "immarg", ("", qualifier))


def _menu(*qualifiers: str) -> Slot:
    return Slot(None, "i32", "immarg", qualifiers)


_SIZE, _POLICY = Slot(Role.SIZE, "i32"), Slot(Role.POLICY, "i64")
_HINTED = (_POLICY, _flag(CACHE_HINT))
_BARRIER, _MAP = _pointer(Role.BARRIER, Space.SHARED), _pointer(Role.TENSOR, Space.GENERIC)
_TO_CTA, _TO_CLUSTER = ((_pointer(Role.DST, space), _BARRIER) for space in (Space.SHARED, Space.CLUSTER))
_FROM_GLOBAL, _FROM_CTA = (_pointer(Role.SRC, space) for space in (Space.GLOBAL, Space.SHARED))
_PATTERN, _SCOPE = _menu("", *REPORTS[1:]), _menu(*SCOPES.split())
_CLUSTER_LOAD, _CTA_LOAD = (f"{space}.{GLOBAL}.{ON_BARRIER}{{}}" for space in (CLUSTER, CTA))
#: The qualifier for each width of mask.
_MULTICASTS = {"i16": MULTICAST, "i32": MULTICAST_32}
#: The ranks of tensor that each mode takes.
_TENSOR_MODES = {
    "tile": range(1, 6),
    "tile.gather4": range(2, 3),
    "tile.scatter4": range(2, 3),
    "im2col": range(3, 6),
    "im2col.w": range(3, 6),
    "im2col.w.128": range(3, 6),
}


def _bulk(name: str, opcode: str, *slots: Slot) -> Intrinsic:
    return Intrinsic(f"llvm.nvvm.cp.async.bulk.{name}", opcode.replace("*", "cp.async.bulk"), slots)


def _unreleased(intrinsic: Intrinsic) -> Intrinsic:
    return intrinsic._replace(released=False)


def _bulk_copies() -> Iterator[Intrinsic]:
    multicast = _multicast("i16")
    yield _bulk(
        "global.to.shared.cluster", f"*.{_CLUSTER_LOAD}", *_TO_CLUSTER, _FROM_GLOBAL, _SIZE, *multicast
    )
    yield _bulk("global.to.shared.cta", f"*.{_CTA_LOAD}", *_TO_CTA, _FROM_GLOBAL, _SIZE, *_HINTED)
    yield _bulk("shared.cta.to.cluster", f"*.{CLUSTER}.{CTA}.{ON_BARRIER}", *_TO_CLUSTER, _FROM_CTA, _SIZE)
    store = f"*.{GLOBAL}.{CTA}.{IN_GROUP}{{}}"
    slots = (_pointer(Role.DST, Space.GLOBAL), _FROM_CTA, _SIZE, *_HINTED)
    yield _bulk("shared.cta.to.global", store, *slots)
    yield _bulk("shared.cta.to.global.bytemask", f"{store}.cp_mask", *slots, Slot(Role.BYTE_MASK, "i16"))
    yield _bulk("prefetch.L2", "*.prefetch.L2.global{}", _FROM_GLOBAL, _SIZE, *_HINTED)
    yield _bulk("commit.group", "*.commit_group")
    for read in ("", ".read"):
        yield _bulk(f"wait.group{read}", f"*.wait_group{read}", Slot(Role.PENDING, "i32", "immarg"))
    yield from map(_unreleased, _later_bulk_loads("", "*.%s"))
    yield from map(_unreleased, _later_bulk_loads(".relaxed", "*.relaxed.{scope}.%s.b128", _SCOPE))


def _later_bulk_loads(suffix: str, opcode: str, *scope: Slot) -> Iterator[Intrinsic]:
    """The loads that LLVM's pull request 222323 brought."""
    ends = (Slot(Role.LEFT, "i32"), Slot(Role.RIGHT, "i32"))
    slots = (*_TO_CTA, _FROM_GLOBAL, _SIZE, *ends, *_HINTED, _flag("ignore_oob"), *scope, _PATTERN)
    yield _bulk(f"global.to.shared.cta{suffix}", opcode % _CTA_LOAD, *slots)
    for width in _MULTICASTS:
        slots = (*_TO_CLUSTER, _FROM_GLOBAL, _SIZE, *_multicast(width), *scope, _PATTERN)
        yield _bulk(f"global.to.shared.cluster{suffix}.{width}", opcode % _CLUSTER_LOAD, *slots)


def _multicast(width: str) -> tuple[Slot, ...]:
    """A mask and a cache policy, and the flags that put each to use."""
    return Slot(Role.CTA_MASK, width), _POLICY, _flag(_MULTICASTS[width]), _flag(CACHE_HINT)


def _tensor_copies() -> Iterator[Intrinsic]:
    for rank in range(1, 6):
        for mode, ranks in _TENSOR_MODES.items():
            if rank not in ranks:
                continue
            if mode != "tile.scatter4":
                yield from _tensor_loads(rank, mode)
            if mode in ("tile", "tile.scatter4", "im2col"):
                yield from _tensor_stores(rank, mode)


def _tile(rank: int, mode: str) -> tuple[Slot, ...]:
    """A tensor map and its coordinates."""
    count = 5 if mode.startswith("tile.") else rank
    return _MAP, *[Slot(Role.COORDINATE, "i32")] * count


def _im2col_offsets(rank: int, mode: str) -> list[Slot]:
    if mode.startswith("tile"):
        return []
    count = rank - 2 if mode == "im2col" else 2
    return [Slot(Role.IM2COL, "i16")] * count


def _tensor_loads(rank: int, mode: str) -> Iterator[Intrinsic]:
    window = (*_tile(rank, mode), *_im2col_offsets(rank, mode))
    word, end = mode.replace(".", "::"), f"{mode}.{rank}d"
    load = f"*.tensor.{rank}d.%s.{GLOBAL}.{word}.{ON_BARRIER}{{}}"
    group = _menu("", "cta_group::1", "cta_group::2")
    yield _bulk(f"tensor.g2s.{end}", load % CLUSTER, *_TO_CLUSTER, *window, *_multicast("i16"), group)
    to_cta = _bulk(f"tensor.g2s.cta.{end}", load % CTA, *_TO_CTA, *window, *_HINTED)
    yield to_cta
    yield _unreleased(to_cta._replace(slots=(*to_cta.slots, _PATTERN)))
    for width in _MULTICASTS:
        slots = (*_TO_CLUSTER, *window, *_multicast(width), group, _PATTERN)
        yield _unreleased(_bulk(f"tensor.g2s.{end}.{width}", load % CLUSTER, *slots))
    yield _bulk(
        f"tensor.prefetch.{end}", f"*.prefetch.tensor.{rank}d.L2.global.{word}{{}}", *window, *_HINTED
    )


def _tensor_stores(rank: int, mode: str) -> Iterator[Intrinsic]:
    word = "im2col_no_offs" if mode == "im2col" else mode.replace(".", "::")
    end = f"{mode}.{rank}d"
    spaces, rest = f"tensor.{rank}d.{GLOBAL}.{CTA}", f"{word}.{IN_GROUP}{{}}"
    slots = (_FROM_CTA, *_tile(rank, mode), *_HINTED)
    yield _bulk(f"tensor.s2g.{end}", f"*.{spaces}.{rest}", *slots)
    if mode != "tile.scatter4":
        for op in REDUCTIONS.split():
            yield _bulk(f"tensor.reduce.{op}.{end}", f"cp.reduce.async.bulk.{spaces}.{op}.{rest}", *slots)


def _scoped(name: str, order: str, scope: str, space: Space, returns: str, *slots: Slot) -> Intrinsic:
    is_default = scope == "cta" and order != "relaxed"
    semantics = "" if is_default else f".{order}.{scope}"
    opcode = f"mbarrier.{name.removesuffix('.tl')}{semantics}.{space}.b64"
    full_name = f"llvm.nvvm.mbarrier.{name.replace('_', '.')}"
    if order == "relaxed" and name not in ("expect_tx", "complete_tx"):
        full_name += ".relaxed"
    full_name += f".scope.{scope}.space.{'cta' if space is Space.SHARED else 'cluster'}"
    return Intrinsic(full_name, opcode, (_pointer(Role.BARRIER, space), *slots), returns)


def _scoped_mbarriers() -> Iterator[Intrinsic]:
    count, bytes_, hint = (Slot(role, "i32") for role in (Role.COUNT, Role.TX_COUNT, Role.TIME_HINT))
    for scope, space in product(("cta", "cluster"), (Space.SHARED, Space.CLUSTER)):
        state = "i64" if space is Space.SHARED else "void"
        for name, order in product(("arrive", "arrive_drop"), ("release", "relaxed")):
            yield _scoped(name, order, scope, space, state, count)
            yield _scoped(f"{name}.expect_tx", order, scope, space, state, bytes_)
        for name in ("expect_tx", "complete_tx"):
            yield _scoped(name, "relaxed", scope, space, "void", bytes_)
    phases = (("", Slot(Role.STATE, "i64")), (".parity", Slot(Role.PARITY, "i32")))
    for scope, order, (parity, phase) in product(("cta", "cluster"), ("acquire", "relaxed"), phases):
        yield _scoped(f"test_wait{parity}", order, scope, Space.SHARED, "i1", phase)
        yield _scoped(f"try_wait{parity}", order, scope, Space.SHARED, "i1", phase)
        yield _scoped(f"try_wait{parity}.tl", order, scope, Space.SHARED, "i1", phase, hint)


def _fences() -> Iterator[Intrinsic]:
    for opcode in (
        "proxy.async",
        *(f"proxy.async.{space}" for space in (GLOBAL, CTA, CLUSTER)),
        "proxy.alias",
        "mbarrier_init.release.cluster",
    ):
        yield Intrinsic(f"llvm.nvvm.fence.{opcode.replace('::', '_')}", f"fence.{opcode}")
    for order, space in (("release", "cta"), ("acquire", "cluster")):
        name = f"llvm.nvvm.fence.proxy.async_generic.{order}.sync_restrict.space.{space}.scope.cluster"
        yield Intrinsic(name, f"fence.proxy.async::generic.{order}.sync_restrict::shared::{space}.cluster")
        name = f"llvm.nvvm.fence.{order}.sync_restrict.space.{space}.scope.cluster"
        yield Intrinsic(name, f"fence.{order}.sync_restrict::shared::{space}.cluster")
    for order, scope in product(("release", "acquire"), SCOPES.split()):
        slots = (_MAP, Slot(Role.MAP_SIZE, "i32", "immarg")) if order == "acquire" else ()
        opcode = f"fence.proxy.tensormap::generic.{order}.{scope}"
        yield Intrinsic(f"llvm.nvvm.{opcode.replace('::', '_')}", opcode, slots)


def _aligned_cluster_barriers() -> Iterator[Intrinsic]:
    for name in ("arrive", "arrive.relaxed", "wait"):
        opcode = f"barrier.cluster.{name}.aligned"
        yield Intrinsic(f"llvm.nvvm.{opcode}", opcode)


def _map_prefetches() -> Iterator[Intrinsic]:
    for word, number in (("", 0), (".const", 4), (".param", 101)):
        slot = Slot(Role.TENSOR, f"ptr addrspace({number})" if number else "ptr")
        yield Intrinsic(f"llvm.nvvm.prefetch.tensormap.p{number}", f"prefetch{word}.tensormap", (slot,))


def _of_builtins() -> Iterator[Intrinsic]:
    for builtin in BUILTINS.values():
        yield _intrinsic_of(builtin)
        if builtin.size:
            yield _intrinsic_of(builtin, src_size=True)


@cache
def all_intrinsics() -> tuple[Intrinsic, ...]:
    """Every intrinsic. A name occurs twice where a later LLVM changed it; the released one comes first."""
    copies = (*_of_builtins(), *_bulk_copies(), *_tensor_copies(), *_map_prefetches())
    return (*copies, *_scoped_mbarriers(), *_fences(), *_aligned_cluster_barriers())
