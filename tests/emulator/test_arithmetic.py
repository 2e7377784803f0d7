"""Each arithmetic handler against a reference in integers and fractions, edge values included."""

import math
import operator
import random
import struct
from fractions import Fraction

import numpy as np
import pytest

import cudabuiltins

COUNT = 512
#: Precision, and the bits of the exponent.
FORMATS = {"f16": (11, 5), "bf16": (8, 8), "f32": (24, 8), "f64": (53, 11)}


def width(kind):
    return int(kind.lstrip("bfsu"))


def execute(folder, opcode, result, kinds, columns):
    """One thread for each row of operands. Values travel as the bits of a 64-bit word."""
    lines = []
    for at, kind in enumerate((result, *kinds)):
        lines += [
            f".reg .b{max(width(kind), 16)} v{at};",
            f"ld.global.b{max(width(kind), 16)} v{at}, [p+{8 * at}];",
        ]
    operands = ", ".join(f"v{at}" for at in range(len(kinds) + 1))
    (folder / "a.ptx").write_text(
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 data) {\n"
        ".reg .b64 p; .reg .b32 t;\n"
        f"ld.param.u64 p, [data]; mov.u32 t, %tid.x; mad.wide.u32 p, t, 64, p;\n{''.join(lines)}\n"
        f"{opcode} {operands}; st.global.b{width(result)} [p], v0; }}"
    )
    data = np.zeros((COUNT, 8), np.uint64)
    data[:, 1 : 1 + len(kinds)] = np.array(
        [[value % 2**64 for value in column] for column in columns], np.uint64
    ).T
    run = cudabuiltins.run(folder / "a.ptx", block=COUNT, args={"data": data})
    assert run.verdict == "clean", run.unanalysed
    return run.buffers["data"][:, 0].tolist()


def typed(bits, kind):
    bits %= 1 << width(kind)
    return bits - (bits >> width(kind) - 1 << width(kind)) if kind[0] == "s" else bits


def integers(rng, kind):
    top = 1 << width(kind) - 1
    edges = [0, 1, -1, 2, top, top - 1, top + 1, 31, 32, 33, 63, 64, 255, 256]
    picks = (
        rng.choice([rng.choice(edges), rng.getrandbits(64), rng.randrange(-40, 40)]) for _ in range(COUNT)
    )
    return [typed(pick, kind) for pick in picks]


def quotient(a, b):
    return int(Fraction(a, b)) if b else None


def field(a, start, length, bits, signed):
    start, length = start & 255, length & 255
    sign = signed and length and a >> min(start + length - 1, bits - 1) & 1
    return sum((a >> start + i & 1 if i < length and start + i < bits else sign) << i for i in range(bits))


def inserted(a, b, start, length):
    inside = range(start & 255, (start & 255) + (length & 255))
    return sum((a >> i - inside.start & 1 if i in inside else b >> i & 1) << i for i in range(32))


def permuted(a, b, choice):
    picked = [((b << 32 | a) >> 8 * (choice >> 4 * i & 7) & 255, choice >> 4 * i & 8) for i in range(4)]
    return sum((255 * (byte >> 7) if sign else byte) << 8 * i for i, (byte, sign) in enumerate(picked))


def integer_cases():
    for kind in ("s16", "u16", "s32", "u32", "s64", "u64"):
        bits, two = width(kind), [kind] * 2
        simple = {"add": operator.add, "sub": operator.sub, "mul.lo": operator.mul, "min": min, "max": max}
        simple |= {"div": quotient, "rem": lambda a, b: a - quotient(a, b) * b if b else None}
        simple["mul.hi"] = lambda a, b, bits=bits: a * b >> bits
        yield from ((f"{name}.{kind}", kind, two, function) for name, function in simple.items())
        yield f"mad.lo.{kind}", kind, [kind] * 3, lambda a, b, c: a * b + c
        yield f"shr.{kind}", kind, [kind, "u32"], lambda a, b: a >> min(b, 64)
        yield f"set.lt.u32.{kind}", "u32", two, lambda a, b: -(a < b)
        for new in ("s16", "u32", "s64"):
            low, high = (
                (-(1 << width(new) - 1), (1 << width(new) - 1) - 1) if new[0] == "s" else (0, 2**32 - 1)
            )
            yield f"cvt.{new}.{kind}", new, [kind], int
            yield f"cvt.sat.{new}.{kind}", new, [kind], lambda a, low=low, high=high: max(low, min(a, high))
        if bits < 64:
            yield f"mul.wide.{kind}", f"{kind[0]}{2 * bits}", two, operator.mul
        if bits > 16:
            yield (
                f"bfe.{kind}",
                kind,
                [kind, "u32", "u32"],
                lambda *x, kind=kind: field(*x, width(kind), kind[0] == "s"),
            )
    for kind in ("b32", "b64"):
        yield f"shl.{kind}", kind, [kind, "u32"], lambda a, b: a << min(b, 64)
        yield f"xor.{kind}", kind, [kind] * 2, operator.xor
        yield f"popc.{kind}", "u32", [kind], lambda a: f"{a:b}".count("1")
        yield f"clz.{kind}", "u32", [kind], lambda a, kind=kind: f"{a:0{width(kind)}b}1".index("1")
    three = ["b32"] * 3
    yield "abs.s32", "s32", ["s32"], abs
    yield "brev.b32", "b32", ["b32"], lambda a: sum((a >> i & 1) << 31 - i for i in range(32))
    yield "bfi.b32", "b32", ["b32"] * 4, inserted
    yield "prmt.b32", "b32", three, permuted
    yield "shf.l.wrap.b32", "b32", three, lambda a, b, c: (b << 32 | a) << c % 32 >> 32
    yield "shf.r.clamp.b32", "b32", three, lambda a, b, c: (b << 32 | a) >> min(c, 32)


