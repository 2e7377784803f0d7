"""The asynchronous copies, their groups and their waits."""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes
from cudabuiltins.emulator.decode.memory import COMBINATIONS, address_of, combination, plain_address
from cudabuiltins.emulator.operations import ZERO, Code, Flag, Phase, Space
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.isa.forms import CACHE_HINT, CLUSTER, CTA, IN_GROUP, ON_BARRIER
from cudabuiltins.isa.operations import Kind
from cudabuiltins.ptx.opcodes import match_opcode


@decodes("cp")
def asynchronous(d: Decoder) -> None:
    form, qualifiers, _, flaws = match_opcode(d.placed.instruction.opcode)
    if form is None or flaws:
        raise Unsupported(f"ptxas would refuse it: {flaws[0].message}")
    if "tensor" in form.name or form.spaces == (CLUSTER, CTA):
        raise Unsupported(f"{'tensor maps' if 'tensor' in form.name else 'clusters'} are not modelled")
    d.words = list(qualifiers)
    if d.take(CACHE_HINT):
        d.term(-1)
    d.ignore("L2")
    match form.kind:
        case Kind.COPY:
            _copy(d)
        case Kind.COPY_ARRIVE:
            _arrive_after_copies(d)
        case Kind.BULK_COPY:
            _bulk_load(d)
        case Kind.BULK_STORE:
            _bulk_store(d)
        case Kind.PREFETCH:
            d.operands.clear()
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


def _bulk_load(d: Decoder) -> None:
    d.take(ON_BARRIER)
    d.take("weak")
    to = address_of(d, d.term(), Space.SHARED)
    source = plain_address(d, d.term())
    size = d.source()
    d.emit(
        Code.BULK_LOAD,
        b=source,
        c=size,
        e=plain_address(d, d.term()),
        flags=Flag.BULK,
        phase=Phase.WRITING,
        **to,
    )


def _bulk_store(d: Decoder) -> None:
    d.take(IN_GROUP)
    d.take("weak")
    fields: dict[str, int] = {"flags": Flag.BULK}
    if any(word in COMBINATIONS for word in d.words):
        fields = combination(d, d.kind())
        fields["flags"] |= Flag.BULK | Flag.STRONG
    to, source = plain_address(d, d.term()), address_of(d, d.term(), Space.SHARED)
    d.emit(Code.BULK_STORE, b=to, c=d.source(), phase=Phase.READING, **source, **fields)
