"""Makes one finding of the faults that share a cause."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Fault, Key
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.rules.base import Diagnosis

_MOST_FOLLOWERS = 5
#: What a copy to the wrong place leaves unwritten follows from it.
_MISPLACING = ("overlapping-copies", "wrong-stage")
#: One omission shows at every instruction that it concerns.
_OMISSIONS = ("missing-tensormap-fence", "missing-wgmma-fence", "swizzle-off-period", "absent-peer")


class Cause(NamedTuple):
    #: The first stands for all.
    faults: dict[Key, Fault]
    #: What is said of it, unless that is just what was said of the first.
    diagnosis: Diagnosis | None = None
    #: The instructions that its cure changes, if it has one that was tried.
    edited: frozenset[int] = frozenset()

    @property
    def lead(self) -> Fault:
        return next(iter(self.faults.values()))


def joined(causes: list[Cause], sites: Sites) -> list[Cause]:
    """Where no trial has told, faults of one rule share a cause if they share a site."""
    kept: list[Cause] = []
    owners: dict[Hashable, Cause] = {}
    for cause in causes:
        marks = list(_marks(cause, sites))
        owner = next((owners[mark] for mark in (*marks, *_consequences(cause)) if mark in owners), None)
        if owner is None:
            kept.append(cause)
        else:
            owner.faults.update(cause.faults)
        for mark in (*marks, *_effects(cause)):
            owners.setdefault(mark, owner or cause)
    return kept


def _marks(cause: Cause, sites: Sites) -> Iterator[Hashable]:
    fault, said = cause.lead, cause.diagnosis or cause.lead.diagnosis
    kind = (said.rule, fault.is_problem)
    if cause.edited:
        yield kind, frozenset(map(sites.site_of, cause.edited))
        yield kind, said.help
        return
    yield kind, said.help if said.rule in _OMISSIONS else sites.site_of(fault.instruction)
    if said.others:
        yield kind, "other", sites.site_of(said.others[-1][0])
    if fault.variable and (said.rule == "unwritten-read" or not fault.is_problem):
        yield kind, fault.variable


def _effects(cause: Cause) -> Iterator[Hashable]:
    said = cause.diagnosis or cause.lead.diagnosis
    if said.rule in _MISPLACING:
        yield "misplaced", cause.lead.variable
    if cause.lead.is_problem and cause.lead.counts:
        yield "mbarrier", cause.lead.counts.made_at


def _consequences(cause: Cause) -> Iterator[Hashable]:
    fault = cause.lead
    if fault.diagnosis.rule == "unwritten-read":
        yield "misplaced", fault.variable
    if fault.counts and not cause.diagnosis:
        yield "mbarrier", fault.counts.made_at


def as_one(cause: Cause, sites: Sites) -> Fault:
    lead, *others = cause.faults.values()
    said = cause.diagnosis or lead.diagnosis
    graver = next(
        (each.diagnosis.severity for each in cause.faults.values() if each.diagnosis.severity == "error"),
        None,
    )
    shown = {sites.line_of(each)[:2] for each in (lead.instruction, *(at for at, _ in said.others))}
    followers: dict[object, int] = {}
    for fault in others:
        line = sites.line_of(fault.instruction)[:2]
        if line not in shown:
            followers.setdefault(line, fault.instruction)
    count = max(each.count for each in cause.faults.values())
    severity = graver or (
        said.severity
        if cause.diagnosis and cause.diagnosis.rule != lead.diagnosis.rule
        else lead.diagnosis.severity
    )
    return replace(
        lead,
        diagnosis=said._replace(severity=severity),
        count=count,
        followers=tuple(followers.values())[:_MOST_FOLLOWERS],
    )
