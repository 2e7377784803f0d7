"""Tells the padding in an array of structs from data that was never written. PTX does not say."""

from cudabuiltins.emulator.checks.shadow import WRITTEN, Shadow, cell_in
from cudabuiltins.emulator.core.c import bint, cfunc, i64
from cudabuiltins.emulator.core.state import Access
from cudabuiltins.emulator.operations import Code

LONGEST_PADDING, LARGEST_STRUCT = 15, 256


@cfunc
def looks_like_padding(shadow: Shadow, access: Access, lane: i64, offset: i64, end: i64) -> bint:
    """Padding is read as bytes or along with a member, and is a short hole that other structs have too."""
    if access.op.code != Code.LOAD or not (
        access.op.width == 8 or is_written_at(shadow, access.offsets[lane], end)
    ):
        return False
    start = offset
    while start > 0 and offset - start < LONGEST_PADDING and not is_written_at(shadow, start - 1, end):
        start -= 1
    if not is_written_at(shadow, start - 1, end):
        return False
    for stride in range(4, LARGEST_STRUCT + 1, 4):
        if starts_short_hole(shadow, start - stride, end) or starts_short_hole(shadow, start + stride, end):
            return True
    return access.op.width == 8 and end <= LARGEST_STRUCT  # There is no room for an array.


@cfunc
def starts_short_hole(shadow: Shadow, start: i64, end: i64) -> bint:
    if start >= end or is_written_at(shadow, start, end) or not is_written_at(shadow, start - 1, end):
        return False
    after = start + 1
    while after < end and after - start <= LONGEST_PADDING and not is_written_at(shadow, after, end):
        after += 1
    return after - start <= LONGEST_PADDING


@cfunc
def is_written_at(shadow: Shadow, offset: i64, end: i64) -> bint:
    return 0 <= offset < end and cell_in(shadow.page_at(offset, 4), offset).state & WRITTEN != 0
