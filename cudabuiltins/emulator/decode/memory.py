"""Loads, stores, atomics, fences and the conversions between state spaces."""

from cudabuiltins.emulator.decode.decoder import SPACES, Decoder, decodes, items, signedness
from cudabuiltins.emulator.decode.floating import FORMATS
from cudabuiltins.emulator.operations import (
    PARAMETERS_START,
    RANK_SHIFT,
    REGION_SHIFT,
    SINK,
    ZERO,
    Code,
    Combine,
    Flag,
    Op,
    Phase,
    Relation,
    Space,
    window,
)
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.isa.forms import ON_BARRIER
from cudabuiltins.ptx.syntax import Address, Name, Term, type_bits

COMBINATIONS = {
    "add": Combine.ADD,
    "min": Combine.MINIMUM,
    "max": Combine.MAXIMUM,
    "and": Combine.AND,
    "or": Combine.OR,
    "xor": Combine.XOR,
    "inc": Combine.INCREMENT,
    "dec": Combine.DECREMENT,
    "exch": Combine.EXCHANGE,
    "cas": Combine.COMPARE_AND_SWAP,
}
_BOTH_WAYS = Flag.ACQUIRE | Flag.RELEASE
ORDERS = {"relaxed": 0, "acquire": Flag.ACQUIRE, "release": Flag.RELEASE, "acq_rel": _BOTH_WAYS}
_EVERYWHERE = Flag.CLUSTER_WIDE | Flag.DEVICE_WIDE
SCOPES = {"cta": 0, "cluster": Flag.CLUSTER_WIDE, "gpu": _EVERYWHERE, "sys": _EVERYWHERE}
_REFUSED_ORDERS = {"ld": Flag.RELEASE, "st": Flag.ACQUIRE, "red": Flag.ACQUIRE}
_CACHE_HINTS = (
    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate",
    "L2::evict_normal L2::evict_first L2::evict_last",
    "L2::64B L2::128B L2::256B",
)
_LENGTHS = {"v2": 2, "v4": 4, "v8": 8}


def address_of(d: Decoder, term: Term, space: int) -> dict[str, int]:
    """The fields of an operation that say where it goes."""
    if not isinstance(term, Address) or term.rest:
        raise Unsupported(
            "textures and surfaces are not modelled" if isinstance(term, Address) else "it lacks an address"
        )
    if not isinstance(term.base, Name):
        return {"a": d.constant(term.base), "space": space}
    variable = d.variable_of(term.base)
    register, offset = d.base_of(term.base)
    if variable and variable.space == "reg":
        return {"a": register, "offset": offset, "bits": min(variable.bits, 64), "space": space}
    if variable and space == Space.GENERIC:
        space = SPACES[variable.space]
    return {"a": register, "offset": offset, "space": space}


def plain_address(d: Decoder, term: Term) -> int:
    """A register that holds the whole of an address."""
    fields = address_of(d, term, Space.GENERIC)
    value, offset, bits = fields["a"], fields.get("offset", 0), fields.get("bits", 64)
    if offset:
        value = d.compute(Code.ADD, value, d.constant(offset))
    return value if bits == 64 else d.compute(Code.EXTEND, value, bits=bits)


def access(d: Decoder, code: int, registers: list[int], width: int, **fields: int) -> Op:
    """Emit a load or a store of adjacent elements."""
    size = len(registers) * width // 8
    op = d.emit(code, first=d.unit.listed(registers), count=len(registers), width=width, size=size, **fields)
    if op.space in (Space.SHARED, Space.CLUSTER, Space.GENERIC):
        op.phase = Phase.READING if code == Code.LOAD else Phase.WRITING
    return op


def _order(d: Decoder, default: int = 0) -> int:
    """Use up the ordering, the scope and the cache hints."""
    is_strong = default or any(word in ORDERS or word == "volatile" for word in d.words)
    flags = d.choose(ORDERS, 0) | d.choose(SCOPES, _EVERYWHERE) | Flag.STRONG
    d.take("weak volatile")
    d.take("ca cg cs lu cv wb wt")
    d.take("nc")
    if d.take("L2::cache_hint"):
        d.term(-1)
    for choices in _CACHE_HINTS:
        d.take(choices)
    if flags & _REFUSED_ORDERS.get(d.name, 0):
        raise Unsupported("ptxas would refuse its order")
    return flags if is_strong else 0


