"""Sparse matrices, of which half the elements are stored.

A row has a nibble for each 4 **units**, with the places of the two that are stored. A unit is an element, a
pair of 4-bit ones, or half of a 32-bit one.
"""

from cudabuiltins.emulator.core.c import (
    array,
    cfunc,
    double,
    exceptval,
    i64,
    memcpy,
    memset,
    pointer,
    ref,
    sizeof,
    u64,
)
from cudabuiltins.emulator.core.state import Warp
from cudabuiltins.emulator.operations import (
    Op,
)


@cfunc
@exceptval(check=False)
def nibbles_in(k: i64, bits: i64) -> i64:
    return k >> (1 if bits == 32 else 3 if bits == 4 else 2)


@cfunc
def spread_row(row: pointer[double], k: i64, bits: i64, nibbles: u64) -> None:
    """Move the stored elements, which fill the first half of a row, to their places."""
    stored = array(double, 64)
    memcpy(stored, row, (k >> 1) * sizeof(double))
    memset(row, 0, k * sizeof(double))
    unit: i64 = 2 if bits == 4 else 1
    for at in range(k >> 1):
        if bits == 32:
            row[2 * at + (nibbles >> 4 * at + 1 & 1)] = stored[at]
        else:
            number = at // unit
            row[(4 * (number >> 1) + (nibbles >> 2 * number & 3)) * unit + at % unit] += stored[at]


@cfunc
def spread_fragment(warp: Warp, op: ref[Op], metadata: i64, tile: pointer[double], k: i64, bits: i64) -> None:
    """The four lanes of a row hold its nibbles and those of the row 8 below. `mode` selects among them."""
    words, count = warp.row(metadata), nibbles_in(k, bits)
    for row in range(16):
        quad, is_lower = words + 4 * (row & 7), row >> 3
        nibbles: u64
        if bits >= 16:
            first = op.mode * (count >> 2)
            nibbles = quad[first & 3] >> 16 * is_lower & 0xFFFF | quad[first + 1 & 3] >> 16 * is_lower << 16
        else:
            first = 2 * op.mode + is_lower
            nibbles = quad[first & 3] & 0xFFFFFFFF | quad[first + 2 & 3] << 32
        spread_row(tile + row * k, k, bits, nibbles)
