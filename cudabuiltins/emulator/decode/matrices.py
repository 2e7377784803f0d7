"""`mma.sync` and the instructions that move its matrices, whose elements are spread over a warp's lanes."""

import re
from functools import cache
from typing import NamedTuple

from cudabuiltins.emulator.decode.decoder import Decoder, decodes, items
from cudabuiltins.emulator.decode.elements import ELEMENTS, check_kinds, take_kinds
from cudabuiltins.emulator.decode.floating import FORMATS
from cudabuiltins.emulator.decode.memory import access, address_of
from cudabuiltins.emulator.operations import Code, Flag, Op
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Term, type_bits

_SHAPE = re.compile(r"m\d+n\d+k\d+")
#: The bits that a dense row of A can have in `mma`.
_ROW_BITS = (128, 256)


def together(d: Decoder, code: int, **fields: int) -> Op:
    """Emit an operation that a whole warp executes, at this very instruction."""
    d.take("sync")
    d.take("aligned")
    return d.emit(code, e=d.constant(2**32 - 1), twin=d.unit.twin((d.index, len(d.ops))), **fields)


def _rows(d: Decoder) -> int:
    """The first of four adjacent registers."""
    return d.unit.registers.named("rows", 4)


def _half(register: int, lane: int, half: int) -> int:
    """The place of 16 bits in some adjacent registers."""
    return (32 * register + lane) * 4 + half


@cache
def _cells(count: int, is_transposed: bool) -> list[tuple[int, int]]:
    """Each element's place in the fragments and in the rows.

    Lane 8m + r has row r of matrix m, in four registers.
    """
    cells = []
    for matrix in range(count):
        for lane in range(32):
            for half in range(2):
                row, column = lane // 4, 2 * (lane % 4) + half
                if is_transposed:
                    row, column = column, row
                cells.append((_half(matrix, lane, half), _half(column // 2, 8 * matrix + row, column % 2)))
    return cells


def _rearrange(d: Decoder, targets: list[int], places: list[int]) -> None:
    together(d, Code.REARRANGE, a=_rows(d), first=d.unit.listed([*targets, *places]), count=len(targets))


@decodes("ldmatrix stmatrix")
def move_matrices(d: Decoder) -> None:
    count, is_transposed = d.choose({"x1": 1, "x2": 2, "x4": 4}), bool(d.take("trans"))
    if not (d.take("m8n8") and d.take("b16")):
        raise Unsupported("only 8 x 8 matrices of 16-bit elements are modelled")
    is_load = d.name == "ldmatrix"
    terms = items(d.term(0 if is_load else -1))
    if len(terms) != count:
        raise Unsupported("an operand has the wrong number of registers")
    place = address_of(d, d.term(), d.space()) | {"flags": Flag.WARP_WIDE}
    if count < 4:
        place["guard"] = d.unit.registers.preset(tuple(int(lane < 8 * count) for lane in range(32)))
    cells, rows = _cells(count, is_transposed), [_rows(d) + at for at in range(4)]
    if is_load:
        together(d, Code.CONVERGE)
        access(d, Code.LOAD, rows, 32, **place)
        _rearrange(d, [d.register_of(each) for each in terms], [in_rows for _, in_rows in cells])
        return
    for row, term in zip(rows, terms, strict=False):
        d.move(row, d.value_of(term), 32)
    sources = {in_rows: fragment for fragment, in_rows in cells}
    stored = [d.temporary() for _ in rows]
    halves = (_half(at, lane, half) for at in range(4) for lane in range(32) for half in range(2))
    _rearrange(d, stored, [sources.get(each, 0) for each in halves])
    access(d, Code.STORE, stored, 32, **place)
    together(d, Code.CONVERGE)


@decodes("movmatrix")
def transpose(d: Decoder) -> None:
    if not (d.take("m8n8") and d.take("trans") and d.take("b16")):
        raise Unsupported("only 8 x 8 matrices of 16-bit elements are modelled")
    target = d.target()
    d.move(_rows(d), d.source(), 32)
    _rearrange(
        d,
        [target],
        [
            _half(0, 4 * (2 * (lane % 4) + half) + lane // 8, lane // 4 % 2)
            for lane in range(32)
            for half in range(2)
        ],
    )


class Shape(NamedTuple):
    m: int
    n: int
    k: int

    @classmethod
    def named(cls, word: str) -> "Shape":
        return cls(*map(int, re.findall(r"\d+", word)))

    @classmethod
    def taken_from(cls, d: Decoder) -> "Shape":
        if word := d.take(" ".join(filter(_SHAPE.fullmatch, d.words))):
            return cls.named(word)
        raise Unsupported("it lacks a shape")


def register_count(rows: int, columns: int, kind: str) -> int:
    return rows * columns * min(ELEMENTS[kind].bits if kind in ELEMENTS else type_bits(kind), 32) // 1024


def multiply(
    d: Decoder,
    shape: Shape,
    kinds: tuple[str, str, str],
    operands: list[tuple[Term, ...]],
    is_sparse: bool = False,
) -> None:
    """Emit a product, given the types of the sums, A and B, and the registers of D, A, B and C."""
    (m, n, k), (result, left, right) = shape, kinds
    check_kinds(*kinds)
    sums, of_a = register_count(m, n, result), register_count(m, k // 2 if is_sparse else k, left)
    if list(map(len, operands)) != [sums, of_a, register_count(n, k, right), sums]:
        raise Unsupported("an operand has the wrong number of registers")
    kinds_read = (left, right, result)
    sources = [
        d.value_of(term, kind) for each, kind in zip(operands[1:], kinds_read, strict=True) for term in each
    ]
    listed = [m, n, k, ELEMENTS[left].code, ELEMENTS[right].code, *sources, *map(d.register_of, operands[0])]
    fields = {
        "result": FORMATS.get(result, 0),
        "width": type_bits(result),
        "flags": d.flags({"satfinite": Flag.FINITE}),
    }
    if is_sparse:
        fields |= {"a": d.source(), "mode": d.literal(), "flags": fields["flags"] | Flag.SPARSE}
    d.take("rn")
    together(d, Code.MULTIPLY_MATRICES, **d.listing(listed), **fields)


@decodes("mma")
def multiply_accumulate(d: Decoder) -> None:
    is_sparse, shape = bool(d.take("sp sp::ordered_metadata")), Shape.taken_from(d)
    is_row_by_column = d.take("row") and d.take("col")
    d.take("kind::f8f6f4")
    kinds = take_kinds(d)
    bits = ELEMENTS[kinds[1]].bits
    row_bits = shape.k * bits // (2 if is_sparse else 1)
    has_depth = shape.k in (4, 8, 16) if bits == 64 else row_bits in _ROW_BITS
    if not (is_row_by_column and shape[:2] in ((8, 8), (16, 8)) and has_depth and d.kind() == kinds[0]):
        raise Unsupported("this shape, layout or type of `mma` is not modelled")
    multiply(d, shape, kinds, [items(d.term()) for _ in range(4)], is_sparse)
