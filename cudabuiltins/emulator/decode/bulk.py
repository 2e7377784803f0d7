"""Bulk copies of ranges and of boxes, and the instructions that edit tensor maps."""

from cudabuiltins.emulator.decode.decoder import SPACES, Decoder, decodes, items
from cudabuiltins.emulator.decode.matrices import together
from cudabuiltins.emulator.decode.memory import (
    COMBINATIONS,
    SCOPES,
    access,
    address_of,
    combination,
    plain_address,
)
from cudabuiltins.emulator.operations import (
    MAP_SIZE,
    ZERO,
    Code,
    Flag,
    Phase,
    Space,
)
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.emulator.tensor_maps import EDITED, FIELDS, MOST_AXES
from cudabuiltins.isa.forms import CTA, IN_GROUP, MULTICAST, MULTICAST_16, MULTICAST_32, ON_BARRIER, REPORTS
from cudabuiltins.isa.grammar import Form
from cudabuiltins.ptx.syntax import Address, Term

_PAIRINGS = {"cta_group::1": 0, "cta_group::2": Flag.PAIR}


def pairing(d: Decoder) -> int:
    return d.choose(_PAIRINGS, 0)


def receivers(d: Decoder) -> int | None:
    """Use up a multicast, and give the register of its mask, which is the last operand."""
    word = d.take(f"{MULTICAST} {MULTICAST_16} {MULTICAST_32}")
    if not word:
        return None
    return d.compute(Code.EXTEND, d.value_of(d.term(-1)), bits=32 if word == MULTICAST_32 else 16)


def _fields(d: Decoder, form: Form) -> dict[str, int]:
    """Use up the ordering and any reduction. A tensor map gives a reduction its type."""
    d.ignore(ON_BARRIER, IN_GROUP, "weak", "b128", REPORTS[0], *SCOPES)
    fields: dict[str, int] = {"flags": 0}
    if any(word in COMBINATIONS for word in d.words):
        fields = (
            {"mode": d.choose(COMBINATIONS), "flags": 0}
            if "tensor" in form.name
            else combination(d, d.kind())
        )
        fields["flags"] |= Flag.STRONG
    fields["flags"] |= Flag.BULK | d.flags({"relaxed": Flag.STRONG})
    return fields


def _box(d: Decoder, term: Term) -> tuple[int, list[int]]:
    """The register with a map's address, and those of the coordinates."""
    axes = d.choose({f"{count}d": count for count in range(1, MOST_AXES + 1)})
    d.take("tile")
    if d.words:
        raise Unsupported(f"the modifier `.{d.words[0]}` is not modelled")
    coordinates = [each for part in term.rest for each in items(part)] if isinstance(term, Address) else []
    if not isinstance(term, Address) or len(coordinates) != axes:
        raise Unsupported("ptxas would refuse its coordinates")
    return plain_address(d, Address(term.base)), [d.value_of(each) for each in coordinates]


def bulk_load(d: Decoder, form: Form) -> None:
    flags, mask = pairing(d), receivers(d)
    fields = _fields(d, form) | address_of(d, d.term(), SPACES[form.spaces[0]])
    fields["flags"] |= flags | (0 if mask is None else Flag.MULTICAST)
    if "tensor" in form.name:
        fields["b"], listed = _box(d, d.term())
        fields["flags"] |= Flag.TENSOR
    else:
        fields["b"], fields["c"] = plain_address(d, d.term()), d.source()
        listed = [d.source(), d.source()] if d.take("ignore_oob") else [ZERO, ZERO]
        fields["flags"] |= Flag.BETWEEN_BLOCKS if form.spaces[1] == CTA else 0
    fields |= d.listing([mask or ZERO, *listed])
    d.emit(Code.BULK_LOAD, e=plain_address(d, d.term()), phase=Phase.WRITING, **fields)


def bulk_store(d: Decoder, form: Form, byte_mask: int | None) -> None:
    fields, to, listed = _fields(d, form), d.term(), list[int]()
    fields |= address_of(d, d.term(), Space.SHARED)
    if "tensor" in form.name:
        fields["b"], listed = _box(d, to)
        fields["flags"] |= Flag.TENSOR
    else:
        fields["b"], fields["c"] = plain_address(d, to), d.source()
        fields["flags"] |= 0 if byte_mask is None else Flag.MASKED
    d.emit(Code.BULK_STORE, phase=Phase.READING, **d.listing([byte_mask or ZERO, *listed]), **fields)


@decodes("tensormap")
def edit_map(d: Decoder) -> None:
    if d.take("cp_fenceproxy"):
        _publish_map(d)
        return
    d.ignore("replace", "tile", "b1024", "b32", "b64")
    (start, size), space, term = d.choose(FIELDS), d.space(), d.term()
    if len(d.operands) > 1:
        ordinal = d.literal()
        if not 0 <= ordinal < MOST_AXES - (size == 8):  # The first axis has no stride.
            raise Unsupported(f"a tensor map's field of the ordinal {ordinal} is not modelled")
        start += size * ordinal
    place = address_of(d, term, space)
    for offset, value, width in ((start, d.source("b64"), 8 * size), (EDITED, d.constant(1), 8)):
        access(d, Code.STORE, [value], width, **place | {"offset": place.get("offset", 0) + offset})
    if space != Space.SHARED:
        d.emit(Code.MAP_FENCE, b=plain_address(d, term))


def _publish_map(d: Decoder) -> None:
    """Each lane moves a word."""
    d.ignore("global", "shared::cta", "tensormap::generic", "release", *SCOPES)
    own = d.unit.registers.preset(tuple(range(0, MAP_SIZE, 4)))
    to, source = (d.compute(Code.ADD, plain_address(d, d.term()), own) for _ in range(2))
    word = d.temporary()
    d.literal()
    together(d, Code.CONVERGE)
    access(d, Code.LOAD, [word], 32, a=source, space=Space.SHARED, flags=Flag.WARP_WIDE)
    access(d, Code.STORE, [word], 32, a=to, space=Space.GLOBAL, flags=Flag.WARP_WIDE)
