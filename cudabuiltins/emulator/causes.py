"""Says why a copy is not complete for the thread that reads it."""

from cudabuiltins.emulator.clocks import Clocks, Stream
from cudabuiltins.emulator.faults import Fault
from cudabuiltins.emulator.mbarriers import Barrier
from cudabuiltins.emulator.ordering import Copy

_ISSUED = "the copy is issued here"


class Causes:
    def __init__(self, clocks: Clocks, copies: Stream, bulk: Stream, barriers: dict[int, Barrier]) -> None:
        self._clocks, self._copies, self._bulk, self._barriers = clocks, copies, bulk, barriers

    def diagnose(self, copy: Copy, reader: int, pc: int, place: str) -> Fault:
        def fault(rule: str, why: str, cure: str, *others: tuple[int, str]) -> Fault:
            return Fault(rule, f"{place} is read {why}", cure, pc, reader, ((copy.pc, _ISSUED), *others))

        plain = copy.actor == self._clocks.copies + copy.thread
        stream, name = (self._copies, "cp.async") if plain else (self._bulk, "cp.async.bulk")
        barrier = next((each for each in self._barriers.values() if each.column == copy.actor), None)
        if plain and stream.handed[copy.thread] >= copy.time:
            barrier = self._barriers.get(int(stream.barrier[copy.thread]))
        wait = stream.last_wait(copy.thread)
        if barrier and barrier.stale[reader] >= 0:
            cure = "flip the parity for each use of the barrier: `phase & 1`"
            why = "after a wait that names a phase which had ended before the copy"
            return fault("wrong-parity", why, cure, (int(barrier.stale[reader]), "this wait returns at once"))
        if self._clocks.known[:, copy.actor].max() >= copy.time:
            why = f"with no barrier after the wait; thread {copy.thread} issued its copy"
            cure = "a wait serves its own thread only; put `__syncthreads()` after it and before the read"
            return fault(
                "read-without-barrier",
                why,
                cure,
                (barrier.waited_at if barrier else wait.pc, "the wait is here"),
            )
        if barrier:
            why = "before the barrier's phase that completes its copy is waited for"
            return fault(
                "read-before-wait", why, "wait on the mbarrier first, in a loop until the wait succeeds"
            )
        if wait.issued < copy.time:
            cure = f"commit the copy and wait for it with `{name}.wait_group`; a barrier does not complete it"
            return fault("read-before-wait", "before anything waits for its copy", cure)
        group = stream.group_of(copy.thread, copy.time)
        if group is None or group > wait.commits:
            why = "after a wait that does not cover its copy, which was never committed"
            cure = f"put `{name}.commit_group` between the copy and the wait"
            return fault("read-before-commit", why, cure, (wait.pc, "this wait covers committed groups only"))
        needed = wait.commits - group
        if needed >= wait.allowed:
            why = "after a wait that covers only the reading of its copy's source"
            return fault("wait-too-lax", why, "wait without `.read`", (wait.pc, "the wait is here"))
        why = f"after a wait that leaves its copy in flight: it allows {wait.allowed}, and {needed} would do"
        cure = f"use `wait_group {needed}` here, or commit a group, even an empty one, in every iteration"
        return fault(
            "wait-too-lax", why, cure, (wait.pc, f"this wait leaves the newest {wait.allowed} in flight")
        )
