"""Release and acquire patterns through memory, with their scopes.

A strong write releases what its thread knows if it says `.release`, and otherwise what the thread knew at its
last fence. A strong read acquires that at once if it says `.acquire`, and otherwise at its thread's next
fence.
"""

from cudabuiltins.emulator.checks.clocks import NOTHING, Clock, Link, joined, joined_links, merged_clock
from cudabuiltins.emulator.checks.flag_table import FlagTable, Signal
from cudabuiltins.emulator.checks.history import History
from cudabuiltins.emulator.checks.knowledge import Knowledge
from cudabuiltins.emulator.core.bits import words_equal_to
from cudabuiltins.emulator.core.c import NULL, bint, cclass, cfunc, exceptval, final, first_lane, u32
from cudabuiltins.emulator.core.state import Access
from cudabuiltins.emulator.operations import PART_SHIFT, Flag, Space


@final
@cclass
class Flags:
    _history: History
    _shared: FlagTable
    #: What this cluster's own threads have released.
    _near: dict[Signal, Clock]

    def __init__(self, history: History) -> None:
        self._history, self._shared, self._near = history, FlagTable(), {}

    @cfunc
    def reset(self) -> None:
        self._shared.reset()
        self._near.clear()

    @cfunc
    def _table(self, access: Access) -> FlagTable:
        return self._shared if access.region.space == Space.SHARED else self._history.flags

    @cfunc
    def end_sequences(self, access: Access) -> None:
        """A store that is no atomic replaces what its places released."""
        table = self._table(access)
        if table.is_near(access):
            for lane in range(32):
                place = access.region.base + access.offsets[lane]
                if place in table.signals:
                    self._near.pop(table.signals.pop(place), None)

    @cfunc
    def release(self, access: Access, lanes: u32, knowledge: Knowledge) -> None:
        flags = access.op.flags
        if not lanes or not (flags & Flag.RELEASE or knowledge.has_fenced):
            return
        if flags & Flag.RELEASE:
            near = far = knowledge.snapshot(lanes)
        else:
            near = knowledge.published(knowledge.fenced_near, lanes)
            far = knowledge.published(knowledge.fenced_far, lanes)
        link: Link | None = None
        if self._reaches_far(access) and far is not NOTHING:
            link = Link()
            link.clock, link.cluster = far, knowledge.cluster
        while lanes and near is not NOTHING:
            offset = access.offsets[first_lane(lanes)]
            lanes &= ~words_equal_to(access.offsets, offset)
            if is_narrow(access, offset):
                near = knowledge.narrowed(near, offset >> PART_SHIFT)
            signal = self._table(access).signal_at(access.region.base + offset)
            self._near[signal] = joined(self._near.get(signal, NOTHING), near)
            signal.far = joined_links(signal.far, link)

    @cfunc
    def acquire(self, access: Access, knowledge: Knowledge) -> None:
        table, lanes = self._table(access), access.lanes
        is_direct = access.op.flags & Flag.ACQUIRE
        while lanes and table.is_near(access):
            offset = access.offsets[first_lane(lanes)]
            readers = lanes & words_equal_to(access.offsets, offset)
            lanes &= ~readers
            signal: Signal | None = table.signals.get(access.region.base + offset)
            if signal is None:
                continue
            knowledge.has_acquired |= is_direct != 0
            near: Clock = self._near.get(signal, NOTHING)
            if is_narrow(access, offset):
                near = knowledge.narrowed(near, knowledge.warp >> 5)
            (knowledge.known if is_direct else knowledge.seen_near).learn(readers, near)
            if self._reaches_far(access):
                far = merged_clock(NOTHING, NULL, 0, signal.far)
                (knowledge.known if is_direct else knowledge.seen_far).learn(readers, far)

    @cfunc
    @exceptval(check=False)
    def _reaches_far(self, access: Access) -> bint:
        is_global = access.region.space == Space.GLOBAL
        return is_global and self._history.links_clusters and access.op.flags & Flag.DEVICE_WIDE != 0


@cfunc
@exceptval(check=False)
def is_narrow(access: Access, offset: u32) -> bint:
    """Whether a flag lies in another block, which the access's scope does not reach."""
    is_remote = access.region.space == Space.SHARED and offset >> PART_SHIFT != access.warp.block.rank
    return is_remote and not access.op.flags & Flag.CLUSTER_WIDE
