"""`wmma`. The manual does not say which lane holds what, so its fragments are laid out as those of `mma`."""

import re

import numpy as np

from cudabuiltins.emulator.decoding import Action, Decoder, Flow, Step, dtype_of, executes, untyped
from cudabuiltins.emulator.faults import Mask, Unsupported
from cudabuiltins.emulator.handlers.accesses import place_of
from cudabuiltins.emulator.handlers.matrices import Product, layout, whole_warps
from cudabuiltins.ptx.syntax import type_bits


@executes("wmma")
def warp_matrices(d: Decoder) -> Step:
    members, what = whole_warps(d), d.take("load store mma")
    shape = d.take("m16n16k16 m32n8k16 m8n32k16 m16n16k8 m8n8k4")
    if not (what and shape):
        raise Unsupported("this shape of `wmma` is not modelled")
    m, n, k = map(int, re.findall(r"\d+", shape))
    action = _multiply(d, m, n, k) if what == "mma" else _move(d, what == "load", m, n, k)
    return Step(action, Flow.COLLECTIVE, members=members)


def _multiply(d: Decoder, m: int, n: int, k: int) -> Action:
    for _ in "ab":  # The loads have dealt with the orders.
        d.take("row col")
    d.take("rn")
    saturates, result = bool(d.take("satfinite")), d.kind()
    left, right = (d.kind(), d.kind()) if len(d.words) > 1 else ("f16", "f16")
    added = d.kind()
    if result != added:
        raise Unsupported("a `wmma` that changes its accumulator's type is not modelled")
    product = Product(result, left, right, m, n, k, saturates)
    # A fragment of `f16` has spare registers, which repeat the others.
    sizes = (m * k * type_bits(left), n * k * type_bits(right), m * n * type_bits(result))
    a, b, c = (
        d.gatherer(d.items(operand)[: size // 32 // type_bits(kind)], kind)
        for operand, size, kind in zip(d.operands[1:], sizes, product.kinds[1:], strict=True)
    )
    write, compute = d.scatterer(d.items(d.operands[0])), product.sums(d.block.size, a, b, c, [(0, 0)])
    return lambda mask: write(compute(), mask)


def _move(d: Decoder, loads: bool, m: int, n: int, k: int) -> Action:
    block, which, by_rows = d.block, d.take("a b c d"), d.take("row col") == "row"
    (space, bases), kind = place_of(d, d.operands[loads]), d.kind()
    rows, columns = {"a": (m, k), "b": (n, k)}.get(which, (m, n))  # B is held transposed.
    by_rows ^= which == "b"
    element, word = dtype_of(untyped(kind)), "b64" if kind == "f64" else "b32"
    run = max(32 // type_bits(kind), 1) if which in "ab" else 2
    # For each element of a lane's fragment, and each thread: its place in the matrix.
    places = layout(rows, columns, run, 32).argsort(axis=None).reshape(-1, 32, run).transpose(0, 2, 1)
    row, column = divmod(np.tile(places.reshape(-1, 32), block.size // 32), columns)
    line, within = (row, column) if by_rows else (column, row)
    strides = d.reader(d.operands[2] if d.operands[2:] else columns if by_rows else rows, "s32")
    registers = d.items(d.operands[not loads])
    read, write = d.gatherer(registers, word), d.scatterer(registers) if loads else None

    def step(mask: Mask) -> None:
        threads = block.active(mask)
        addresses = bases(mask) + (line * strides() + within)[:, threads] * element.itemsize
        if write:
            data = np.hstack([block.load(space, each, threads, element.itemsize, d.pc) for each in addresses])
            words = data.view(dtype_of(word)).T
            write(d.spread(np.tile(words, (len(registers) // len(words), 1)), mask), mask)
        else:
            data = np.array(read()).T[threads].copy().view(element)
            for each, values in zip(addresses, data.T, strict=True):
                block.store(space, each, threads, values[:, None].copy().view(np.uint8), d.pc)

    return step