@decodes("ld ldu st")
def load_or_store(d: Decoder) -> None:
    if d.take("async"):
        _store_and_signal(d)
        return
    is_store, flags = d.name == "st", _order(d)
    length, kind = d.choose(_LENGTHS, 1), d.kind()
    fields = address_of(d, d.term(0 if is_store or len(d.operands) < 2 else 1), d.space())
    terms, width = items(d.term()), type_bits(kind)
    if len(terms) != length or not 8 <= width * length <= 256 or width > 128:
        raise Unsupported("its elements do not fit its type")
    if width == 128:
        registers, width = [half for each in terms for half in d.halves_of(each)], 64
    else:
        registers = [d.value_of(each, kind) if is_store else d.register_of(each) for each in terms]
    if flags and not is_store:
        fields["e"] = d.unit.registers.fresh()
    access(
        d, Code.STORE if is_store else Code.LOAD, registers, width, flags=flags | signedness(kind), **fields
    )


def combination(d: Decoder, kind: str) -> dict[str, int]:
    """The fields that say how an atomic or a reduction combines each element of this type."""
    element = kind.removesuffix("x2")
    d.take("noftz")
    flags = Flag.FLUSH_INPUTS if element == "f32" else signedness(element)
    if not 16 <= type_bits(element) <= 64:
        raise Unsupported("its type is not modelled")
    return {
        "mode": d.choose(COMBINATIONS),
        "source": FORMATS.get(element, 0),
        "width": type_bits(element),
        "flags": flags,
    }


