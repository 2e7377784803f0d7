"""`wgmma` and `setmaxnreg`."""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes, items
from cudabuiltins.emulator.decode.elements import ELEMENTS, take_kinds
from cudabuiltins.emulator.decode.floating import FORMATS
from cudabuiltins.emulator.decode.matrices import Shape, register_count, together
from cudabuiltins.emulator.operations import (
    ZERO,
    Code,
    Element,
    Flag,
    Phase,
)
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Group, type_bits


@decodes("setmaxnreg")
def set_registers(d: Decoder) -> None:
    d.ignore("sync", "aligned", "u32")
    d.emit(Code.SET_REGISTERS, flags=d.choose({"inc": Flag.ACQUIRE, "dec": Flag.RELEASE}), size=d.literal())


@decodes("wgmma")
def warpgroup_product(d: Decoder) -> None:
    name = d.choose({each: each for each in ("mma_async", "fence", "commit_group", "wait_group")})
    together(d, Code.CONVERGE)
    if name == "fence":
        d.emit(Code.PRODUCT_FENCE)
    elif name == "commit_group":
        d.emit(Code.COMMIT, flags=Flag.PRODUCTS)
    elif name == "wait_group":
        d.emit(Code.WAIT, flags=Flag.PRODUCTS, size=d.literal())
    else:
        _multiply(d)


def _multiply(d: Decoder) -> None:
    flags = Flag.PRODUCTS | Flag.WARP_WIDE | d.flags({"sp": Flag.SPARSE, "satfinite": Flag.FINITE})
    (m, n, k), (result, left, right) = Shape.taken_from(d), take_kinds(d)
    sums, a = [d.register_of(each) for each in items(d.term())], d.term()
    of_a = [d.value_of(each) for each in a.items] if isinstance(a, Group) else []
    row_bits = k * ELEMENTS[left].bits // (2 if flags & Flag.SPARSE else 1)
    is_shape = m == 64 and n in range(8, 257, 8) and row_bits == 256
    if not is_shape or len(sums) != register_count(16, n, result) or len(of_a) not in (0, 4):
        raise Unsupported("ptxas would refuse its shape or its registers")
    fields = {"a": ZERO if of_a else d.value_of(a, "b64"), "b": d.source("b64")}
    if flags & Flag.SPARSE:
        fields |= {"e": d.source(), "mode": d.literal()}
    fields |= {"c": d.source("pred"), "result": FORMATS.get(result, 0), "width": type_bits(result)}
    listed = [n, k, *_elements(d, left, right, bool(of_a)), len(of_a), *of_a, *sums]
    d.emit(Code.GROUP_MULTIPLY, flags=flags, phase=Phase.READING, **d.listing(listed), **fields)


def _elements(d: Decoder, left: str, right: str, is_a_in_registers: bool) -> list[int]:
    """The last operands negate A and B, and then transpose them."""
    codes = [ELEMENTS[left].code, ELEMENTS[right].code]
    for at in range(2):
        if d.operands and d.literal() != 1:
            codes[at] |= Element.NEGATED
    for at in range(is_a_in_registers, 2):
        if d.operands and d.literal():
            codes[at] |= Element.TRANSPOSED
    return codes
