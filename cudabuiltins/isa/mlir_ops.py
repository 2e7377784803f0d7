"""MLIR's `nvgpu` and `nvvm` ops for the operations: how each is written, and what it becomes.

In a syntax, `$name` is a value, `*name` a list of them, `#name` a word or a number, and parentheses hold
what may be left out. A name is that of the operand's role, where it has one. A word that is its own
attribute, such as `read`, starts with `!`.
"""

from typing import NamedTuple

from cudabuiltins.isa.forms import CLUSTER, CTA, GLOBAL, IN_GROUP, ON_BARRIER


class MlirOp(NamedTuple):
    name: str
    #: The instruction, before its operands and attributes add qualifiers. Empty if it is no operation.
    opcode: str
    syntax: str = ""
    #: Its operands in the order of the generic form, if that is not the order of the syntax.
    generic: str = ""
    attributes: str = ""
    #: The operands whose types follow the colon, in a module that we print.
    typed: str = ""
    summary: str = ""
    #: The address spaces that each pointer may have, such as `dst:3,7`.
    spaces: str = ""

    @property
    def loops(self) -> bool:
        """Whether it repeats its instruction until that says that the phase is complete."""
        return self.name.endswith("try_wait.parity")

    @property
    def readable(self) -> str:
        """The syntax, with what may be left out in braces."""
        text = self.syntax.replace("$", "%").replace("*", "%").replace("#", "").replace("!", "")
        return (
            text.replace("( ", "{")
            .replace(" )", "}")
            .replace(" ,", ",")
            .replace(" [ ", "[")
            .replace(" ]", "]")
        )


_LOAD, _STORE = f"{CLUSTER}.{GLOBAL}.{ON_BARRIER}", f"{GLOBAL}.{CTA}.{IN_GROUP}"
_IF, _BARRIER = "( , predicate = $predicate )", "$barrier ( [ $slot ] )"
_MASK, _HINT = "( multicast_mask = $cta_mask )", "( l2_cache_hint = $policy )"
_BOX, _WINDOW = "box [ *coordinate ]", "( im2col [ *im2col ] )"

_NVGPU = (
    MlirOp(
        "device_async_copy",
        "cp.async",
        "$src [ *src_index ] , $dst [ *dst_index ] , #dstElements ( , $src_elements ) ( !bypassL1 )",
        "dst *dst_index src *src_index ?src_elements",
        "dstElements bypassL1",
        summary="The elements become bytes, which must be 4, 8 or 16. `bypassL1` becomes `.cg`, and needs "
        "16. `srcElements` becomes `src_size`, in bytes, and the rest is filled with zeros.",
    ),
    MlirOp(
        "device_async_create_group",
        "cp.async.commit_group",
        "*token",
        summary="The tokens order nothing: the group holds every uncommitted copy.",
    ),
    MlirOp(
        "device_async_wait",
        "cp.async.wait_group",
        "$token ( numGroups = #numGroups )",
        attributes="numGroups",
        summary="`numGroups`, 0 by default, is how many groups may stay in flight, whichever token is named.",
    ),
    MlirOp("mbarrier.create", "", summary="Declares barriers in shared memory."),
    MlirOp("mbarrier.get", "", summary="Gives the address of one barrier of a group."),
    MlirOp(
        "mbarrier.init", "mbarrier.init", f"{_BARRIER} , $expected {_IF}", "barrier expected ?slot ?predicate"
    ),
    MlirOp("mbarrier.arrive", "mbarrier.arrive", _BARRIER),
    MlirOp("mbarrier.arrive.nocomplete", "mbarrier.arrive.noComplete", f"{_BARRIER} , $count"),
    MlirOp(
        "mbarrier.arrive.expect_tx",
        "mbarrier.arrive.expect_tx",
        f"{_BARRIER} , $tx_count {_IF}",
        "barrier tx_count ?slot ?predicate",
    ),
    MlirOp("mbarrier.test.wait", "mbarrier.test_wait", f"{_BARRIER} , $state", "barrier state ?slot"),
    MlirOp(
        "mbarrier.try_wait.parity",
        "mbarrier.try_wait.parity",
        f"{_BARRIER} , $parity , $time_hint",
        "barrier parity time_hint ?slot",
        summary="It loops until the phase is complete.",
    ),
    MlirOp(
        "tma.async.load",
        f"cp.async.bulk.tensor.{_LOAD}",
        f"$tensor_map [ *coordinate ] , {_BARRIER} to $dst {_MASK} {_IF}",
        "dst barrier tensor_map *coordinate slot ?cta_mask ?predicate",
    ),
    MlirOp(
        "tma.async.store",
        f"cp.async.bulk.tensor.{_STORE}",
        f"$src to $tensor_map [ *coordinate ] {_IF}",
    ),
    MlirOp("tma.fence.descriptor", "fence.proxy.tensormap::generic.acquire.sys", "$tensor_map"),
    MlirOp("tma.create.descriptor", "", "$tensor box [ *box ]", summary="Makes a tensor map on the host."),
    MlirOp("tma.prefetch.descriptor", "prefetch.tensormap", f"$tensor_map {_IF}"),
)