@decodes("atom red")
def atomic(d: Decoder) -> None:
    """A vector or a pair is atomic an element at a time."""
    if d.take("async"):
        _store_and_signal(d)
        return
    flags, length, kind = _order(d, Flag.STRONG), d.choose(_LENGTHS, 1), d.kind()
    fields = combination(d, kind)
    fields["flags"] |= flags
    targets = [d.register_of(each) for each in items(d.term())] if d.name == "atom" else [SINK] * length
    fields |= address_of(d, d.term(), d.space())
    operands = [d.value_of(each, kind) for each in items(d.term())]
    if not len(targets) == len(operands) == length:
        raise Unsupported("its elements do not fit its type")
    fields["c"] = d.source(kind) if fields["mode"] == Combine.COMPARE_AND_SWAP else ZERO
    width, start, results = fields["width"], fields.pop("offset", 0), []
    for at, operand in enumerate(operands):
        parts = []
        for shift in range(0, type_bits(kind), width):
            place = {"offset": start + (at * type_bits(kind) + shift) // 8, "e": d.unit.registers.fresh()}
            b = d.shifted_right(operand, shift)
            parts.append(d.temporary())
            place |= {"d": parts[-1], "first": d.unit.listed(parts[-1:]), "count": 1}
            d.emit(Code.ATOMIC, b=b, size=width // 8, **fields, **place)
        results.append(d.packed(parts, width))
    for target, result in zip(targets, results, strict=True):
        d.move(target, result)


def _store_and_signal(d: Decoder) -> None:
    if not d.take(ON_BARRIER):
        raise Unsupported("only the form that signals an mbarrier is modelled")
    d.ignore("weak", "relaxed", "cluster", "shared::cluster")
    length, kind = d.choose(_LENGTHS, 1), d.kind("b32 b64 u32 u64 s32 s64 f32 f64")
    fields = combination(d, kind) if d.name == "red" else {"width": type_bits(kind), "flags": 0}
    fields["flags"] |= Flag.STRONG if d.name == "red" else 0
    fields |= address_of(d, d.term(), Space.CLUSTER)
    values = [d.value_of(each, kind) for each in items(d.term())]
    size = length * type_bits(kind) // 8
    if len(values) != length or size > 16:
        raise Unsupported("its elements do not fit its type")
    d.emit(
        Code.SIGNALLED_STORE, e=plain_address(d, d.term()), size=size, **d.listing([ZERO, *values]), **fields
    )


@decodes("cvta")
def convert_address(d: Decoder) -> None:
    is_inward, space = d.take("to"), d.choose(SPACES)
    if d.kind() != "u64":
        raise Unsupported("32-bit generic addresses are not modelled")
    target, value = d.target(), d.source()
    if space == Space.GLOBAL or (space == Space.PARAM and is_inward):
        d.assign(target, value)
        return
    if space == Space.PARAM:  # A call's parameters are in local memory.
        of_call = d.compute(Code.TO_GENERIC, value, space=Space.LOCAL)
        of_kernel = d.compute(Code.OR, value, d.constant(window(Space.PARAM)))
        marked = d.compute(Code.AND, value, d.constant(PARAMETERS_START))
        is_of_kernel = d.compute(Code.COMPARE, marked, ZERO, mode=Relation.GREATER)
        d.assign(target, d.compute(Code.SELECT, of_kernel, of_call, is_of_kernel))
        return
    own = Space.SHARED if space == Space.CLUSTER else space
    d.assign(target, d.compute(Code.FROM_GENERIC if is_inward else Code.TO_GENERIC, value, space=own))


@decodes("isspacep")
def is_in_space(d: Decoder) -> None:
    space, target = d.choose(SPACES), d.target()
    value = d.source()
    region = d.shifted_right(value, REGION_SHIFT)
    if space != Space.GLOBAL:
        own = Space.SHARED if space == Space.CLUSTER else space
        holds = d.compute(Code.COMPARE, region, d.constant(own), mode=Relation.EQUAL)
        if space == Space.SHARED:
            rank, own_rank = d.shifted_right(value, RANK_SHIFT), d.unit.registers.preset("%cluster_ctarank")
            holds = d.compute(
                Code.AND, holds, d.compute(Code.COMPARE, rank, own_rank, kind="u8", mode=Relation.EQUAL)
            )
        d.assign(target, holds, 1)
        return
    # The parameters lie within the window of global memory.
    windows = sum(1 << each for each in (Space.SHARED, Space.LOCAL, Space.CONST))
    d.assign(target, d.negation(d.compute(Code.SHIFT_RIGHT, d.constant(windows), region)), 1)


@decodes("prefetch prefetchu applypriority discard")
def hint(d: Decoder) -> None:
    d.space()
    d.ignore("L1", "L2", "tensormap")
    d.operands.clear()


@decodes("membar fence")
def fence(d: Decoder) -> None:
    if d.take("proxy"):
        _proxy_fence(d)
        return
    if d.take("mbarrier_init"):  # It releases nothing else, and initialisations are taken as released.
        d.take("release")
        d.take("cluster")
        return
    d.take("sc")
    d.ignore("sync_restrict")
    scope = d.choose(SCOPES | {"gl": _EVERYWHERE})
    d.emit(Code.FENCE, flags=d.choose(ORDERS, _BOTH_WAYS) | scope)


def _proxy_fence(d: Decoder) -> None:
    if d.take("async::generic"):
        d.ignore("sync_restrict", "acquire", "release", *SCOPES)
        d.emit(Code.PROXY_FENCE, space=Space.SHARED)
    elif d.take("async"):
        d.emit(Code.PROXY_FENCE, space=d.choose(SPACES | {"shared::cluster": Space.SHARED}, Space.GENERIC))
    elif d.take("tensormap::generic"):
        d.choose(SCOPES)
        fence = d.choose({"acquire": Flag.ACQUIRE, "release": Flag.RELEASE})
        d.emit(Code.MAP_FENCE, b=plain_address(d, d.term()) if d.operands else ZERO, flags=fence)
        d.operands.clear()  # The size is always that of a map.
    elif not d.take("alias"):  # No two addresses name the same memory here.
        raise Unsupported("this proxy is not modelled")
