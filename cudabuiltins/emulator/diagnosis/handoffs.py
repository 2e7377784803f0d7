"""Names the cause where mbarriers hand stages between threads, and no edit cures the first fault.

A wait on an mbarrier that is missing, or is on the wrong one, cannot be tried. Its thread runs ahead, and
upsets every later phase. So all those faults follow from the first.
"""

from cudabuiltins.emulator.causes.faults import Fault, Key
from cudabuiltins.emulator.diagnosis.cure import helped
from cudabuiltins.emulator.diagnosis.folding import Cause
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.diagnosis.spelling import pipeline_at
from cudabuiltins.emulator.operations import Code, Flag
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime import deadlock, read_before_wait, refill_while_read

_SIGNALS = (Code.MBARRIER_WAIT, Code.MBARRIER_ARRIVE)


def broken_handoff(key: Key, faults: dict[Key, Fault], sites: Sites) -> Cause | None:
    first = faults[key]
    followers = {each: fault for each, fault in faults.items() if each != key and _follows(fault, first)}
    is_explained = first.race or first.counts or any(each.race or each.counts for each in followers.values())
    if not (sites.having(Code.MBARRIER_ARRIVE) and is_explained) or (first.race and first.race.needs_group):
        return None
    return Cause({key: first} | followers, _diagnosis(first, list(followers.values()), sites))


def _follows(fault: Fault, first: Fault) -> bool:
    if fault.counts or (fault.variable and fault.variable == first.variable):
        return True
    return _is_of_stages(first) and _is_of_stages(fault)


def _is_of_stages(fault: Fault) -> bool:
    if fault.race:
        return fault.race.is_copy or fault.race.was_copy
    return bool(fault.counts) or fault.diagnosis.rule == "unwritten-read"


def _diagnosis(first: Fault, followers: list[Fault], sites: Sites) -> Diagnosis | None:
    race, rule, line = first.race, first.diagnosis.rule, sites.named(first.instruction)
    signals = (each for code in _SIGNALS for each in sites.having(code))
    nearest_first = sorted(signals, key=lambda each: -sites.parting(first.instruction, each))
    pipeline = pipeline_at(sites, *nearest_first)
    unwatched = next((each.counts.unwatched for each in (first, *followers) if each.counts), None)
    if race and race.early_release is not None and race.overwrites_read:
        return helped(
            first, *refill_while_read.release_later(race.early_release, sites.named(race.early_release))
        )
    if rule == "unwritten-read":
        return read_before_wait.before_filling(
            first.variable, read_before_wait.wait_for_stage(line, pipeline, unwatched)
        )
    if rule == "read-before-wait":
        waits = [] if first.last_wait is None else [(first.last_wait, read_before_wait.OTHER_WAIT)]
        return helped(first, read_before_wait.wait_for_stage(line, pipeline, unwatched), *waits)
    if first.counts and first.counts.is_deadlock:
        return _in_pipeline(first, sites)
    if _is_refill(first, sites):
        cure = refill_while_read.wait_for_release(line, pipeline, unwatched)
        return helped(first, cure) if race else refill_while_read.unreleased(cure)
    return None


def _is_refill(fault: Fault, sites: Sites) -> bool:
    race, rule = fault.race, fault.diagnosis.rule
    if race and rule == "overlapping-copies":
        is_same_line = sites.line_of(race.earlier) == sites.line_of(fault.instruction)
        return is_same_line and race.earlier_thread == fault.thread
    if race:
        is_unreleased = rule == "refill-under-mma" and not race.is_after_issue
        return race.is_copy and (is_unreleased or rule == "refill-while-read")
    is_of_producer = sites.op_of(fault.instruction).flags & (Flag.EXPECT_BYTES | Flag.PRODUCTS)
    return bool(is_of_producer) and rule == "wrong-arrival-count"


def _in_pipeline(fault: Fault, sites: Sites) -> Diagnosis | None:
    """A pipeline object has a method for each arrival."""
    pipeline = pipeline_at(sites, fault.instruction)
    if pipeline is None or fault.diagnosis.rule != "deadlock":
        return None
    is_consumer = any("consumer_" in text for text in sites.statements_of(fault.instruction))
    return helped(fault, deadlock.signal_in(pipeline, is_consumer))
