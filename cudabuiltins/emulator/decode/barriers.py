"""Block, named, warp and cluster barriers, and mbarriers."""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes
from cudabuiltins.emulator.decode.memory import ORDERS, SCOPES, address_of
from cudabuiltins.emulator.operations import SINK, ZERO, Code, Flag, Mode, Phase
from cudabuiltins.emulator.stops import Unsupported

_REDUCTIONS = {"popc": Mode.COUNT, "and": Mode.ALL, "or": Mode.ANY}


@decodes("bar barrier")
def barrier(d: Decoder) -> None:
    if d.take("cluster"):
        code = d.choose({"arrive": Code.CLUSTER_ARRIVE, "wait": Code.CLUSTER_WAIT})
        d.take("aligned")
        d.emit(code, flags=d.choose(ORDERS, Flag.RELEASE if code == Code.CLUSTER_ARRIVE else Flag.ACQUIRE))
        return
    if d.take("warp") and d.take("sync"):
        d.emit(Code.WARP_BARRIER, e=d.source(), twin=d.unit.twin(d.opcode))
        return
    d.take("cta")
    d.take("aligned")
    target, vote, result = SINK, ZERO, SINK
    if d.take("red"):
        mode, target = d.choose(_REDUCTIONS), d.target()
        d.kind("u32 pred")
        # Warps may meet at different instructions, so all use the same registers.
        vote, result = d.unit.registers.named("vote"), d.unit.registers.named("tally")
        d.move(vote, d.value_of(d.term(-1), "pred"))
    else:
        mode = d.choose({"sync": Mode.SYNC, "arrive": Mode.ARRIVE})
    flags = 0 if all(isinstance(each, int) for each in d.operands) else Flag.VARIABLE
    number = d.source()
    count = d.source() if d.operands else ZERO
    d.emit(
        Code.BLOCK_BARRIER,
        d=result,
        a=vote,
        b=number,
        c=count,
        mode=mode,
        flags=flags,
        twin=d.unit.twin(mode),
    )
    d.move(target, result)


@decodes("mbarrier")
def mbarrier(d: Decoder) -> None:
    name = d.take("init inval arrive arrive_drop expect_tx complete_tx test_wait try_wait pending_count")
    scope = d.choose(SCOPES, 0)
    d.kind("b64")
    if name == "pending_count":
        d.emit(Code.PENDING_COUNT, d=d.target(), a=d.source())
    elif name in ("arrive", "arrive_drop"):
        _arrive(d, scope | (Flag.DROP if name == "arrive_drop" else 0))
    elif name in ("test_wait", "try_wait"):
        _wait(d, scope)
    elif name == "inval":
        d.emit(Code.MBARRIER_INVALIDATE, phase=Phase.WRITING, **_place(d))
    elif name == "init":
        d.emit(Code.MBARRIER_INIT, **_place(d), b=d.source(), phase=Phase.WRITING)
    elif name:
        d.take("relaxed")
        flags = Flag.EXPECT_BYTES if name == "expect_tx" else 0
        d.emit(Code.MBARRIER_BYTES, **_place(d), b=d.source(), flags=flags)
    else:
        raise Unsupported("this mbarrier instruction is not modelled")


def _place(d: Decoder) -> dict[str, int]:
    return address_of(d, d.term(), d.space())


def _arrive(d: Decoder, flags: int) -> None:
    flags |= d.choose(ORDERS, Flag.RELEASE)
    flags |= d.flags({"expect_tx": Flag.EXPECT_BYTES, "noComplete": Flag.NO_COMPLETE})
    target, place = d.target(), _place(d)
    count = d.source() if d.operands else d.constant(1)
    d.emit(Code.MBARRIER_ARRIVE, d=target, b=count, flags=flags, phase=Phase.READING, **place)


def _wait(d: Decoder, scope: int) -> None:
    flags = scope | d.choose(ORDERS, Flag.ACQUIRE) | d.flags({"parity": Flag.PARITY})
    d.emit(Code.MBARRIER_WAIT, d=d.target(), **_place(d), b=d.source(), flags=flags, phase=Phase.WRITING)
    if d.operands:  # How long it may sleep.
        d.term()