def _on_barrier(name: str, opcode: str, rest: str = "", typed: str = "") -> MlirOp:
    attributes, spaces = _BARRIER_OPS.get(name.rpartition(".")[2], ("", "0,3"))
    if name.startswith("cp"):
        attributes, spaces = "noinc", "0,3"
    elif name.endswith("_tx") and "arrive" not in name:
        attributes, spaces = "scope", "3,7"
    return MlirOp(
        name,
        opcode,
        f"$barrier {rest}",
        attributes=attributes,
        typed=f"barrier {typed}",
        spaces=f"barrier:{spaces}",
    )


def _proxy_fence(order: str, operands: str = "") -> MlirOp:
    syntax = f"#scope {operands} ( from_proxy = #fromProxy ) ( to_proxy = #toProxy )"
    opcode = f"fence.proxy.tensormap::generic.{order}"
    return MlirOp(f"fence.proxy.{order}", opcode, syntax, attributes="scope fromProxy toProxy")


#: By the last word of its name, the attributes of an mbarrier op that has any, and its barrier's spaces.
_BARRIER_OPS = {
    **dict.fromkeys(("arrive", "arrive_drop", "expect_tx"), ("scope relaxed", "0,3,7")),
    **dict.fromkeys(("wait", "try_wait"), ("scope relaxed", "0,3")),
}

