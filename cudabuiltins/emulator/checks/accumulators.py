"""Follows the registers that a warp's asynchronous products and loads of tensor memory are still to fill.

Compilers move such registers about, and ptxas drops the moves. So a move passes the state on, and only
another use needs the wait.
"""

from cudabuiltins.emulator.checks.clocks import (
    TENSOR_LOADED,
)
from cudabuiltins.emulator.checks.knowledge import Knowledge
from cudabuiltins.emulator.checks.tallies import Tallies
from cudabuiltins.emulator.core.arena import Arena
from cudabuiltins.emulator.core.bits import (
    ALL_LANES,
)
from cudabuiltins.emulator.core.c import (
    bint,
    cast,
    cclass,
    cfunc,
    final,
    i32,
    i64,
    memset,
    pointer,
    ref,
    sizeof,
    struct,
    u32,
)
from cudabuiltins.emulator.core.doubts import only_moves
from cudabuiltins.emulator.core.state import Grid, Warp
from cudabuiltins.emulator.operations import (
    FIRST_EFFECT,
    WGMMA_A_COUNT,
    WGMMA_REGISTERS,
    Code,
    Flag,
    Misuse,
    Op,
)


@struct
class PendingWrite:
    #: The number of the product or the load that fills a register, or 0, and that one's operation.
    number: u32
    op: ref[Op]
    #: How many fences had passed when an ordinary operation wrote it.
    fences: u32


@final
@cclass
class Accumulators:
    _grid: Grid
    _tallies: Tallies
    _knowledge: Knowledge
    _pending: pointer[PendingWrite]
    #: How many loads it has issued, and how many of them are complete.
    _loads: u32
    _loaded: u32
    _fences: u32
    #: Whether a fence has passed since its last wait for products.
    _is_fenced: bint
    _arena: Arena

    def __init__(self, grid: Grid, tallies: Tallies, knowledge: Knowledge) -> None:
        self._grid, self._tallies, self._knowledge, self._arena = grid, tallies, knowledge, Arena()
        self._pending = cast(
            pointer[PendingWrite], self._arena.take(grid.register_count * sizeof(PendingWrite))
        )

    @cfunc
    def reset(self) -> None:
        memset(self._pending, 0, self._grid.register_count * sizeof(PendingWrite))
        self._loads = self._loaded = self._fences = 0
        self._is_fenced = False

    @cfunc
    def step(self, warp: Warp, op: ref[Op]) -> None:
        pending = self._pending
        if op.code < FIRST_EFFECT:
            source = op.a if pending[op.a].number >= pending[op.b].number else op.b
            if pending[source].number and only_moves(op):
                pending[op.d] = pending[source]
                return
        if pending[op.a].number | pending[op.b].number | pending[op.c].number:
            self._use(op, op.a)
            self._use(op, op.b)
            self._use(op, op.c)
        pending[op.d].number, pending[op.d].fences = 0, self._fences
        if op.code >= FIRST_EFFECT:
            self._follow_effect(warp, op)

    @cfunc
    def _follow_effect(self, warp: Warp, op: ref[Op]) -> None:
        code, listed = op.code, self._grid.lists + op.first
        if code == Code.PRODUCT_FENCE:
            self._fences += 1
            self._is_fenced = True
        elif code == Code.WAIT and op.flags & Flag.PRODUCTS:
            self._is_fenced = False
        elif code == Code.GROUP_MULTIPLY:
            self._multiply(warp, op, listed)
        elif code == Code.TENSOR_LOAD:
            self._loads += 1
            self._fill(listed, op.count, self._loads, op)
        elif code == Code.STORE or code == Code.TENSOR_STORE:
            for at in range(op.count):
                self._use(op, listed[at])
        elif code == Code.LOAD:
            self._fill(listed, op.count, 0, op)
        elif code == Code.REARRANGE:
            for at in range(4):
                self._use(op, op.a + at)
            self._fill(listed, op.count, 0, op)

    @cfunc
    def _fill(self, registers: pointer[i32], count: i64, number: u32, op: ref[Op]) -> None:
        for at in range(count):
            self._pending[registers[at]] = PendingWrite(number, op, self._fences)

    @cfunc
    def _multiply(self, warp: Warp, op: ref[Op], listed: pointer[i32]) -> None:
        """Products may follow each other onto the same sums."""
        of_a, adds = listed[WGMMA_A_COUNT], warp.row(op.c)[0] & 1
        is_fresh: bint = not self._fences
        for at in range(op.count - WGMMA_REGISTERS if adds else of_a):
            write = self._pending[listed[WGMMA_REGISTERS + at]]
            is_fresh |= not write.number and write.fences == self._fences
            if at < of_a:
                self._use(op, listed[WGMMA_REGISTERS + at])
        if is_fresh and not self._is_fenced:
            self._tallies.misuse(Misuse.UNFENCED_PRODUCT, self._knowledge.warp, op, ALL_LANES, ())
        self._fill(
            listed + WGMMA_REGISTERS + of_a,
            op.count - WGMMA_REGISTERS - of_a,
            self._knowledge.product_count + 1,
            op,
        )

    @cfunc
    def _use(self, op: ref[Op], register: i64) -> None:
        """The hardware waits for a load whose values are used."""
        write, knowledge = self._pending[register], self._knowledge
        if not write.number:
            return
        if write.op.code == Code.TENSOR_LOAD:
            if write.number > self._loaded:
                self._loaded = self._loads
                knowledge.learn_done(TENSOR_LOADED)
        elif write.number > knowledge.products.times.done[0]:
            self._tallies.misuse(
                Misuse.BUSY_ACCUMULATOR, knowledge.warp, op, ALL_LANES, (write.op.instruction,)
            )
