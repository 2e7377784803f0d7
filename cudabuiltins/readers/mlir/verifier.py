"""What MLIR 22's verifier refuses in an `nvvm` op, beyond what PTX refuses in its instruction."""

from collections.abc import Iterator

from cudabuiltins.isa.mlir_ops import MlirOp
from cudabuiltins.isa.operations import NUMBERED_SPACES, Space
from cudabuiltins.model.site import Flaw
from cudabuiltins.readers.mlir.parts import Parts
from cudabuiltins.readers.mlir.types import pointer_space

#: The types of the operands that are no pointers, where that is not `i32`.
_INTEGERS = {"policy": ("i64",), "state": ("i64", "i32"), "predicate": ("i1",)}
_INTEGERS |= dict.fromkeys(("cta_mask", "byte_mask", "im2col"), ("i16",))
_POINTERS = ("dst", "src", "barrier", "tensor_map")
_OWN_BRANCH = "drop the `predicate`, and put the op under a branch"

#: A refusal's message and its cure.
_Refusals = Iterator[tuple[str, str]]


def operand_flaws(op: MlirOp, parts: Parts) -> Iterator[tuple[Flaw, str]]:
    """Each fault in an operand's type, with that operand's name."""
    spaces = dict(each.split(":") for each in op.spaces.split())
    for name, given in parts.types.items():
        if name in spaces:
            allowed = [NUMBERED_SPACES[int(number)] for number in spaces[name].split(",")]
            if pointer_space(given) not in allowed:
                message = f"`{name}` must be a pointer to {' or '.join(allowed)} memory, but is '{given}'"
                cure = "pass the operands in order, or convert it with `llvm.addrspacecast`"
                yield Flaw("wrong-address-space", message, cure), name
        elif name not in _POINTERS and given not in (types := _INTEGERS.get(name, ("i32",))):
            rule = "invalid-src-size-type" if name == "src_size" else "wrong-argument-type"
            message = f"`{name}` is '{given}', but the op takes an `{types[0]}`"
            yield Flaw(rule, message, f"convert it to `{types[0]}`"), name


def op_flaws(op: MlirOp, parts: Parts) -> Iterator[Flaw]:
    for word, check in _CHECKS.items():
        if word in op.name:
            yield from (Flaw("invalid-op", message, cure) for message, cure in check(op.name, parts))


def _mbarrier(name: str, parts: Parts) -> _Refusals:
    is_remote = pointer_space(parts.types.get("barrier", "")) is Space.CLUSTER
    if is_remote and parts.result:
        yield "an mbarrier in shared::cluster memory cannot return any value", "drop the result"
    if "predicate" not in parts.values or not name.endswith("expect_tx"):
        return
    for is_there, what in (
        (parts.word("scope") not in ("", "cta"), "a scope other than `cta`"),
        (is_remote, "an mbarrier in shared::cluster memory"),
        (bool(parts.result), "a result"),
        (bool(parts.word("relaxed")), "`relaxed`"),
    ):
        if is_there:
            yield f"{what} is not supported together with a `predicate`", _OWN_BRANCH


def _fence(name: str, parts: Parts) -> _Refusals:
    if name == "nvvm.fence.proxy":
        yield from _two_way_fence(parts)
    if name.endswith("sync_restrict") and parts.word("order") not in ("acquire", "release"):
        yield "the `order` must be `acquire` or `release`", "write `order = #nvvm.mem_order<acquire>`"
    target = "async" if name.endswith("sync_restrict") else "tensormap"
    for attribute, only in (("fromProxy", "generic"), ("toProxy", target)):
        if parts.word(attribute) not in ("", only):
            yield f"this fence only supports `{only}` as its `{attribute}`", "drop the attribute"


def _two_way_fence(parts: Parts) -> _Refusals:
    kind = parts.word("kind")
    if kind not in ("alias", "async", "global", "shared"):
        cure = "write `async`, or for a tensor map use `nvvm.fence.proxy.release` and `.acquire`"
        yield f"`{kind}` is not a supported proxy kind" if kind else "it needs a `kind`", cure
    elif kind == "shared" and not parts.word("space"):
        yield "an `async.shared` fence requires a `space`", "add `space = #nvvm.shared_space<cta>`"
    elif kind != "shared" and parts.word("space"):
        yield "only an `async.shared` fence can have a `space`", "drop the `space`"


def _prefetch(_: str, parts: Parts) -> _Refusals:
    if not parts.word("tensormap"):
        return
    if parts.word("cacheLevel"):
        yield "cannot specify both `tensormap` and a cache level", "drop the `level`"
    if parts.word("evictPriority"):
        yield "a prefetch of a tensor map has no eviction priority", "drop the `evict_priority`"
    if parts.word("in_param_space") and pointer_space(parts.types["tensor_map"]) is not Space.GENERIC:
        yield "`in_param_space` takes a generic pointer only", "drop `in_param_space`"


def _tensor_copy(name: str, parts: Parts) -> _Refusals:
    mode = parts.word("mode")
    is_load = name.endswith("cluster.global")
    # Up to MLIR 20 a load had none of these attributes, and its offsets alone chose im2col.
    is_old = (
        is_load and not parts.attributes.keys() & {"mode", "isCTAOnly", "group"} and _writes_own_block(parts)
    )
    if "im2col" in parts.values and not (mode.startswith("im2col") or is_old):
        yield "only the im2col modes take im2col offsets", "add `mode = #nvvm.tma_load_mode<im2col>`"
    if is_load and not is_old:
        yield from _tensor_load(parts)
    if "predicate" in parts.values and mode not in ("", "tile", "im2col" if is_load else ""):
        yield f"a `predicate` is not supported in the mode `{mode}`", _OWN_BRANCH
    if "predicate" in parts.values and "policy" in parts.values and not is_load:
        yield "a store with a `predicate` takes no `l2_cache_hint`", _OWN_BRANCH


def _writes_own_block(parts: Parts) -> bool:
    return pointer_space(parts.types["dst"]) is Space.SHARED


def _tensor_load(parts: Parts) -> _Refusals:
    if not parts.word("isCTAOnly"):
        if _writes_own_block(parts) and "predicate" not in parts.values:  # Its inline asm takes either space.
            yield "a shared::cluster destination requires address space 7", "cast it, or set `isCTAOnly`"
        return
    if not _writes_own_block(parts):
        yield "a shared::cta destination requires address space 3", "cast it, or drop `isCTAOnly`"
    if parts.word("group"):
        yield "a `group` is not supported with `isCTAOnly`", "drop one of them"
    if "predicate" in parts.values:
        yield "a `predicate` is not supported with `isCTAOnly`", _OWN_BRANCH
    if "cta_mask" in parts.values:
        yield "a `multicast_mask` is not supported with `isCTAOnly`", "drop one of them"


#: Each check, with a part of the names of the ops that it is for.
_CHECKS = {".mbarrier.": _mbarrier, ".fence.": _fence, "nvvm.prefetch": _prefetch, ".tensor.": _tensor_copy}
