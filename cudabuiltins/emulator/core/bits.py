"""Masks of lanes, and integers of a stated width."""

from cudabuiltins.emulator.core.c import (
    cast,
    cfunc,
    exceptval,
    first_lane,
    i64,
    memcpy,
    pointer,
    ref,
    sizeof,
    u32,
    u64,
)
from cudabuiltins.emulator.operations import Flag, Op

ALL_LANES = 0xFFFFFFFF
ALL_BITS = 0xFFFFFFFFFFFFFFFF


@cfunc
@exceptval(check=False)
def bit(lane: i64) -> u32:
    return cast(u32, 1) << lane


@cfunc
@exceptval(check=False)
def low_bits(count: i64) -> u64:
    """A mask of 1 to 64 bits."""
    return ALL_BITS >> 64 - count


@cfunc
@exceptval(check=False)
def sign_of(op: ref[Op], bits: i64) -> u64:
    """The sign bit of a value of this width, or 0 if the operation is unsigned."""
    return cast(u64, 1) << bits - 1 if op.flags & Flag.SIGNED else 0


@cfunc
@exceptval(check=False)
def extended(value: u64, kept: u64, sign: u64) -> u64:
    return (value & kept ^ sign) - sign


@cfunc
@exceptval(check=False)
def true_lanes(predicates: pointer[u64]) -> u32:
    lanes: u32 = 0
    for lane in range(32):
        lanes |= cast(u32, predicates[lane] & 1) << lane
    return lanes


@cfunc
@exceptval(check=False)
def lanes_equal_to(values: pointer[u64], wanted: u64, kept: u64) -> u32:
    lanes: u32 = 0
    for lane in range(32):
        lanes |= cast(u32, (values[lane] ^ wanted) & kept == 0) << lane
    return lanes


@cfunc
def copy_lanes(to: pointer[u64], values: pointer[u64], lanes: u32) -> None:
    if lanes == ALL_LANES:
        memcpy(to, values, 32 * sizeof(u64))
        return
    while lanes:
        lane = first_lane(lanes)
        to[lane] = values[lane]
        lanes &= lanes - 1


@cfunc
def fill_lanes(to: pointer[u64], value: u64, lanes: u32) -> None:
    if lanes == ALL_LANES:
        for lane in range(32):
            to[lane] = value
        return
    while lanes:
        to[first_lane(lanes)] = value
        lanes &= lanes - 1


@cfunc
def fill_words(to: pointer[u32], value: u32, lanes: u32) -> None:
    if lanes == ALL_LANES:
        for lane in range(32):
            to[lane] = value
        return
    while lanes:
        to[first_lane(lanes)] = value
        lanes &= lanes - 1


@cfunc
@exceptval(check=False)
def words_equal_to(words: pointer[u32], wanted: u32) -> u32:
    differences: u32 = 0
    for lane in range(32):
        differences |= words[lane] ^ wanted
    if not differences:
        return ALL_LANES
    lanes: u32 = 0
    for lane in range(32):
        lanes |= cast(u32, words[lane] == wanted) << lane
    return lanes
