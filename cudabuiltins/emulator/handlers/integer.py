"""Integer, bit and predicate arithmetic, comparisons and moves."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from cudabuiltins.emulator.decoding import Action, Decoder, dtype_of, executes, untyped
from cudabuiltins.emulator.faults import Array, Mask, Unsupported
from cudabuiltins.emulator.floats import narrow
from cudabuiltins.emulator.handlers.floating import comparison, float_arithmetic, is_float
from cudabuiltins.ptx.syntax import Group, type_bits

Function = Callable[..., Array]
LOGIC: dict[str, Function] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def _quotient(a: Array, b: Array) -> Array:
    """Toward zero. Division by zero gives all ones, as the hardware does."""
    quotient = a // b
    return np.where(b == 0, ~np.zeros_like(a), quotient + ((quotient * b != a) & ((a < 0) != (b < 0))))


_PLAIN: dict[str, Function] = {
    **LOGIC,
    "add": operator.add,
    "sub": operator.sub,
    "min": np.minimum,
    "max": np.maximum,
    "div": _quotient,
    "neg": operator.neg,
    "abs": np.abs,
    "not": operator.invert,
    "cnot": lambda a: a == 0,
    "rem": lambda a, b: a - _quotient(a, b) * b,
    "sad": lambda a, b, c: c + np.maximum(a, b) - np.minimum(a, b),
}


@executes(" ".join(_PLAIN))
def plain(d: Decoder) -> Action:
    kind = d.kind()
    if is_float(kind):
        return float_arithmetic(d, kind)
    if "x" in kind:
        raise Unsupported("packed integers are not modelled")
    return d.pure(_PLAIN[d.name], *d.readers(untyped(kind) if d.name in ("add", "sub") else kind))


def _exact(function: Callable[..., int], kind: str) -> Function:
    """For the rare instructions, Python's own integers are the plainest way to be right."""
    bits = type_bits(kind)
    return lambda *arrays: np.array(
        [function(*each) % (1 << bits) for each in zip(*(a.tolist() for a in arrays), strict=True)],
        f"u{bits // 8}",
    )


@executes("mul mad")
def multiply(d: Decoder) -> Action:
    kind = d.kind()
    if is_float(kind):
        return float_arithmetic(d, kind)
    half, bits = d.take("lo hi wide"), type_bits(kind)
    wide = f"{kind[0]}{min(2 * bits, 64)}"
    double, single = dtype_of(wide), dtype_of(kind)
    products: dict[str, Function] = {
        "lo": operator.mul,
        "wide": lambda a, b: a.astype(double) * b,
        "hi": lambda a, b: (a.astype(double) * b >> bits).astype(single),
    }
    if bits == 64:
        products["hi"] = lambda a, b: _exact(lambda x, y: x * y >> 64, kind)(a, b).view(single)
    product = products[half]
    factors = d.readers(kind)[:2]
    if d.name == "mul":
        return d.pure(product, *factors)
    return d.pure(
        lambda a, b, c: product(a, b) + c, *factors, d.reader(d.operands[3], wide if half == "wide" else kind)
    )


@executes("shl shr")
def shift(d: Decoder) -> Action:
    kind = d.kind()
    dtype, move = dtype_of(kind), np.left_shift if d.name == "shl" else np.right_shift
    value, amount = d.reader(d.operands[1], kind), d.reader(d.operands[2], "u32")
    if isinstance(d.operands[2], int):  # NumPy, like PTX, shifts everything out past the width.
        fixed = np.minimum(amount(), 64).astype(dtype)
        return d.pure(move, value, lambda: fixed)
    return d.pure(lambda a, b: move(a, np.minimum(b, 64).astype(dtype)), value, amount)


@executes("shf")
def funnel_shift(d: Decoder) -> Action:
    left, clamps = d.take("l r") == "l", d.take("clamp wrap") == "clamp"

    def shifted(low: Array, high: Array, count: Array) -> Array:
        both, count = high.astype(np.uint64) << 32 | low, np.minimum(count, 32) if clamps else count & 31
        result: Array = both << count >> 32 if left else both >> count
        return result

    return d.pure(shifted, *d.readers(d.kind()))


@executes("bfe")
def extract(d: Decoder) -> Action:
    kind = d.kind()
    bits, dtype = type_bits(kind), dtype_of(kind)

    def field(a: Array, start: Array, length: Array) -> Array:
        start, length = (np.minimum(each & 255, bits).astype(dtype) for each in (start, length))
        spare = bits - length
        return np.where(length == 0, 0, a >> start << spare >> spare)

    return d.pure(field, d.reader(d.operands[1], kind), *d.readers("u32", 2))


@executes("bfi")
def insert(d: Decoder) -> Action:
    kind = d.kind()

    def inserted(a: Array, b: Array, start: Array, length: Array) -> Array:
        start, length = ((each & 255).astype(a.dtype) for each in (start, length))
        hole = ~(~np.zeros_like(a) << length) << start
        result: Array = b & ~hole | a << start & hole
        return result

    return d.pure(inserted, *d.readers(kind)[:2], *d.readers("u32", 3))


