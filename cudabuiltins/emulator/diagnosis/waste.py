"""Tells from the fates of copied data whether a ring of stages is indexed wrongly."""

from typing import NamedTuple

from cudabuiltins.emulator.causes.places import shared_place
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Stages
from cudabuiltins.emulator.operations import Code, Op


class Waste(NamedTuple):
    """Copied data that nothing reads, in a ring whose reads get something else."""

    place: str
    copy: int
    #: The copy that replaces it, unless it lasts to the end.
    replacer: int | None
    #: A load that reads old data again.
    stale_reader: int | None
    #: All copies to the rings that are indexed wrongly.
    ring: frozenset[int]
    #: Every variable that has lost data, as one index often serves several.
    variables: frozenset[str]


class _Loss(NamedTuple):
    """The operation whose data is never read, and that which replaces it or -1."""

    copy: int
    replacer: int
    #: Whether other data is read from the same bytes.
    is_used: bool
    #: Whether nothing was read of all that was copied between two waits.
    is_passed_over: bool
    offset: int


def waste_in(
    linked: Linked, stages: Stages | None, lacks_data: bool = False, least_stale: float = 1
) -> Waste | None:
    """With `lacks_data`, reads are known to get something else, or the block stopped before they could.

    Unread data alone is no sign, as kernels copy padding and tiles that they then skip. So old data must be
    read again too, `least_stale` times as often as fresh data.
    """
    losses = [_Loss(*key, offset) for key, offset in stages.losses().items()] if stages else []
    if not (stages and losses):
        return None
    ops, rings = linked.program.ops, _rings(linked, stages)
    telling = [
        each for each in losses if _is_telling(each, stages, rings[each.copy], lacks_data, least_stale)
    ]
    if not telling:
        return None
    first = min(telling, key=lambda each: (each.replacer < 0, not each.is_used))
    fates = (stages.fate_of(op) for op in rings[first.copy])
    place = shared_place(linked, first.offset)
    return Waste(
        place.words,
        ops[first.copy].instruction,
        ops[first.replacer].instruction if first.replacer >= 0 else None,
        next((ops[fate["stale_reader"]].instruction for fate in fates if fate["stale"]), None),
        frozenset(ops[op].instruction for each in telling for op in rings[each.copy]),
        frozenset(shared_place(linked, each.offset).variable for each in losses),
    )


def _is_telling(loss: _Loss, stages: Stages, ring: set[int], lacks_data: bool, least_stale: float) -> bool:
    fates = [stages.fate_of(op) for op in ring]
    fresh, stale, blank = (sum(fate[name] for fate in fates) for name in ("fresh", "stale", "blank"))
    is_skipped = loss.replacer >= 0 and loss.is_used and (stale or blank or lacks_data)
    # One stage of the ring is never read at all.
    is_idle = loss.is_passed_over and not loss.is_used and fresh
    return bool(is_skipped or is_idle or (stale and 0 < fresh * least_stale <= stale))


def _rings(linked: Linked, stages: Stages) -> dict[int, set[int]]:
    """For each copy, those that fill the same bytes or come from the same line."""
    ops = linked.program.ops
    rings = {number: {number} for number, op in enumerate(ops) if op.code in (Code.COPY, Code.BULK_LOAD)}
    first_of: dict[object, int] = {}
    twins = [(each, first_of.setdefault(_source_of(linked, ops[each]), each)) for each in rings]
    for one, other in (*twins, *stages.successions):
        if rings[one] is not rings[other]:
            joined = rings[one] | rings[other]
            rings.update(dict.fromkeys(joined, joined))
    return rings


def _source_of(linked: Linked, copy: Op) -> object:
    """With no line table, the copies of an unrolled loop are told by their variable."""
    origin = linked.kernel.origins[copy.instruction]
    return copy.low if origin.is_ptx and not origin.compiled_from and copy.home else origin.chain
