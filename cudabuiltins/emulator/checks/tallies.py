"""Hands each fault of a cluster to plain Python once, and after that only counts its threads."""

from typing import Any

from cudabuiltins.emulator.core.c import (
    array,
    cast,
    cclass,
    cfunc,
    count_ones,
    exceptval,
    final,
    first_lane,
    i32,
    i64,
    ref,
    u8,
    u32,
    u64,
)
from cudabuiltins.emulator.operations import MOST_BLOCKS, Op


@final
@cclass
class Tally:
    fault: Any
    #: The label of the values that it leaves in doubt, or 0.
    label: u8
    threads = array(u32, 32 * MOST_BLOCKS)

    @cfunc
    def count(self, warp: i64, lanes: u32) -> None:
        if lanes & ~self.threads[warp]:
            self.fault.count += count_ones(lanes & ~self.threads[warp])
            self.threads[warp] |= lanes


@final
@cclass
class Tallies:
    #: It names the causes, and returns a fault for each.
    judge: Any
    _by_key: dict[int, Tally]
    by_fault: dict[Any, Tally]

    def __init__(self) -> None:
        self._by_key, self.by_fault = {}, {}

    @cfunc
    def reset(self) -> None:
        self._by_key.clear()
        self.by_fault.clear()

    @cfunc
    def known(self, key: u64) -> Tally:
        return cast(Tally, self._by_key.get(key))

    @cfunc
    def enter(self, key: u64, fault: Any) -> Tally:
        if fault not in self.by_fault:
            self.by_fault[fault] = Tally()
        tally: Tally = self.by_fault[fault]
        tally.fault, tally.label = fault, fault.label
        self._by_key[key] = tally
        return tally

    @cfunc
    def misuse(self, kind: i32, warp: i64, op: ref[Op], lanes: u32, facts: tuple[Any, ...]) -> None:
        key = tally_key(kind, op.instruction, 0)
        tally = self.known(key)
        if tally is None:
            tally = self.enter(
                key, self.judge.misuse(kind, op.instruction, 32 * warp + first_lane(lanes), facts)
            )
        tally.count(warp, lanes)


@cfunc
@exceptval(check=False)
def tally_key(kind: u64, first: u64, second: u64) -> u64:
    return kind << 52 | first << 26 | second
