"""Says who waits for what, when no thread can go on."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from cudabuiltins.emulator.causes.places import shared_place, who
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Cluster, Inquiry, Mbarrier, Warp
from cudabuiltins.emulator.operations import Code, Op
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime import (
    deadlock,
    lagging_waiter,
    wrong_arrival_count,
    wrong_byte_count,
    wrong_parity,
)


class _Cause(Enum):
    """What holds a thread up. The first of these that a block has is the most telling."""

    REGISTERS = auto()
    MBARRIER = auto()
    POLL = auto()
    LOOP = auto()
    MEETING = auto()


class _Stop(NamedTuple):
    cause: _Cause
    instruction: int
    mbarrier: Mbarrier | None = None


class Story(NamedTuple):
    diagnosis: Diagnosis
    instruction: int
    threads: list[int]
    mbarrier: Mbarrier | None


def story_of(linked: Linked, cluster: Cluster, inquiry: Inquiry, unstarted: int) -> Story:
    groups: dict[_Stop, list[int]] = {}
    for warp in cluster.warps:
        for lane, stop in _stops(cluster, warp, linked.program.ops):
            groups.setdefault(stop, []).append(32 * warp.index + lane)
    stops = sorted(groups, key=lambda each: (each.cause.value, each.instruction))
    stories = [
        Story(
            _diagnosis(linked, inquiry, each, groups[each], unstarted),
            each.instruction,
            groups[each],
            each.mbarrier,
        )
        for each in stops
    ]
    story = min(stories, key=lambda each: _remoteness(each, stories))
    held = {each.instruction: each for each in reversed(stories) if each.instruction != story.instruction}
    others = (
        *story.diagnosis.others,
        *((at, f"this holds up {who(held[at].threads)}") for at in reversed(held)),
    )
    return story._replace(diagnosis=story.diagnosis._replace(others=others))


def _remoteness(story: Story, stories: list[Story]) -> int:
    """How far a story is likely to be from the cause."""
    rule = story.diagnosis.rule
    if rule == "wrong-arrival-count" and story.mbarrier:
        # What it lacks may be the one lane that a warp has elected, which is stuck elsewhere.
        lone = (each for each in stories if each.mbarrier and len(each.threads) == 1 and each is not story)
        if story.mbarrier.pending == 1 and story.mbarrier.expected == 32 and any(lone):
            return 3
    return {"wrong-byte-count": 0, "deadlock": 2}.get(rule, 1)


def _stops(cluster: Cluster, warp: Warp, ops: list[Op]) -> Iterator[tuple[int, _Stop]]:
    for lane in (each for each in range(32) if warp.alive >> each & 1):
        place, wait, awaited = warp.lane_state(lane)
        if warp.is_at_barrier or warp.parked >> lane & 1:
            yield lane, _Stop(_Cause.MEETING, ops[place - 1 if warp.is_at_barrier else place].instruction)
        elif ops[place].code in (Code.CLUSTER_WAIT, Code.CLUSTER_ARRIVE):
            yield lane, _Stop(_Cause.MEETING, ops[place].instruction)
        elif ops[place].code == Code.SET_REGISTERS:
            yield lane, _Stop(_Cause.REGISTERS, ops[place].instruction)
        elif wait >= 0 and awaited in cluster.mbarriers:
            yield lane, _Stop(_Cause.MBARRIER, wait, cluster.mbarriers[awaited])
        else:
            loop = ops[place : warp.loop_end] + ops[warp.loop_start : place]
            read = next((op for op in loop if op.code in (Code.LOAD, Code.ATOMIC)), None)
            yield (
                lane,
                _Stop(_Cause.POLL, read.instruction) if read else _Stop(_Cause.LOOP, ops[place].instruction),
            )


def _diagnosis(
    linked: Linked, inquiry: Inquiry, stop: _Stop, threads: list[int], unstarted: int
) -> Diagnosis:
    if stop.mbarrier:
        start = (
            f"deadlock: phase {stop.mbarrier.phase} of {_named(linked, stop.mbarrier)} holds up "
            f"{who(threads)}"
        )
        return _at_mbarrier(start, stop.mbarrier, inquiry.phases_seen(stop.mbarrier, threads[0]))
    if stop.cause is _Cause.REGISTERS:
        return deadlock.on_registers(who(threads))
    if stop.cause is _Cause.POLL:
        return deadlock.on_memory(who(threads), unstarted)
    return deadlock.in_loop(who(threads)) if stop.cause is _Cause.LOOP else deadlock.deadlock(who(threads))


def _named(linked: Linked, mbarrier: Mbarrier) -> str:
    place = shared_place(linked, mbarrier.offset)
    is_alone = any(each.name == place.variable and each.end - each.start == 8 for each in linked.extents)
    return f"the mbarrier `{place.variable}`" if is_alone else f"the mbarrier at {place.words}"


def _at_mbarrier(start: str, mbarrier: Mbarrier, seen: int) -> Diagnosis:
    is_untouched = mbarrier.pending == mbarrier.expected and not mbarrier.balance
    if mbarrier.balance and not mbarrier.pending:
        return wrong_byte_count.never_balanced(
            start,
            mbarrier.announced,
            mbarrier.announced - mbarrier.balance,
            mbarrier.expected_at,
            mbarrier.copied_at,
        )
    if mbarrier.phase - seen >= 2 and (is_untouched or seen == 0):
        return lagging_waiter.overtaken(start, mbarrier.phase - seen, mbarrier.arrived_at)
    if is_untouched and seen < mbarrier.phase:
        return wrong_parity.never_returns(start, mbarrier.phase - 1, mbarrier.arrived_at)
    if not is_untouched or (mbarrier.phase == 0 and mbarrier.arrived_at != mbarrier.made_at):
        return wrong_arrival_count.too_few(
            start, mbarrier.pending, mbarrier.expected, mbarrier.arrived_at, mbarrier.made_at
        )
    return deadlock.on_mbarrier(start, mbarrier.made_at)
