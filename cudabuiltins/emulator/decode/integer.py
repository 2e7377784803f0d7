"""Integer arithmetic."""

from collections.abc import Callable

from cudabuiltins.emulator.decode.decoder import Decoder, decodes, signedness
from cudabuiltins.emulator.decode.floating import float_arithmetic, is_float
from cudabuiltins.emulator.operations import ZERO, Code, Relation
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import type_bits

WHOLE = "s16 u16 s32 u32 s64 u64"
_CODES = {
    "add": Code.ADD,
    "sub": Code.SUBTRACT,
    "div": Code.DIVIDE,
    "rem": Code.REMAINDER,
    "min": Code.MINIMUM,
    "max": Code.MAXIMUM,
}


def widened(d: Decoder, value: int, kind: str) -> int:
    return d.compute(Code.EXTEND, value, kind=kind, width=64)


def clamped(d: Decoder, value: int, kind: str, bits: int, is_signed: bool) -> int:
    """A value of 64 bits, `kind` telling its sign, within the range of a narrower type."""
    wide, most = f"{kind[0]}64", (1 << bits - is_signed) - 1
    if kind[0] == "s":
        value = d.compute(Code.MAXIMUM, value, d.constant(-most - 1 if is_signed else 0), kind=wide)
        most = min(most, 2**63 - 1)
    return d.compute(Code.MINIMUM, value, d.constant(most), kind=wide)


def _each_half(d: Decoder, kind: str, count: int, compute: Callable[[str, list[int]], int]) -> None:
    """Decode an instruction whose type may be a pair of 16-bit integers."""
    lane, target = kind.removesuffix("x2"), d.target()
    if lane not in WHOLE.split() or type_bits(kind) > 64:
        raise Unsupported("its type is not modelled")
    sources = [d.source(kind) for _ in range(count)]
    shifts = range(0, type_bits(kind), type_bits(lane))
    results = [compute(lane, [d.shifted_right(each, shift) for each in sources]) for shift in shifts]
    d.assign(target, d.packed(results, type_bits(lane)), type_bits(kind))


@decodes("add sub addc subc div rem min max")
def binary(d: Decoder) -> None:
    kind = d.kind()
    if is_float(kind):
        float_arithmetic(d, kind)
        return
    if d.name in ("addc", "subc") or (d.name in ("add", "sub") and "cc" in d.words):
        _each_half(d, kind, 2, lambda lane, both: _with_carry(d, lane, *both))
        return
    saturates = d.name in ("add", "sub") and kind == "s32" and d.take("sat")
    is_positive = d.name in ("min", "max") and d.take("relu")

    def compute(lane: str, both: list[int]) -> int:
        if saturates:
            return clamped(
                d,
                d.compute(_CODES[d.name], widened(d, both[0], lane), widened(d, both[1], lane)),
                lane,
                32,
                True,
            )
        result = d.compute(_CODES[d.name], both[0], both[1], kind=lane)
        return d.compute(Code.MAXIMUM, result, ZERO, kind=lane) if is_positive else result

    _each_half(d, kind, 2, compute)


def _with_carry(d: Decoder, kind: str, a: int, b: int) -> int:
    """A sum or a difference that takes the carry if its name ends in `c`, and with `.cc` sets it."""
    subtracts, unsigned = d.name.startswith("sub"), f"u{type_bits(kind)}"
    code, wrapped = (Code.SUBTRACT, Relation.GREATER) if subtracts else (Code.ADD, Relation.LESS)
    total, carry = a, ZERO
    for term in (b, d.unit.carry) if d.name.endswith("c") else (b,):
        before, total = total, d.compute(code, total, term, kind=kind)
        carry = d.compute(Code.OR, carry, d.compute(Code.COMPARE, total, before, kind=unsigned, mode=wrapped))
    if d.take("cc"):
        d.move(d.unit.carry, carry, 1)
    return total


@decodes("neg abs")
def unary(d: Decoder) -> None:
    kind = d.kind()
    if is_float(kind):
        float_arithmetic(d, kind)
        return

    def compute(lane: str, sources: list[int]) -> int:
        opposite = d.compute(Code.SUBTRACT, ZERO, sources[0], kind=lane)
        return opposite if d.name == "neg" else d.compute(Code.MAXIMUM, sources[0], opposite, kind=lane)

    _each_half(d, kind, 1, compute)


@decodes("mul mad madc")
def multiply(d: Decoder) -> None:
    if any(map(is_float, d.words)):
        float_arithmetic(d, d.kind())
        return
    kind, half = d.kind(WHOLE), d.choose({word: word for word in ("lo", "hi", "wide")})
    width = min(type_bits(kind) * (2 if half == "wide" else 1), 64)
    target, a, b = d.target(), d.source(kind), d.source(kind)
    c = ZERO if d.name == "mul" else d.source(kind)
    carries = d.name == "madc" or (d.name == "mad" and "cc" in d.words)
    if half != "hi" and not carries:
        d.assign(target, d.compute(Code.MULTIPLY_ADD, a, b, c, kind, width=width))
        return
    product = d.compute(Code.MULTIPLY_HIGH if half == "hi" else Code.MULTIPLY_ADD, a, b, kind=kind)
    if carries:
        product = _with_carry(d, kind, product, c)
    elif kind == "s32" and d.take("sat"):
        product = clamped(
            d, d.compute(Code.ADD, widened(d, product, kind), widened(d, c, kind)), kind, 32, True
        )
    elif c != ZERO:
        product = d.compute(Code.ADD, product, c, kind=kind)
    d.assign(target, product, width)


@decodes("mul24 mad24")
def multiply_24_bits(d: Decoder) -> None:
    shift, kind = d.choose({"lo": 0, "hi": 16}), d.kind("s32 u32")
    target, a, b = d.target(), d.source(), d.source()
    product = d.shifted_right(d.compute(Code.MULTIPLY_ADD, a, b, bits=24, flags=signedness(kind)), shift)
    addend = d.source() if d.name == "mad24" else ZERO
    if kind == "s32" and d.take("sat"):
        total = d.compute(Code.ADD, widened(d, product, kind), widened(d, addend, kind))
        d.assign(target, clamped(d, total, kind, 32, True), 32)
    else:
        d.assign(target, d.compute(Code.ADD, product, addend, kind=kind))


@decodes("sad")
def absolute_difference(d: Decoder) -> None:
    kind = d.kind(WHOLE)
    target, a, b = d.target(), d.source(), d.source()
    most = d.compute(Code.MAXIMUM, a, b, kind=kind)
    least = d.compute(Code.MINIMUM, a, b, kind=kind)
    d.assign(target, d.compute(Code.ADD, d.compute(Code.SUBTRACT, most, least), d.source(), kind=kind))


@decodes("dp4a dp2a")
def dot_product(d: Decoder) -> None:
    first, second = d.kind("s32 u32")[0], d.kind("s32 u32")[0]
    count, skipped = (4, 0) if d.name == "dp4a" else (2, d.choose({"lo": 0, "hi": 16}))
    target = d.target()
    a = d.source()
    b = d.source()
    total = d.source()
    for at in range(count):
        x = widened(d, d.shifted_right(a, 32 // count * at), f"{first}{32 // count}")
        y = widened(d, d.shifted_right(b, skipped + 8 * at), f"{second}8")
        total = d.compute(Code.MULTIPLY_ADD, x, y, total)
    d.assign(target, total, 32)