@pytest.mark.parametrize(
    ("opcode", "result", "kinds", "reference"), [pytest.param(*case, id=case[0]) for case in integer_cases()]
)
def test_integers(opcode, result, kinds, reference, tmp_path):
    rng = random.Random(opcode)
    columns = [integers(rng, kind) for kind in kinds]
    for row, got in zip(
        zip(*columns, strict=True), execute(tmp_path, opcode, result, kinds, columns), strict=True
    ):
        wanted = reference(*row)
        assert wanted is None or got == wanted % (1 << width(result)), row


def decoded(bits, kind):
    if kind == "bf16":
        return decoded(bits << 16, "f32")
    return struct.unpack(
        {16: "<e", 32: "<f", 64: "<d"}[width(kind)], bits.to_bytes(width(kind) // 8, "little")
    )[0]


def floats(rng, kind):
    precision, exponent = FORMATS[kind]
    one, infinity = (1 << exponent - 1) - 1 << precision - 1, (1 << exponent) - 1 << precision - 1
    edges = [0, 1, 3, one, one + 1, one - 1, infinity, infinity - 1, infinity + 1, 1 << precision - 1]
    picks = (
        [rng.choice(edges), rng.randrange(infinity), one + rng.randrange(-(8 << precision), 7 << precision)]
        for _ in range(COUNT)
    )
    return [abs(rng.choice(each)) | rng.getrandbits(1) << width(kind) - 1 for each in picks]


def rounded(exact, kind, mode):
    precision, exponent = FORMATS[kind]
    top, size = 1 << exponent - 1, abs(exact)
    power = size.numerator.bit_length() - size.denominator.bit_length()
    step = Fraction(2) ** (max(power - (size < Fraction(2) ** power), 2 - top) - precision + 1)
    value = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode](exact / step) * step
    if abs(value) < 2**top:
        return float(value)
    away = mode == "rn" or mode == ("rp" if exact > 0 else "rm")
    return (math.inf if away else float(2**top - 2 ** (top - precision))) * (1 if exact > 0 else -1)


def float_cases():
    functions = {
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "fma": lambda a, b, c: a * b + c,
    }
    for kind in FORMATS:
        for mode in ("rn", "rz", "rm", "rp") if kind == "f32" else ("rn",):
            for name, function in (
                functions | ({"div": operator.truediv} if width(kind) > 16 else {})
            ).items():
                yield f"{name}.{mode}.{kind}", kind, [kind] * (2 + (name == "fma")), mode, function
    for mode in ("rn", "rz", "rm", "rp"):
        for new, old in (("f16", "f32"), ("bf16", "f32"), ("f32", "f64"), ("f32", "s64"), ("f16", "u32")):
            yield f"cvt.{mode}.{new}.{old}", new, [old], mode, operator.pos


@pytest.mark.parametrize(
    ("opcode", "result", "kinds", "mode", "reference"),
    [pytest.param(*case, id=case[0]) for case in float_cases()],
)
def test_floats(opcode, result, kinds, mode, reference, tmp_path):
    rng = random.Random(opcode)
    columns = [(floats if kind in FORMATS else integers)(rng, kind) for kind in kinds]
    for row, bits in zip(
        zip(*columns, strict=True), execute(tmp_path, opcode, result, kinds, columns), strict=True
    ):
        values = [
            decoded(each, kind) if kind in FORMATS else each for each, kind in zip(row, kinds, strict=True)
        ]
        if opcode.startswith("div") and values[1] == 0:
            continue
        if all(map(math.isfinite, values)):
            wanted = rounded(reference(*map(Fraction, values)), result, mode)
        else:  # Beside an infinity or a NaN, only the signs and the zeros of the others matter.
            wanted = reference(*(np.sign(each).item() if math.isfinite(each) else each for each in values))
        got = decoded(bits, result)
        assert got == wanted or (math.isnan(got) and math.isnan(wanted)), values


