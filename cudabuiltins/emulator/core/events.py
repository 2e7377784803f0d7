"""The events of a cluster. An event is a direct call, and this listener ignores all that it can."""

from typing import Any

from cudabuiltins.emulator.core.c import bint, cclass, cfunc, i32, i64, ref, u32
from cudabuiltins.emulator.core.state import Access, Mbarrier, Warp
from cudabuiltins.emulator.operations import Op
from cudabuiltins.emulator.stops import Halt


@cclass
class Listener:
    @cfunc
    def start(self, number: i64) -> None:
        """The cluster of this number begins."""

    @cfunc
    def read(self, access: Access) -> None:
        """Shared or global memory is read, by a thread or by its copy."""

    @cfunc
    def write(self, access: Access) -> None:
        """Shared or global memory is written, by a thread or by its copy."""

    @cfunc
    def update(self, access: Access, written: u32) -> None:
        """An atomic reads memory, and some of its lanes write it."""

    @cfunc
    def read_tile(self, access: Access, is_kept_elsewhere: bint) -> None:
        """The tensor cores read shared memory, or they or a warp read tensor memory.

        It need not be kept if a write of the same tile follows, or its warpgroup has read that already.
        """

    @cfunc
    def write_tile(self, access: Access) -> None:
        """Tensor memory is written, or freed."""

    @cfunc
    def step(self, warp: Warp, op: ref[Op]) -> None:
        """In a kernel with asynchronous products, any operation is about to run."""

    @cfunc
    def multiply(self, first: Warp) -> None:
        """The warpgroup that starts with this warp issues a product."""

    @cfunc
    def use_map(self, access: Access) -> None:
        """A copy or a fence names a tensor map in global memory."""

    @cfunc
    def commit(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        """A group of copies or of products is closed."""

    @cfunc
    def wait(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        """All but the newest `op.size` groups complete."""

    @cfunc
    def fence(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        """A fence of any kind is passed, or a wait for accesses to tensor memory."""

    @cfunc
    def converge(self, warp: Warp, lanes: u32) -> None:
        """These lanes execute a collective operation together."""

    @cfunc
    def synchronise(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        """These lanes pass a warp barrier."""

    @cfunc
    def arrive_at(self, number: i64, warp: Warp) -> None:
        """A warp arrives at a named barrier."""

    @cfunc
    def dismiss(self, rank: i64, number: i64, op: ref[Op], waiting: u32, is_whole: bint) -> None:
        """A named barrier lets the warps of `waiting` go.

        It is whole if all others count as having exited.
        """

    @cfunc
    def arrive_in_cluster(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        """These lanes arrive at the cluster's barrier."""

    @cfunc
    def dismiss_cluster(self) -> None:
        """All threads that have not exited have arrived there."""

    @cfunc
    def wait_in_cluster(self, warp: Warp, op: ref[Op], lanes: u32) -> None:
        """These lanes pass that barrier."""

    @cfunc
    def exit(self, warp: Warp, lanes: u32) -> None:
        """These lanes end."""

    @cfunc
    def finish(self, rank: i64, is_last: bint) -> None:
        """A block's last thread has ended."""

    @cfunc
    def make(self, access: Access, mbarrier: Mbarrier) -> None:
        """An mbarrier is initialised. `write` is told as well, and of an invalidation."""

    @cfunc
    def use(self, access: Access, mbarrier: Mbarrier) -> None:
        """An mbarrier is used in any other way."""

    @cfunc
    def arrive_on(self, access: Access, mbarrier: Mbarrier, count: i64) -> None:
        """Threads arrive on an mbarrier, or hand it their copies."""

    @cfunc
    def deliver(self, access: Access, mbarrier: Mbarrier, size: i64) -> None:
        """Bytes are counted as having arrived."""

    @cfunc
    def complete(self, access: Access, mbarrier: Mbarrier) -> None:
        """A phase is about to complete."""

    @cfunc
    def observe(self, access: Access, mbarrier: Mbarrier) -> None:
        """A wait on an mbarrier succeeds."""

    @cfunc
    def misuse(self, kind: i32, warp: Warp, op: ref[Op], lanes: u32, facts: tuple[Any, ...]) -> None:
        """These lanes do something undefined."""

    @cfunc
    def refuse(self, kind: i32, warp: Warp, op: ref[Op], lanes: u32, facts: tuple[Any, ...]) -> None:
        """A misuse that the launch cannot go on from."""
        self.misuse(kind, warp, op, lanes, facts)
        raise Halt
