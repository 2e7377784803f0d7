"""The reads that a later write turns out to race with.

Their values were used before the race could be known. So one pass collects them, and a second pass, which
takes the same course, follows their values. A collision of their hashes can only make one seem harmful.
"""

from cudabuiltins.emulator.core.arena import Arena
from cudabuiltins.emulator.core.c import (
    bint,
    cast,
    cclass,
    cfunc,
    declare,
    exceptval,
    final,
    pointer,
    u8,
    u64,
)

SUSPECT_BITS = 22


@final
@cclass
class Suspects:
    is_following = declare(bint, visibility="public")
    _labels: pointer[u8]
    _arena: Arena

    def __init__(self) -> None:
        self._arena = Arena()
        self._labels = cast(pointer[u8], self._arena.take(1 << SUSPECT_BITS))

    @cfunc
    @exceptval(check=False)
    def slot(self, cluster: u64, barriers: u64, thread: u64, offset: u64) -> pointer[u8]:
        """The label of a thread's reads of a word, after so many barriers of the whole block."""
        key = ((cluster << 14 ^ barriers) << 14 | thread) << 22 | offset >> 2
        return self._labels + ((key ^ key >> 29) * cast(u64, 0x7FB5D329728EA185) >> 64 - SUSPECT_BITS)
