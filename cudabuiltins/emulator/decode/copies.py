"""The asynchronous copies, their groups and their waits."""

from cudabuiltins.emulator.decode.bulk import bulk_load, bulk_store
from cudabuiltins.emulator.decode.decoder import Decoder, decodes
from cudabuiltins.emulator.decode.memory import address_of, plain_address
from cudabuiltins.emulator.operations import ZERO, Code, Flag, Phase, Space
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.isa.forms import CACHE_HINT
from cudabuiltins.isa.operations import Kind
from cudabuiltins.ptx.opcodes import match_opcode


@decodes("cp")
def asynchronous(d: Decoder) -> None:
    form, qualifiers, _, flaws = match_opcode(d.placed.instruction.opcode)
    if form is None or flaws:
        raise Unsupported(f"ptxas would refuse it: {flaws[0].message}")
    d.words = list(qualifiers)
    byte_mask = d.value_of(d.term(-1)) if d.take("cp_mask") else None
    if d.take(CACHE_HINT):
        d.term(-1)
    d.ignore("L2")
    match form.kind:
        case Kind.COPY:
            _copy(d)
        case Kind.COPY_ARRIVE:
            _arrive_after_copies(d)
        case Kind.BULK_COPY:
            bulk_load(d, form)
        case Kind.BULK_STORE:
            bulk_store(d, form, byte_mask)
        case Kind.PREFETCH:
            d.words, d.operands = [], []
        case _:
            _group(d, form.kind)


def _copy(d: Decoder) -> None:
    sizes = d.choose({"ca": (4, 8, 16), "cg": (16,)})
    to = address_of(d, d.term(), Space.SHARED)
    source = plain_address(d, d.term())
    size = d.literal()
    if size not in sizes:
        raise Unsupported("ptxas would refuse its size")
    read = d.constant(size)
    if d.operands:
        variable = d.variable_of(d.operands[0])
        is_ignoring = variable is not None and variable.type == "pred"
        read = d.compute(Code.SELECT, ZERO, read, d.source("pred")) if is_ignoring else d.source()
    d.emit(Code.COPY, b=source, c=read, size=size, phase=Phase.WRITING, **to)


def _group(d: Decoder, kind: Kind) -> None:
    flags = d.flags({"read": Flag.SOURCES_ONLY})
    if kind in (Kind.BULK_COMMIT, Kind.BULK_WAIT):
        flags |= Flag.BULK
    if kind in (Kind.COMMIT, Kind.BULK_COMMIT, Kind.WAIT_ALL):
        d.emit(Code.COMMIT, flags=flags)
    if kind not in (Kind.COMMIT, Kind.BULK_COMMIT):
        d.emit(Code.WAIT, flags=flags, size=0 if kind is Kind.WAIT_ALL else d.literal(), phase=Phase.WRITING)


def _arrive_after_copies(d: Decoder) -> None:
    """Without `.noinc` it first adds one to the pending count, so the count is left as it was."""
    d.take("b64")
    count = d.constant(bool(d.take("noinc")))
    d.emit(
        Code.MBARRIER_ARRIVE_AFTER_COPIES, b=count, phase=Phase.WRITING, **address_of(d, d.term(), d.space())
    )
