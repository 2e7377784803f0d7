"""`mma.sync` and the instructions that move its matrices, whose elements are spread over a warp's lanes."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, islice
from math import prod
from typing import NamedTuple

import numpy as np

from cudabuiltins.emulator.decoding import Decoder, Flow, Gatherer, Reader, Step, executes
from cudabuiltins.emulator.faults import Array, Mask, Unsupported
from cudabuiltins.emulator.floats import narrow, widen
from cudabuiltins.emulator.handlers.accesses import place_of
from cudabuiltins.ptx.syntax import type_bits

_SHAPES = {
    **dict.fromkeys(("f16", "bf16"), ("m16n8k8", "m16n8k16")),
    **dict.fromkeys(("s8", "u8"), ("m8n8k16", "m16n8k16", "m16n8k32")),
    "tf32": ("m16n8k4", "m16n8k8"),
    "f64": ("m8n8k4",),
}
_LONGEST_RUN = 63


def whole_warps(d: Decoder) -> Reader:
    d.take("sync")
    d.take("aligned")
    if d.block.size % 32:
        raise Unsupported("it needs whole warps, and the block's size is no multiple of 32")
    return d.reader(0xFFFFFFFF, "u32")


@executes("ldmatrix stmatrix")
def move_matrices(d: Decoder) -> Step:
    block, members, loads = d.block, whole_warps(d), d.name == "ldmatrix"
    count, transposed = int(d.take("x1 x2 x4")[1]), d.take("trans")
    if not (d.take("m8n8") and d.take("b16")):
        raise Unsupported("only 8 x 8 matrices of 16-bit elements are modelled")
    space, addresses = place_of(d, d.operands[loads])
    registers = d.items(d.operands[not loads])
    read, write = d.gatherer(registers, "b32"), d.scatterer(registers) if loads else None
    has_row = block.everyone & 31 < 8 * count  # Lane 8m + r gives the address of row r of matrix m.
    order = (1, 0, 3, 2) if transposed else (1, 0, 2, 3)

    def step(mask: Mask) -> None:
        rows = mask if count == 4 else has_row if mask is None else has_row & mask
        threads = block.active(rows)
        data: Array
        if write:
            data = (
                block.load(space, addresses(rows), threads, 16, d.pc).view(np.uint16).reshape(-1, count, 8, 8)
            )
            fragments = np.ascontiguousarray(data.transpose(order)).reshape(count, -1).view(np.uint32)
            write(d.spread(fragments, mask), mask)
        else:
            data = (
                np.array([each[block.active(mask)] for each in read()])
                .view(np.uint16)
                .reshape(count, -1, 8, 8)
            )
            data = np.ascontiguousarray(data.transpose(order)).reshape(-1, 8)
            block.store(space, addresses(rows), threads, data.view(np.uint8), d.pc)

    return Step(step, Flow.COLLECTIVE, members=members)


@executes("movmatrix")
def transpose(d: Decoder) -> Step:
    members = whole_warps(d)
    for word in ("m8n8", "trans", "b16"):
        d.take(word)

    def transposed(rows: Array) -> Array:
        return rows.copy().view(np.uint16).reshape(-1, 8, 8).transpose(0, 2, 1).ravel().view(np.uint32)

    return Step(d.pure(transposed, *d.readers("b32")), Flow.COLLECTIVE, members=members)


@cache
def layout(rows: int, columns: int, run: int, threads: int) -> Array:
    """Where each element of each warp's matrix is, in an array by register, thread and element of a run.

    A lane holds `run` adjacent elements of row `lane // 4`. Registers go down the rows first.
    """
    warp, row, column = np.indices((threads // 32, rows, columns))
    register = row // 8 + rows // 8 * (column // (4 * run))
    thread = 32 * warp + 4 * (row % 8) + column // run % 4
    index: Array = (register * threads + thread) * run + column % run
    return index


@cache
def _halves(kind: str) -> Array:
    """The value of every 16-bit pattern. Looking it up is several times as fast as converting."""
    return widen(np.arange(1 << 16, dtype=np.uint16), kind)


def _numbers(bits: Array, kind: str) -> Array:
    if kind[0] in "su":
        return bits.view(f"{kind[0].replace('s', 'i')}1").astype(np.float64)
    if kind == "tf32":
        return widen(bits & 0xFFFFE000, kind)
    return widen(bits, kind) if kind == "f64" else _halves(kind).take(bits.view(np.uint16))


class Product(NamedTuple):
    """The types and sizes of an `mma`."""

    result: str
    left: str
    right: str
    m: int
    n: int
    k: int
    saturates: bool

    @property
    def kinds(self) -> list[str]:
        """Of the registers of each operand."""
        word, total = (
            "b64" if self.left == "f64" else "b32",
            "b32" if self.result in ("f16", "f32") else self.result,
        )
        return [total, word, word, total]

    def sums(
        self, threads: int, a: Gatherer, b: Gatherer, c: Gatherer, pairs: Sequence[tuple[int, int]]
    ) -> Callable[[], Array]:
        """Gives a row for each register of the results.

        `a` and `b` may hold several fragments each, and `pairs` says which two go with each fragment of `c`.
        All are multiplied at once, as blocks of two larger matrices.
        """
        result, left, right, m, n, k, saturates = self
        counts = [max(side) + 1 for side in zip(*pairs, strict=True)]
        rows, columns = (
            np.concatenate([index + at * index.size for at in range(count)], axis=1)
            for kind, length, count in zip((left, right), (m, n), counts, strict=True)
            for index in [layout(length, k, max(32 // type_bits(kind), 1), threads)]
        )
        columns = columns.transpose(0, 2, 1).copy()
        places = np.arange(threads // 32 * m * n * prod(counts)).reshape(-1, counts[0], m, counts[1], n)
        order: Array = layout(m, n, 2, threads).argsort(axis=None).reshape(-1, threads, 2)
        # Two 16-bit results share a register, and wider ones take one each.
        order = (order if result == "f16" else order.transpose(0, 2, 1)).ravel()
        order = np.concatenate([places[:, i, :, j].take(order) for i, j in pairs])

        def compute() -> Array:
            x, y = _numbers(np.concatenate(a()), left), _numbers(np.concatenate(b()), right)
            product, added = (
                np.matmul(x.take(rows, mode="clip"), y.take(columns, mode="clip")).take(order, mode="clip"),
                np.concatenate(c()),
            )
            total: Array
            if result == "f32":
                product += added.view(np.float32)
                total = product.astype(np.float32).view(np.uint32)
            elif result == "s32":
                product += added
                total = (np.clip(product, -(2**31), 2**31 - 1) if saturates else product).astype(np.int64)
            else:
                total = narrow(product + _numbers(added, result), result).view(added.dtype)
            return total.reshape(-1, threads)

        return compute


@executes("mma")
def multiply_accumulate(d: Decoder) -> Step:
    """The sum is exact before its one rounding. The hardware's order of additions is not specified."""
    members = whole_warps(d)
    shape = d.take(" ".join(name for names in _SHAPES.values() for name in names))
    row_col, saturates = d.take("row") and d.take("col"), d.take("satfinite")
    d.take("rn")
    result, left, right, added = (d.kind() for _ in range(4))
    if not row_col or shape not in _SHAPES.get(left, ()) or result != added:
        raise Unsupported("this shape, layout or type of `mma` is not modelled")
    m, n, k = map(int, re.findall(r"\d+", shape))
    product = Product(result, left, right, m, n, k, bool(saturates))
    terms = [d.items(operand) for operand in d.operands]
    bits = [m * n * type_bits(result), m * k * type_bits(left), n * k * type_bits(right)]
    if [32 * len(each) * type_bits(kind) for each, kind in zip(terms, product.kinds, strict=True)] != [
        *bits,
        bits[0],
    ]:
        raise Unsupported("an operand has the wrong number of registers")
    a, b, c = map(d.gatherer, terms[1:], product.kinds[1:])
    write = d.scatterer(terms[0])
    alone = cache(lambda: product.sums(d.block.size, a, b, c, [(0, 0)]))
    together = cache(lambda: _fused(d, product))
    return Step(lambda mask: write(alone()(), mask), Flow.COLLECTIVE, 0, members, lambda: together()())