@executes("popc clz brev bfind")
def scan_bits(d: Decoder) -> Action:
    as_shift, kind = d.take("shiftamt"), d.kind()
    bits = type_bits(kind)

    def highest(a: int) -> int:
        found = (~a if a < 0 else a).bit_length() - 1
        return bits - 1 - found if as_shift and found >= 0 else found

    functions = {"popc": int.bit_count, "clz": lambda a: bits - a.bit_length(), "bfind": highest}
    functions["brev"] = lambda a: int(f"{a:0{bits}b}"[::-1], 2)
    return d.pure(_exact(functions[d.name], kind if d.name == "brev" else "u32"), *d.readers(kind))


@executes("prmt")
def permute(d: Decoder) -> Action:
    def permuted(a: Array, b: Array, choice: Array) -> Array:
        both, result = b.astype(np.uint64) << 32 | a, np.zeros(len(a), np.uint64)
        for at in range(4):
            byte = both >> (choice >> 4 * at & 7) * 8 & 255
            result |= np.where(choice >> 4 * at & 8, (byte >> 7) * 255, byte) << 8 * at
        return result

    return d.pure(permuted, *d.readers(d.kind()))


@executes("dp4a")
def dot_product(d: Decoder) -> Action:
    first, second = (dtype_of(f"{d.kind()[0]}8") for _ in "ab")

    def summed(a: Array, b: Array, c: Array) -> Array:
        products = a.copy().view(first).astype(np.int64) * b.copy().view(second)
        total: Array = products.reshape(-1, 4).sum(axis=1) + c
        return total

    return d.pure(summed, *d.readers("b32"))


@executes("mul24 mad24")
def multiply_24_bits(d: Decoder) -> Action:
    shift, kind = 16 * (d.take("lo hi") == "hi"), d.kind()

    def product(a: Array, b: Array, *c: Array) -> Array:
        x, y = ((each << 8 >> 8).astype(np.int64) for each in (a, b))
        return sum(c, x * y >> shift)

    return d.pure(product, *d.readers(kind))


@executes("lop3")
def look_up(d: Decoder) -> Action:
    def looked_up(a: Array, b: Array, c: Array, table: Array) -> Array:
        result = np.zeros_like(a)
        for row in (row for row in range(8) if table[0] >> row & 1):
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        return result

    return d.pure(looked_up, *d.readers(d.kind()))


@executes("selp")
def choose(d: Decoder) -> Action:
    kind = d.kind()
    a, b = (d.reader(term, kind if is_float(kind) else untyped(kind)) for term in d.operands[1:3])
    return d.pure(np.where, d.reader(d.operands[3], "pred"), a, b)


@executes("setp set")
def compare(d: Decoder) -> Action:
    result = d.kind() if d.name == "set" else "pred"
    kind, combine = d.kind(), LOGIC.get(d.take("and or xor"))
    lane, lanes = kind.removesuffix("x2"), 1 + kind.endswith("x2")
    test, dtype = comparison(d, lane), dtype_of(lane)
    a, b = (d.reader(term, kind) for term in d.operands[1:3])
    other = d.reader(d.operands[3], "pred") if combine else None
    writers = [d.writer(term) for term in d.items(d.operands[0])]
    width = type_bits(result) // lanes
    true = int(narrow(np.ones(1), result.removesuffix("x2"))[0]) if is_float(result) else (1 << width) - 1

    def step(mask: Mask) -> None:
        if lanes == 2:
            halves = (np.ascontiguousarray(each()).view(dtype) for each in (a, b))
            values = list(test(*halves).reshape(-1, 2).T)
        else:
            holds = test(a(), b())
            values = [holds] if len(writers) == 1 else [holds, ~holds]
        if combine and other:
            values = list(map(partial(combine, other()), values))
        if result != "pred":
            values = [
                np.sum([each * np.uint32(true << width * at) for at, each in enumerate(values)], axis=0)
            ]
        for write, value in zip(writers, values, strict=True):
            write(value, mask)

    return step


@executes("mov")
def move(d: Decoder) -> Action:
    kind = d.kind()
    to, source = d.operands
    parts = d.items(to if isinstance(to, Group) else source)
    piece = f"b{type_bits(kind) // len(parts)}" if len(parts) > 1 else kind
    dtype, whole, size = dtype_of(piece), dtype_of(kind), d.block.size * len(parts)
    places = [(slice(at, None, len(parts)), part) for at, part in enumerate(parts)]
    if isinstance(source, Group):
        write, readers = d.writer(to), [(at, d.reader(each, piece)) for at, each in places]

        def pack(mask: Mask) -> None:
            pieces = np.empty(size, dtype)
            for at, read in readers:
                pieces[at] = read()
            write(pieces.view(whole), mask)

        return pack
    read = d.reader(source, kind)
    if not isinstance(to, Group):
        write = d.writer(to)
        return lambda mask: write(read(), mask)
    writers = [(at, d.writer(each)) for at, each in places]

    def unpack(mask: Mask) -> None:
        pieces = np.ascontiguousarray(read()).view(dtype)
        for at, write in writers:
            write(pieces[at], mask)

    return unpack