@pytest.mark.parametrize(
    ("mode", "whole"), [("rni", round), ("rzi", math.trunc), ("rmi", math.floor), ("rpi", math.ceil)]
)
def test_floats_to_integers_saturate(mode, whole, tmp_path):
    column = floats(random.Random(mode), "f32")
    for bits, got in zip(
        column, execute(tmp_path, f"cvt.{mode}.s32.f32", "s32", ["f32"], [column]), strict=True
    ):
        value = decoded(bits, "f32")
        assert typed(got, "s32") == (0 if math.isnan(value) else whole(max(-(2**31), min(value, 2**31 - 1))))


@pytest.mark.parametrize("test", ["lt", "eq", "geu"])
@pytest.mark.parametrize(
    ("result", "kind", "true"),
    [
        ("f16", "f16", 0x3C00),
        ("bf16", "bf16", 0x3F80),
        ("s16", "f16", 0xFFFF),
        ("u32", "f16", 0xFFFFFFFF),
        ("f16x2", "f16x2", 0x3C00),
        ("u32", "bf16x2", 0xFFFF),
    ],
)
def test_comparisons_of_halves(tmp_path, test, result, kind, true):
    rng, lanes = random.Random(test + result + kind), 1 + kind.endswith("x2")
    edges = [0, 0x8000, 1, 0x3C00, 0x7C00, 0xFC00, 0x7F80, 0x7FFF]
    a, b = (
        [[rng.choice([*edges, rng.getrandbits(16)]) for _ in range(lanes)] for _ in range(COUNT)]
        for _ in "ab"
    )

    def holds(*pair):
        form = "<xxH" if kind[0] == "b" else "<H"
        x, y = (struct.unpack("<f" if kind[0] == "b" else "<e", struct.pack(form, each))[0] for each in pair)
        return {"lt": x < y, "eq": x == y, "geu": not x < y}[test]

    def word(halves):
        return sum(half << 16 * at for at, half in enumerate(halves))

    sizes = ["b32" if each.endswith(("32", "x2")) else "b16" for each in (result, kind, kind)]
    found = execute(
        tmp_path, f"set.{test}.{result}.{kind}", sizes[0], sizes[1:], [map(word, a), map(word, b)]
    )
    assert found == [word(true * each for each in map(holds, x, y)) for x, y in zip(a, b, strict=True)]


@pytest.mark.parametrize("signs", ["ss", "su", "us", "uu"])
def test_dot_products(tmp_path, signs):
    rng = random.Random(signs)
    columns = [integers(rng, "u32") for _ in "abc"]
    found = execute(tmp_path, "dp4a.{}32.{}32".format(*signs), "u32", ["u32"] * 3, columns)
    assert found == [
        (c + sum(typed(a >> at, f"{signs[0]}8") * typed(b >> at, f"{signs[1]}8") for at in (0, 8, 16, 24)))
        % 2**32
        for a, b, c in zip(*columns, strict=True)
    ]


@pytest.mark.parametrize("sign", "su")
@pytest.mark.parametrize("name", ["mul24.lo", "mul24.hi", "mad24.lo", "mad24.hi"])
def test_products_of_24_bits(tmp_path, name, sign):
    rng = random.Random(name + sign)
    columns = [integers(rng, "u32") for _ in range(2 + name.startswith("mad"))]
    found = execute(tmp_path, f"{name}.{sign}32", "u32", ["u32"] * len(columns), columns)
    assert found == [
        (typed(a, f"{sign}24") * typed(b, f"{sign}24") // (65536 if "hi" in name else 1) + sum(c)) % 2**32
        for a, b, *c in zip(*columns, strict=True)
    ]


@pytest.mark.parametrize("word", ["finite", "infinite", "number", "notanumber"])
def test_classes_of_floats(tmp_path, word):
    rng = random.Random(word)
    column = [
        rng.choice([0, 0x7F800000, 0xFF000000]) | rng.choice([0, 1, rng.getrandbits(32)])
        for _ in range(COUNT)
    ]
    opcode = f".reg .pred q; testp.{word}.f32 q, v1; selp.b32 v1, 1, 0, q; mov.b32"
    holds = {"finite": math.isfinite, "infinite": math.isinf, "notanumber": math.isnan}.get(
        word, lambda x: x == x
    )
    values = struct.unpack(f"{COUNT}f", struct.pack(f"{COUNT}I", *column))
    assert execute(tmp_path, opcode, "b32", ["b32"], [column]) == list(map(holds, values))
