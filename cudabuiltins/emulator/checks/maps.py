"""Tensor maps in global memory. A copy needs a fence that has acquired the map as it is now."""

from cudabuiltins.emulator.checks.clocks import (
    CHANNEL_BITS,
    MAPS,
    Gathering,
)
from cudabuiltins.emulator.checks.knowledge import Knowledge
from cudabuiltins.emulator.checks.tallies import Tallies
from cudabuiltins.emulator.core.c import (
    cclass,
    cfunc,
    final,
)
from cudabuiltins.emulator.core.state import Access
from cudabuiltins.emulator.operations import (
    MAP_SIZE,
    Code,
    Flag,
    Misuse,
)


@final
@cclass
class Maps:
    #: By its address, what each held at its last fence, its actor, and the number of that version.
    _acquired: dict[int, tuple[bytes, int, int]]
    #: Those that were edited in place since the last fence that releases.
    _unreleased: set[int]
    _scratch: Gathering

    def __init__(self) -> None:
        self._acquired, self._unreleased, self._scratch = {}, set(), Gathering()

    @cfunc
    def reset(self) -> None:
        self._acquired.clear()
        self._unreleased.clear()

    @cfunc
    def release(self) -> None:
        self._unreleased.clear()

    @cfunc
    def use(self, access: Access, knowledge: Knowledge, tallies: Tallies) -> None:
        place, content = access.region.base + access.low, (access.region.data + access.low)[:MAP_SIZE]
        known, actor, version = self._acquired.get(
            place, (b"", len(self._acquired) << CHANNEL_BITS | MAPS, 0)
        )
        if access.op.code != Code.MAP_FENCE:
            is_acquired = known == content and not knowledge.known.union(access.lanes).unknown(
                actor, 1, version
            )
            if not is_acquired or place in self._unreleased:
                facts = (content, place not in self._unreleased)
                tallies.misuse(Misuse.UNFENCED_MAP, knowledge.warp, access.op, access.lanes, facts)
        elif access.op.flags & Flag.ACQUIRE:
            version += known != content
            self._acquired[place] = (content, actor, version)
            self._scratch.reset()
            self._scratch.add(actor, version, 1)
            knowledge.known.learn(access.lanes, self._scratch.clock())
        else:
            self._unreleased.add(place)
