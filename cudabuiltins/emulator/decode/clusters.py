"""The addresses of other blocks, and the cancelling of clusters."""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes, items
from cudabuiltins.emulator.decode.memory import address_of, plain_address
from cudabuiltins.emulator.operations import (
    RANK_SHIFT,
    Code,
    Flag,
    Space,
)
from cudabuiltins.isa.forms import ON_BARRIER
from cudabuiltins.ptx.syntax import type_bits

_RANK_BITS = 0xFF << RANK_SHIFT


@decodes("mapa")
def map_address(d: Decoder) -> None:
    d.take("shared::cluster")
    kind, target = d.kind("u32 u64"), d.target()
    own = d.compute(Code.AND, d.source(kind), d.constant(~_RANK_BITS))
    rank = d.compute(
        Code.SHIFT_LEFT, d.compute(Code.AND, d.source(), d.constant(0xFF)), d.constant(RANK_SHIFT)
    )
    d.assign(target, d.compute(Code.OR, own, rank), type_bits(kind))


@decodes("getctarank")
def rank_of_address(d: Decoder) -> None:
    d.take("shared::cluster")
    kind, target = d.kind("u32 u64"), d.target()
    d.assign(target, d.shifted_right(d.source(kind), RANK_SHIFT, "u32"), 32)


@decodes("clusterlaunchcontrol")
def control_launch(d: Decoder) -> None:
    """An answer has a word for each axis of the cancelled cluster's first block, then a flag."""
    if d.take("try_cancel"):
        _try_to_cancel(d)
        return
    axes = {f"get_first_ctaid::{axis}": [at] for at, axis in enumerate("xyz")}
    words = d.choose({"is_canceled": [3], "get_first_ctaid": [0, 1, 2, 3], **axes})
    d.ignore("query_cancel", "pred", "v4", "b32", "b128")
    targets, halves = items(d.term()), d.halves_of(d.term())
    for target, word in zip(targets, words, strict=False):
        d.move(d.register_of(target), d.shifted_right(halves[word >> 1], 32 * (word & 1)), 32)


def _try_to_cancel(d: Decoder) -> None:
    flags = d.flags({"multicast::cluster::all": Flag.MULTICAST})
    d.ignore("async", "shared::cta", ON_BARRIER, "b128")
    answer = d.emit(Code.CANCEL, d=d.unit.registers.named("answer", 2)).d
    count = d.compute(Code.SHIFT_LEFT, d.constant(1), d.unit.registers.preset("%cluster_nctarank"))
    listed = d.listing([d.compute(Code.SUBTRACT, count, d.constant(1)), answer, answer + 1])
    place = address_of(d, d.term(), Space.SHARED)
    d.emit(Code.SIGNALLED_STORE, e=plain_address(d, d.term()), size=16, flags=flags, **listed, **place)
