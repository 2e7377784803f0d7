"""`ldmatrix`, `stmatrix` and `mma.sync`: matrices whose elements are spread over a warp's lanes."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from cudabuiltins.emulator.decoding import Decoder, Flow, Reader, Step, executes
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
#: Fragments as matrices, by the identity of their registers' arrays. Each is usually used several times.
_unpacked: dict[tuple[object, ...], tuple[Sequence[Array], Array]] = {}


def _whole_warps(d: Decoder) -> Reader:
    d.take("sync")
    d.take("aligned")
    if d.block.size % 32:
        raise Unsupported("it needs whole warps, and the block's size is no multiple of 32")
    return d.reader(0xFFFFFFFF, "u32")


@executes("ldmatrix stmatrix")
def move_matrices(d: Decoder) -> Step:
    block, members, loads = d.block, _whole_warps(d), d.name == "ldmatrix"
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


@cache
def _layout(rows: int, columns: int, run: int, threads: int) -> Array:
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


def _operand(d: Decoder, at: int, kind: str, rows: int, columns: int) -> Callable[[], Array]:
    terms, word = d.items(d.operands[at]), "b64" if kind == "f64" else "b32"
    index = _layout(rows, columns, max(32 // type_bits(kind), 1), d.block.size)
    index = index if at == 1 else index.transpose(0, 2, 1).copy()
    if index.size * type_bits(kind) != len(terms) * d.block.size * (64 if kind == "f64" else 32):
        raise Unsupported("an operand has the wrong number of registers")

    read, tag = d.gatherer(terms, word), (at, kind, rows)

    def matrix() -> Array:
        arrays = read()
        key = (tag, *map(id, arrays))
        known = _unpacked.get(key)
        if known is None:
            if len(_unpacked) > 64:
                _unpacked.clear()
            known = _unpacked[key] = (arrays, _numbers(np.concatenate(arrays), kind).take(index))
        return known[1]

    return matrix


@executes("mma")
def multiply_accumulate(d: Decoder) -> Step:
    """The sum is exact before its one rounding. The hardware's order of additions is not specified."""
    members, size = _whole_warps(d), d.block.size
    shape = d.take(" ".join(name for names in _SHAPES.values() for name in names))
    row_col, saturates = d.take("row") and d.take("col"), d.take("satfinite")
    d.take("rn")
    result, left, right, added = (d.kind() for _ in range(4))
    if not row_col or shape not in _SHAPES.get(left, ()) or result != added:
        raise Unsupported("this shape, layout or type of `mma` is not modelled")
    m, n, k = map(int, re.findall(r"\d+", shape))
    a, b = _operand(d, 1, left, m, k), _operand(d, 2, right, n, k)
    kind = "b32" if result in ("f16", "f32") else result
    read, write = d.gatherer(d.items(d.operands[3]), kind), d.scatterer(d.items(d.operands[0]))
    order: Array = _layout(m, n, 2, size).argsort(axis=None).reshape(-1, size, 2)
    # Two 16-bit results share a register, and wider ones take one each.
    order = (order if result == "f16" else order.transpose(0, 2, 1)).ravel()

    def step(mask: Mask) -> None:
        product, c = np.matmul(a(), b()).take(order), np.concatenate(read())
        if result == "f32":
            product += c.view(np.float32)
            total = product.astype(np.float32).view(np.uint32)
        elif result == "s32":
            total = (np.clip(product + c, -(2**31), 2**31 - 1) if saturates else product + c).astype(np.int64)
        else:
            total = narrow(product + _numbers(c, result), result).view(c.dtype)
        write(total.reshape(-1, size), mask)

    return Step(step, Flow.COLLECTIVE, members=members)
