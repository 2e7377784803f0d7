"""Conversions between types."""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes, signedness
from cudabuiltins.emulator.decode.floating import FORMATS, ROUNDINGS, is_float
from cudabuiltins.emulator.decode.integer import WHOLE, clamped, widened
from cudabuiltins.emulator.operations import Code, Flag, Format, Function, Rounding
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import type_bits

_INTEGERS = f"s8 u8 {WHOLE}"
_TYPES = f"{_INTEGERS} {' '.join(FORMATS)}"
_TO_WHOLE = {f"{name}i": rounding for name, rounding in ROUNDINGS.items()}
#: The format of each pair, and the bits that one takes.
_SMALL_PAIRS = {
    f"{each.name.lower()}x2": (each, 4 if each == Format.E2M1 else 8)
    for each in Format
    if each >= Format.E5M2
}
_SIDES = _SMALL_PAIRS | {"f32": (Format.F32, 32), "f16x2": (Format.F16, 16), "bf16x2": (Format.BF16, 16)}


@decodes("cvt")
def convert(d: Decoder) -> None:
    if d.take("pack"):
        _pack(d)
        return
    if any(word in _SMALL_PAIRS for word in d.words):
        _with_small_floats(d)
        return
    new, old = d.kind(f"{_TYPES} f16x2 bf16x2"), d.kind(_TYPES)
    destination = d.term()
    target, register = d.register_of(destination), d.variable_of(destination)
    width = register.bits if register else 64
    if not (is_float(new) or is_float(old)):
        d.assign(target, _between_integers(d, new, old), width)
        return
    kind = new.removesuffix("x2")
    code, fields = _with_floats(d, kind, old)
    results = [d.compute(code, d.source(old), kind=old, **fields) for _ in range(1 if kind == new else 2)]
    d.assign(target, d.packed(results[::-1], 16))


def _between_integers(d: Decoder, new: str, old: str) -> int:
    """A register that is wider than the new type gets its sign."""
    value = d.source(old)
    if d.take("sat"):
        return clamped(d, widened(d, value, old), old, type_bits(new), new[0] == "s")
    if type_bits(old) < type_bits(new):
        value = widened(d, value, old)
    return value if type_bits(new) == 64 and type_bits(old) < 64 else widened(d, value, new)


def _with_floats(d: Decoder, new: str, old: str) -> tuple[int, dict[str, int]]:
    is_whole = any(word in _TO_WHOLE for word in d.words)
    rounding = d.choose(
        _TO_WHOLE if is_whole else ROUNDINGS | {"rna": Rounding.NEAREST_AWAY}, Rounding.NEAREST
    )
    fields = {"rounding": rounding, "width": type_bits(new), "source": FORMATS.get(old, 0), "flags": 0}
    if d.take("ftz"):
        fields["flags"] |= (Flag.FLUSH_INPUTS if old == "f32" else 0) | (
            Flag.FLUSH_RESULT if new == "f32" else 0
        )
    if not is_float(new):
        d.take("sat")  # It always does.
        fields["flags"] |= signedness(new)
        return Code.FLOAT_TO_INTEGER, fields
    fields["flags"] |= d.flags({"sat": Flag.SATURATE, "relu": Flag.RELU, "satfinite": Flag.FINITE})
    fields["result"] = FORMATS[new]
    if not is_float(old):
        fields["flags"] |= signedness(old)
        return Code.INTEGER_TO_FLOAT, fields
    return Code.FLOAT, fields | {"mode": Function.WHOLE if is_whole else Function.SAME}


def _with_small_floats(d: Decoder) -> None:
    """They come in pairs. Of two `.f32` operands, the first goes to the upper half."""
    (new, new_bits), (old, old_bits) = d.choose(_SIDES), d.choose(_SIDES)
    fields = {
        "rounding": d.choose(ROUNDINGS),
        "flags": d.flags({"relu": Flag.RELU, "satfinite": Flag.FINITE}),
    }
    target, pair = d.target(), d.source("f32" if old == Format.F32 else "b32")
    halves = [d.source("f32"), pair] if old == Format.F32 else [pair, d.shifted_right(pair, old_bits)]
    results = [
        d.compute(
            Code.FLOAT, each, source=old, result=new, kind="b32", bits=old_bits, width=new_bits, **fields
        )
        for each in halves
    ]
    d.assign(target, d.packed(results, new_bits))


def _pack(d: Decoder) -> None:
    narrow = d.choose({f"{sign}{bits}": (sign, bits) for sign in "su" for bits in (2, 4, 8, 16)})
    if not (d.take("sat") and d.take("s32")):
        raise Unsupported("this conversion is not modelled")
    sign, bits = narrow
    target = d.target()
    high, low = (clamped(d, widened(d, d.source(), "s32"), "s32", bits, sign == "s") for _ in range(2))
    rest = [d.source()] if d.take("b32") else []
    d.assign(target, d.compute(Code.MOVE, d.packed([low, high, *rest], bits)), 32)
