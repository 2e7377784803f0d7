"""Shuffles, votes and reductions within a warp.

Lanes may meet at different instructions of one kind, so the operands and results of all go through the same
registers.
"""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes, items, signedness
from cudabuiltins.emulator.decode.memory import COMBINATIONS
from cudabuiltins.emulator.operations import SINK, ZERO, Code, Flag, Format, Mode, Relation
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import type_bits


def _passed(d: Decoder, role: str, kind: str = "b32") -> int:
    register = d.unit.registers.named(role)
    d.assign(register, d.source(kind), type_bits(kind))
    return register


def _targets(d: Decoder) -> tuple[int, int]:
    first, second, *_ = *map(d.register_of, items(d.term())), SINK, SINK
    return first, second


def _collective(d: Decoder, code: int, **fields: int) -> int:
    if not d.take("sync"):
        raise Unsupported("the form without `.sync`, which ended with sm_70, is not modelled")
    return d.emit(
        code, d=d.unit.registers.named("result"), e=d.source(), twin=d.unit.twin(d.opcode), **fields
    ).d


@decodes("shfl")
def shuffle(d: Decoder) -> None:
    mode = d.choose({"up": Mode.UP, "down": Mode.DOWN, "bfly": Mode.BUTTERFLY, "idx": Mode.INDEX})
    d.kind("b32")
    (target, flag), is_valid = _targets(d), d.unit.registers.named("is valid")
    a, b, c = _passed(d, "value"), _passed(d, "amount"), _passed(d, "limits")
    d.move(
        target,
        _collective(d, Code.SHUFFLE, a=a, b=b, c=c, mode=mode, first=d.unit.listed([is_valid]), count=1),
    )
    d.move(flag, is_valid)


@decodes("vote")
def vote(d: Decoder) -> None:
    mode = d.choose({"all": Mode.ALL, "any": Mode.ANY, "uni": Mode.UNIFORM, "ballot": Mode.BALLOT})
    width, target = type_bits(d.kind("pred b32")), d.target()
    d.move(target, _collective(d, Code.VOTE, a=_passed(d, "value", "pred"), mode=mode, width=width))


@decodes("redux")
def reduce(d: Decoder) -> None:
    mode, kind, target = d.choose(COMBINATIONS), d.kind("s32 u32 b32 f32"), d.target()
    flags, value = signedness(kind) | d.flags({"NaN": Flag.KEEP_NAN}), _passed(d, "value", kind)
    if d.take("abs"):
        d.emit(Code.AND, d=value, a=value, b=d.constant(2**31 - 1))
    source = Format.F32 if kind == "f32" else Format.INTEGER
    d.move(target, _collective(d, Code.REDUCE, a=value, mode=mode, width=32, flags=flags, source=source))


@decodes("match")
def match(d: Decoder) -> None:
    mode, kind = d.choose({"any": Mode.ANY, "all": Mode.ALL}), d.kind("b32 b64")
    target, flag = _targets(d)
    lanes = _collective(d, Code.MATCH, a=_passed(d, "value", kind), mode=mode, bits=type_bits(kind), width=32)
    d.move(target, lanes)
    d.assign(flag, d.compute(Code.COMPARE, lanes, ZERO, mode=Relation.GREATER), 1)


@decodes("elect")
def elect(d: Decoder) -> None:
    target, flag = _targets(d)
    leader = _collective(d, Code.ELECT)
    d.move(target, leader)
    d.assign(
        flag, d.compute(Code.COMPARE, leader, d.unit.registers.preset("%laneid"), mode=Relation.EQUAL), 1
    )


@decodes("activemask")
def active_mask(d: Decoder) -> None:
    d.kind("b32")
    d.emit(Code.ACTIVE_MASK, d=d.target())