def _fused(first: Decoder, product: Product) -> Callable[[], int]:
    """Executes the longest run of these instructions in which none uses another's result."""
    results: dict[int, None] = {}
    addends: list[int] = []
    fragments: list[dict[tuple[int, ...], int]] = [{}, {}]
    pairs = []
    lengths = [len(first.items(operand)) for operand in first.operands]
    for d in chain([first], islice(first.repeats(), _LONGEST_RUN)):
        slots = [d.plain_slots(d.items(operand), "b32") for operand in d.operands]
        if list(map(len, slots)) != lengths or any(slot in results for each in slots for slot in each):
            break
        i, j = (
            known.setdefault(tuple(each), len(known))
            for known, each in zip(fragments, slots[1:3], strict=True)
        )
        pairs.append((i, j))
        results |= dict.fromkeys(slots[0])
        addends += slots[3]
    inputs = [[slot for fragment in known for slot in fragment] for known in fragments]
    wasteful = prod(map(len, fragments)) > 4 * len(pairs)
    if (
        product.result not in ("f16", "f32")
        or min(map(len, inputs)) < 2
        or wasteful
        or len(results) != len(addends)
    ):
        return lambda: 0
    a, b, c = map(first.gatherer_of, (*inputs, addends))
    compute, registers = product.sums(first.block.size, a, b, c, pairs), first.block.registers

    def run() -> int:
        for slot, row in zip(results, compute(), strict=True):
            registers[slot] = row
        return len(pairs)

    return run
