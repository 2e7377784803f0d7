"""Floating-point arithmetic. A pair of values in one register is computed a half at a time."""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes
from cudabuiltins.emulator.operations import ZERO, Code, Flag, Format, Function, Relation, Rounding
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import type_bits

FORMATS = {"f16": Format.F16, "bf16": Format.BF16, "tf32": Format.TF32, "f32": Format.F32, "f64": Format.F64}
ROUNDINGS = {"rn": Rounding.NEAREST, "rz": Rounding.TO_ZERO, "rm": Rounding.DOWN, "rp": Rounding.UP}
FLUSH = Flag.FLUSH_INPUTS | Flag.FLUSH_RESULT
#: Each function, and how many operands it takes.
_FUNCTIONS = {
    "add": (Function.ADD, 2),
    "sub": (Function.SUBTRACT, 2),
    "mul": (Function.MULTIPLY, 2),
    "fma": (Function.FUSED, 3),
    "mad": (Function.FUSED, 3),
    "div": (Function.DIVIDE, 2),
    "rcp": (Function.DIVIDE, 1),
    "min": (Function.MINIMUM, 2),
    "max": (Function.MAXIMUM, 2),
    "sqrt": (Function.ROOT, 1),
    "rsqrt": (Function.RECIPROCAL_ROOT, 1),
    "ex2": (Function.EXP2, 1),
    "lg2": (Function.LOG2, 1),
    "sin": (Function.SINE, 1),
    "cos": (Function.COSINE, 1),
    "tanh": (Function.TANH, 1),
    "neg": (Function.SAME, 1),
    "abs": (Function.SAME, 1),
    "copysign": (Function.SAME, 2),
}
_QUICK = (Function.ADD, Function.SUBTRACT, Function.MULTIPLY, Function.FUSED)
#: The bits of 1.0, and those of the infinity.
ONES = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F80 << 16, "f64": 0x3FF << 52}
_INFINITIES = {"f32": 0xFF << 23, "f64": 0x7FF << 52}


def is_float(kind: str) -> bool:
    return kind.removesuffix("x2") in FORMATS


@decodes("fma sqrt rcp rsqrt ex2 lg2 sin cos tanh copysign")
def float_only(d: Decoder) -> None:
    float_arithmetic(d, d.kind())


def float_arithmetic(d: Decoder, packed: str) -> None:
    kind = packed.removesuffix("x2")
    if kind not in ONES or d.name not in _FUNCTIONS or type_bits(packed) > 64:
        raise Unsupported("this arithmetic is not modelled for its type")
    arithmetic, target = _Arithmetic(d, kind), d.target()
    count = _FUNCTIONS[d.name][1]
    if d.name in ("min", "max") and len(d.operands) == 3:
        count = 3
    sources, bits = [d.source(packed) for _ in range(count)], type_bits(kind)
    shifts = range(0, type_bits(packed), bits)
    results = [arithmetic.of([d.shifted_right(each, shift) for each in sources]) for shift in shifts]
    d.assign(target, d.packed(results, bits))


class _Arithmetic:
    def __init__(self, d: Decoder, kind: str) -> None:
        self._d, self._kind, self._sign = d, kind, 1 << type_bits(kind) - 1
        self._function = _FUNCTIONS[d.name][0]
        self._rounding = d.choose(ROUNDINGS, Rounding.NEAREST)
        self._flags = d.flags({"ftz": FLUSH, "sat": Flag.SATURATE, "relu": Flag.RELU})
        d.take("approx full")
        if d.name in ("min", "max"):
            self._flags |= d.flags({"NaN": Flag.KEEP_NAN})
            self._of_sizes, self._joins_signs = d.take("abs"), d.take("xorsign")

    def of(self, sources: list[int]) -> int:
        d = self._d
        if d.name in ("min", "max"):
            return self._extreme(sources)
        if d.name == "copysign":
            return self._with_sign(self._size(sources[1]), sources[0])
        if d.name in ("neg", "abs"):
            value = self._apply(sources[0]) if self._flags else sources[0]
            return (
                self._size(value) if d.name == "abs" else self._logic(Code.XOR, value, d.constant(self._sign))
            )
        return (
            self._apply(d.constant(ONES[self._kind]), *sources) if d.name == "rcp" else self._apply(*sources)
        )

    def _extreme(self, sources: list[int]) -> int:
        result, *others = map(self._size, sources) if self._of_sizes else sources
        for other in others:
            result = self._apply(result, other)
        return self._with_sign(result, self._logic(Code.XOR, *sources[:2])) if self._joins_signs else result

    def _logic(self, code: int, a: int, b: int) -> int:
        return self._d.compute(code, a, b, kind=self._kind)

    def _size(self, value: int) -> int:
        return self._logic(Code.AND, value, self._d.constant(self._sign - 1))

    def _with_sign(self, size: int, other: int) -> int:
        return self._logic(Code.OR, size, self._logic(Code.AND, other, self._d.constant(self._sign)))

    def _apply(self, a: int, b: int = ZERO, c: int = ZERO) -> int:
        form = FORMATS[self._kind]
        is_quick = form == Format.F32 and self._function in _QUICK and not (self._flags or self._rounding)
        fields = {"mode": self._function, "flags": self._flags, "rounding": self._rounding}
        code = Code.SINGLE if is_quick else Code.FLOAT
        return self._d.compute(code, a, b, c, self._kind, source=form, result=form, **fields)


@decodes("testp")
def classify(d: Decoder) -> None:
    word = d.take("finite infinite number notanumber normal subnormal")
    kind = d.kind("f32 f64")
    infinity = _INFINITIES[kind]
    least_normal = infinity & -infinity
    # The sizes that belong to each class, as bits. Zero counts as normal.
    low, high = {
        "finite": (0, infinity - 1),
        "infinite": (infinity, infinity),
        "number": (0, infinity),
        "notanumber": (infinity + 1, infinity | least_normal - 1),
        "normal": (least_normal, infinity - 1),
    }.get(word, (1, least_normal - 1))
    if not word:
        raise Unsupported("its class is not modelled")
    target = d.target()
    size = d.compute(Code.AND, d.source(kind), d.constant(infinity | least_normal - 1))
    above = d.compute(Code.SUBTRACT, size, d.constant(low))
    holds = d.compute(Code.COMPARE, above, d.constant(high - low), mode=Relation.LESS | Relation.EQUAL)
    if word == "normal":
        holds = d.compute(Code.OR, holds, d.compute(Code.COMPARE, size, ZERO, mode=Relation.EQUAL))
    d.assign(target, holds, 1)