_NVVM = (
    MlirOp(
        "cp.async.shared.global",
        "cp.async",
        "$dst , $src , #size , cache = #modifier ( , $src_size )",
        attributes="size modifier",
        typed="dst src src_size",
        spaces="dst:3 src:1",
    ),
    MlirOp("cp.async.commit.group", "cp.async.commit_group"),
    MlirOp("cp.async.wait.group", "cp.async.wait_group", "#n", attributes="n"),
    _on_barrier("cp.async.mbarrier.arrive", "cp.async.mbarrier.arrive"),
    _on_barrier("mbarrier.init", "mbarrier.init", f", $expected {_IF}", "expected predicate"),
    _on_barrier("mbarrier.inval", "mbarrier.inval"),
    *(
        op
        for name in ("arrive", "arrive_drop")
        for op in (
            _on_barrier(f"mbarrier.{name}", f"mbarrier.{name}", "( , $count )"),
            _on_barrier(f"mbarrier.{name}.nocomplete", f"mbarrier.{name}.noComplete", ", $count", "count"),
            _on_barrier(
                f"mbarrier.{name}.expect_tx",
                f"mbarrier.{name}.expect_tx",
                f", $tx_count {_IF * (name == 'arrive')}",
                "tx_count predicate",
            ),
        )
    ),
    _on_barrier("mbarrier.expect_tx", "mbarrier.expect_tx", ", $tx_count", "tx_count"),
    _on_barrier("mbarrier.complete_tx", "mbarrier.complete_tx", ", $tx_count", "tx_count"),
    _on_barrier("mbarrier.test.wait", "mbarrier.test_wait", ", $state", "state"),
    _on_barrier("mbarrier.try_wait", "mbarrier.try_wait", ", $state ( , $time_hint )", "state time_hint"),
    _on_barrier(
        "mbarrier.try_wait.parity", "mbarrier.try_wait.parity", ", $parity , $time_hint", "parity time_hint"
    ),
    MlirOp("fence.mbarrier.init", "fence.mbarrier_init.release.cluster"),
    MlirOp("fence.proxy", "fence.proxy.async", attributes="kind space"),
    _proxy_fence("release"),
    _proxy_fence("acquire", "$tensor_map , $map_size"),
    MlirOp("fence.proxy.sync_restrict", "fence.proxy.async::generic", attributes="order fromProxy toProxy"),
    MlirOp("fence.sync_restrict", "fence", attributes="order"),
    *(
        MlirOp(f"cluster.{name}", f"barrier.cluster.{name}", attributes="aligned")
        for name in ("arrive", "arrive.relaxed", "wait")
    ),
    MlirOp(
        "prefetch",
        "prefetch.tensormap",
        "( level = #cacheLevel ( !uniform ) , ) ( !tensormap ( !in_param_space ) , ) "
        f"( evict_priority = #evictPriority , ) $tensor_map {_IF}",
        attributes="tensormap in_param_space cacheLevel uniform evictPriority",
        typed="tensor_map predicate",
        summary="Only a prefetch of a `tensormap` is checked.",
        spaces="tensor_map:0,4",
    ),
    MlirOp("cp.async.bulk.commit.group", "cp.async.bulk.commit_group"),
    MlirOp(
        "cp.async.bulk.wait_group", "cp.async.bulk.wait_group", "#group ( !read )", attributes="group read"
    ),
    MlirOp(
        "cp.async.bulk.shared.cluster.global",
        f"cp.async.bulk.{_LOAD}",
        f"$dst , $src , $barrier , $size {_MASK} {_HINT}",
        typed="dst src",
        spaces="dst:3,7 src:1 barrier:3",
    ),
    MlirOp(
        "cp.async.bulk.shared.cluster.shared.cta",
        f"cp.async.bulk.{CLUSTER}.{CTA}.{ON_BARRIER}",
        "$dst , $src , $barrier , $size",
        typed="dst src",
        spaces="dst:7,3 src:3 barrier:3",
    ),
    MlirOp(
        "cp.async.bulk.global.shared.cta",
        f"cp.async.bulk.{_STORE}",
        f"$dst , $src , $size {_HINT} ( byte_mask = $byte_mask )",
        typed="dst src",
        spaces="dst:1 src:3",
    ),
    MlirOp(
        "cp.async.bulk.prefetch",
        "cp.async.bulk.prefetch.L2.global",
        f"$src , $size {_HINT}",
        typed="src",
        spaces="src:1",
    ),
    MlirOp(
        "cp.async.bulk.tensor.shared.cluster.global",
        f"cp.async.bulk.tensor.{_LOAD}",
        f"$dst , $tensor_map , $barrier , {_BOX} {_WINDOW} {_MASK} {_HINT} ( ( , ) predicate = $predicate )",
        "dst tensor_map *coordinate barrier *im2col ?cta_mask ?policy ?predicate",
        "mode isCTAOnly group",
        "dst tensor_map",
        spaces="dst:3,7 tensor_map:0 barrier:3",
    ),
    MlirOp(
        "cp.async.bulk.tensor.global.shared.cta",
        f"cp.async.bulk.tensor.{_STORE}",
        f"$tensor_map , $src , {_BOX} {_HINT} {_IF}",
        attributes="mode",
        typed="tensor_map src",
        spaces="tensor_map:0 src:3",
    ),
    MlirOp(
        "cp.async.bulk.tensor.reduce",
        f"cp.reduce.async.bulk.tensor.{_STORE}",
        f"$tensor_map , $src , {_BOX} {_HINT}",
        attributes="mode redKind",
        typed="tensor_map src",
        spaces="tensor_map:0 src:3",
    ),
    MlirOp(
        "cp.async.bulk.tensor.prefetch",
        "cp.async.bulk.prefetch.tensor.L2.global",
        f"$tensor_map , {_BOX} {_WINDOW} {_HINT}",
        attributes="mode",
        typed="tensor_map",
        spaces="tensor_map:0",
    ),
)

MLIR_OPS = {
    f"{dialect}.{op.name}": op._replace(name=f"{dialect}.{op.name}")
    for dialect, ops in (("nvgpu", _NVGPU), ("nvvm", _NVVM))
    for op in ops
}
#: The qualifier that each optional operand brings.
OPERAND_QUALIFIERS = {"policy": "L2::cache_hint", "cta_mask": "multicast::cluster", "byte_mask": "cp_mask"}

#: The opcodes of the ops for tensor cores that are not named like them. Some only compute a number.
_TENSOR_CORE_OPCODES = {
    "nvgpu.warpgroup.mma": "wgmma.mma_async",
    "nvvm.setmaxregister": "setmaxnreg",
    "nvvm.tcgen05.mma_smem_desc": "",
}


def tensor_core_opcode(name: str) -> str:
    """How the opcode of an op for tensor cores starts. For any other op, it is no such opcode."""
    return _TENSOR_CORE_OPCODES.get(name, name.removeprefix("nvvm."))
