"""LLVM's intrinsics for the operations, each with the instruction that it becomes."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from cudabuiltins.isa.builtins import BUILTINS, Builtin, llvm_pointer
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
        return self.opcode.format(
            "".join(f".{word}" for word in selected if word and word != scope), scope=scope
        )


_POINTER_ATTRIBUTES = {Role.DST: "noalias writeonly", Role.SRC: "noalias readonly"}


def intrinsic_of(builtin: Builtin, src_size: bool = False) -> Intrinsic:
    """A builtin's, declared as Clang 22 prints it. With `src_size`, a copy's three-operand form."""
    slots = tuple(
        Slot(
            param.role,
            param.llvm_type,
            "immarg" if param.immediate else _POINTER_ATTRIBUTES.get(param.role, ""),
        )
        for param in builtin.params
        if src_size or not param.optional
    )
    attributes = "convergent nocallback nounwind"
    plain = Intrinsic(
        builtin.intrinsic, builtin.instruction, slots, builtin.llvm_returns, attributes, builtin.size
    )
    if builtin.kind is Kind.COPY:
        name = plain.name + ".s" * src_size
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


_SIZE, _POLICY, _MASK = Slot(Role.SIZE, "i32"), Slot(Role.POLICY, "i64"), Slot(Role.CTA_MASK, "i16")
_HINTED = (_POLICY, _flag(CACHE_HINT))
_BARRIER, _MAP = _pointer(Role.BARRIER, Space.SHARED), _pointer(Role.TENSOR, Space.GENERIC)
_TO_CTA, _TO_CLUSTER = ((_pointer(Role.DST, space), _BARRIER) for space in (Space.SHARED, Space.CLUSTER))
_FROM_GLOBAL, _FROM_CTA = (_pointer(Role.SRC, space) for space in (Space.GLOBAL, Space.SHARED))
_PATTERN = _menu("", *REPORTS[1:])


def _bulk(name: str, opcode: str, *slots: Slot) -> Intrinsic:
    return Intrinsic(f"llvm.nvvm.cp.async.bulk.{name}", opcode.replace("*", "cp.async.bulk"), slots)


def _bulk_copies() -> Iterator[Intrinsic]:
    to_cluster, to_cta = (f"{space}.{GLOBAL}.{ON_BARRIER}{{}}" for space in (CLUSTER, CTA))
    masked = (*_TO_CLUSTER, _FROM_GLOBAL, _SIZE, _MASK, _POLICY, _flag(MULTICAST), _flag(CACHE_HINT))
    yield _bulk("global.to.shared.cluster", f"*.{to_cluster}", *masked)
    yield _bulk("global.to.shared.cta", f"*.{to_cta}", *_TO_CTA, _FROM_GLOBAL, _SIZE, *_HINTED)
    yield _bulk("shared.cta.to.cluster", f"*.{CLUSTER}.{CTA}.{ON_BARRIER}", *_TO_CLUSTER, _FROM_CTA, _SIZE)
    store = (
        f"*.{GLOBAL}.{CTA}.{IN_GROUP}{{}}",
        (_pointer(Role.DST, Space.GLOBAL), _FROM_CTA, _SIZE, *_HINTED),
    )
    yield _bulk("shared.cta.to.global", store[0], *store[1])
    yield _bulk(
        "shared.cta.to.global.bytemask", f"{store[0]}.cp_mask", *store[1], Slot(Role.BYTE_MASK, "i16")
    )
    yield _bulk("prefetch.L2", "*.prefetch.L2.global{}", _FROM_GLOBAL, _SIZE, *_HINTED)
    yield _bulk("commit.group", "*.commit_group")
    for read in ("", ".read"):
        yield _bulk(f"wait.group{read}", f"*.wait_group{read}", Slot(Role.PENDING, "i32", "immarg"))
    # LLVM's pull request 222323 brought these.
    ends = (Slot(Role.LEFT, "i32"), Slot(Role.RIGHT, "i32"))
    for relaxed, opcode, scope in (
        ("", "*.%s", ()),
        (".relaxed", "*.relaxed.{scope}.%s.b128", (_menu(*SCOPES.split()),)),
    ):
        slots = (*_TO_CTA, _FROM_GLOBAL, _SIZE, *ends, *_HINTED, _flag("ignore_oob"), *scope, _PATTERN)
        yield _bulk(f"global.to.shared.cta{relaxed}", opcode % to_cta, *slots)._replace(released=False)
        for mask, multicast in (("i16", MULTICAST), ("i32", MULTICAST_32)):
            slots = (
                *masked[:4],
                Slot(Role.CTA_MASK, mask),
                _POLICY,
                _flag(multicast),
                masked[-1],
                *scope,
                _PATTERN,
            )
            name = f"global.to.shared.cluster{relaxed}.{mask}"
            yield _bulk(name, opcode % to_cluster, *slots)._replace(released=False)


def _tensor_copies() -> Iterator[Intrinsic]:
    for n, mode in product(
        range(1, 6), ("tile", "tile.gather4", "tile.scatter4", "im2col", "im2col.w", "im2col.w.128")
    ):
        if (mode.startswith("tile.") and n != 2) or (mode.startswith("im2col") and n < 3):
            continue
        tile = (_MAP, *[Slot(Role.COORDINATE, "i32")] * (5 if mode.startswith("tile.") else n))
        count = 0 if mode.startswith("tile") else n - 2 if mode == "im2col" else 2
        window = (*tile, *[Slot(Role.IM2COL, "i16")] * count)
        word, end = mode.replace(".", "::"), f"{mode}.{n}d"
        if mode != "tile.scatter4":
            load = f"*.tensor.{n}d.%s.{GLOBAL}.{word}.{ON_BARRIER}{{}}"
            flags = (_flag(MULTICAST), _flag(CACHE_HINT), _menu("", "cta_group::1", "cta_group::2"))
            to_cluster = _bulk(
                f"tensor.g2s.{end}", load % CLUSTER, *_TO_CLUSTER, *window, _MASK, _POLICY, *flags
            )
            to_cta = _bulk(f"tensor.g2s.cta.{end}", load % CTA, *_TO_CTA, *window, *_HINTED)
            yield from (to_cluster, to_cta)
            yield to_cta._replace(slots=(*to_cta.slots, _PATTERN), released=False)
            for mask, multicast in (("i16", MULTICAST), ("i32", MULTICAST_32)):
                slots = (
                    *_TO_CLUSTER,
                    *window,
                    Slot(Role.CTA_MASK, mask),
                    _POLICY,
                    _flag(multicast),
                    *flags[1:],
                )
                yield to_cluster._replace(
                    name=f"{to_cluster.name}.{mask}", slots=(*slots, _PATTERN), released=False
                )
            yield _bulk(
                f"tensor.prefetch.{end}", f"*.prefetch.tensor.{n}d.L2.global.{word}{{}}", *window, *_HINTED
            )
        if mode in ("tile", "tile.scatter4", "im2col"):
            word = "im2col_no_offs" if mode == "im2col" else word
            store, slots = f"tensor.{n}d.{GLOBAL}.{CTA}%s.{word}.{IN_GROUP}{{}}", (_FROM_CTA, *tile, *_HINTED)
            yield _bulk(f"tensor.s2g.{end}", "*." + store % "", *slots)
            for op in REDUCTIONS.split() if mode != "tile.scatter4" else ():
                yield _bulk(f"tensor.reduce.{op}.{end}", "cp.reduce.async.bulk." + store % f".{op}", *slots)


def _scoped(name: str, order: str, scope: str, space: Space, returns: str, *slots: Slot) -> Intrinsic:
    near = space is Space.SHARED
    implied = scope == "cta" and order != "relaxed"
    opcode = f"mbarrier.{name.removesuffix('.tl')}{'' if implied else f'.{order}.{scope}'}.{space}.b64"
    relaxed = ".relaxed" * (order == "relaxed" and name not in ("expect_tx", "complete_tx"))
    place = f"scope.{scope}.space.{'cta' if near else 'cluster'}"
    name = f"llvm.nvvm.mbarrier.{name.replace('_', '.')}{relaxed}.{place}"
    return Intrinsic(name, opcode, (_pointer(Role.BARRIER, space), *slots), returns)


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
        "mbarrier_init.release.cluster",
    ):
        yield Intrinsic(f"llvm.nvvm.fence.{opcode.replace('::', '_')}", f"fence.{opcode}")
    for order, space in (("release", "cta"), ("acquire", "cluster")):
        name = f"llvm.nvvm.fence.proxy.async_generic.{order}.sync_restrict.space.{space}.scope.cluster"
        yield Intrinsic(name, f"fence.proxy.async::generic.{order}.sync_restrict::shared::{space}.cluster")
    for order, scope in product(("release", "acquire"), SCOPES.split()):
        slots = (_MAP, Slot(Role.MAP_SIZE, "i32", "immarg")) if order == "acquire" else ()
        opcode = f"fence.proxy.tensormap::generic.{order}.{scope}"
        yield Intrinsic(f"llvm.nvvm.{opcode.replace('::', '_')}", opcode, slots)


@cache
def all_intrinsics() -> tuple[Intrinsic, ...]:
    """A name occurs twice where a later LLVM changed its parameters; the released one comes first."""
    of_builtins = (
        intrinsic_of(each, more)
        for each in BUILTINS.values()
        for more in (False, True)[: 1 + bool(each.size)]
    )
    return (*of_builtins, *_bulk_copies(), *_tensor_copies(), *_scoped_mbarriers(), *_fences())
