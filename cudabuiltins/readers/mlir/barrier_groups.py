"""Judges the ops on a group of `nvgpu` barriers together, where nothing else can touch that group."""

from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.isa.operations import Role
from cudabuiltins.model.expr import ONE, ZERO, Expr
from cudabuiltins.model.site import Flaw, Side, Site
from cudabuiltins.readers.mlir.document import Document


class Placed(NamedTuple):
    site: Site
    offset: int


def group_flaws(document: Document, ops: list[Placed]) -> Iterator[tuple[Site, Flaw]]:
    """Each flaw that shows among these `nvgpu` ops, with the site that it stands at."""
    groups: dict[tuple[str, int], list[Placed]] = {}
    for op in ops:
        barrier = op.site.operand(Role.BARRIER)
        definition = document.definition(barrier.value.text, op.offset) if barrier else None
        if definition and definition[3].strip('"') == "nvgpu.mbarrier.create":
            groups.setdefault((definition[1], definition.end()), []).append(op)
    for (name, defined), users in groups.items():
        if document.count_uses(name, defined) == len(users):
            yield from _uninitialised(name, [op.site for op in users])
            yield from _miscounted(document, users)


def _slot(site: Site) -> Expr:
    barrier = site.operand(Role.BARRIER)
    return barrier.value.indexed.subscripts[0].value.expr if barrier and barrier.value.indexed else ZERO


def _uninitialised(name: str, sites: list[Site]) -> Iterator[tuple[Site, Flaw]]:
    made = {_slot(site).constant for site in sites if site.name.endswith("init")}
    if None in made:
        return
    for site in sites:
        slot = _slot(site).constant
        if site.function.side is Side.KERNEL and (not made or (slot is not None and slot not in made)):
            which = f"barrier {slot} of `{name}`" if made else f"`{name}`"
            cure = "have one thread run `nvgpu.mbarrier.init` on it, and put a `gpu.barrier` after that"
            yield site, Flaw("barrier-never-initialised", f"nothing initialises {which}", cure)
            return


class _Count(NamedTuple):
    """The loads on one barrier and what is announced of them, where all run equally often."""

    loads: list[Site]
    announcements: list[Site]

    @property
    def loaded(self) -> int:
        return sum(site.box_bytes for site in self.loads)

    @property
    def announced(self) -> int:
        return sum(_announced(site) or 0 for site in self.announcements)

    @property
    def is_known(self) -> bool:
        """Whether it has both halves, with known sizes. A multicast also brings bytes from other blocks."""
        has_boxes = all(site.box_bytes and not site.operand(Role.CTA_MASK) for site in self.loads)
        has_numbers = None not in map(_announced, self.announcements)
        return bool(self.loads and self.announcements) and has_boxes and has_numbers


def _announced(site: Site) -> int | None:
    count = site.operand(Role.TX_COUNT)
    return count.value.expr.constant if count else None


def _miscounted(document: Document, ops: list[Placed]) -> Iterator[tuple[Site, Flaw]]:
    counts: dict[object, _Count] = {}
    for site, offset in ops:
        is_load = site.name == "nvgpu.tma.async.load"
        if is_load or (site.operand(Role.TX_COUNT) and _announced(site) != 0):
            predicate = site.predicate.expr if site.predicate else ONE
            key = (document.region_at(offset), site.enclosures, predicate, _slot(site))
            count = counts.setdefault(key, _Count([], []))
            (count.loads if is_load else count.announcements).append(site)
    if not all(count.is_known for count in counts.values()):
        return
    for count in counts.values():
        # One place may announce what another loads on the same barrier.
        if count.loaded != count.announced and not _is_made_up_for(count, counts):
            loads = "its load brings" if len(count.loads) == 1 else f"its {len(count.loads)} loads bring"
            message = f"the barrier is told to expect {count.announced} bytes, but {loads} {count.loaded}"
            cure = f"announce {count.loaded}: the bytes of each whole box, and not its elements"
            yield count.announcements[0], Flaw("mismatched-expect-tx", message, cure)


def _is_made_up_for(count: _Count, counts: dict[object, _Count]) -> bool:
    """Whether another place errs the other way, on a barrier that may be the same."""
    excess = count.announced - count.loaded
    slot = _slot(count.loads[0]).constant
    for other in counts.values():
        other_slot = _slot(other.loads[0]).constant
        may_be_same = None in (slot, other_slot) or slot == other_slot
        if may_be_same and (other.announced - other.loaded) * excess < 0:
            return True
    return False
