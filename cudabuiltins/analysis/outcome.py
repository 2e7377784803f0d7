"""What a worker returns for one file, and how the outcomes of several files become one Report."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from typing import NamedTuple

from cudabuiltins.isa.targets import Arch, Requirement
from cudabuiltins.model.results import Finding, Needs, Proofs, Report, Site, Unanalysed, Unreadable
from cudabuiltins.model.site import GapKey
from cudabuiltins.project.suppressions import Suppression
from cudabuiltins.rules.assurance import Assurance

_GATING_RULE = "unsupported-target"


class Survey(NamedTuple):
    """What the text tells of a file that is still to be parsed."""

    headers: frozenset[str]  # those of the run's files that it may include
    only_calls: bool  # whether it is a header with no operation of its own
    size: int


class FoundSite(NamedTuple):
    site: Site
    #: How many like it came before, as a macro may hold several.
    ordinal: int
    #: Whether it is in a template that has no instantiation.
    in_pattern: bool
    assurance: Assurance


@dataclass
class Outcome:
    #: Each finding with an architecture that shows it.
    findings: list[tuple[Finding, Arch | None]] = field(default_factory=list)
    sites: list[FoundSite] = field(default_factory=list)
    #: Each gap with its key, and the keys of the gaps that this file closes.
    gaps: list[tuple[GapKey | None, Unanalysed]] = field(default_factory=list)
    covered: set[GapKey] = field(default_factory=set)
    requires: set[Requirement] = field(default_factory=set)
    arches: set[Arch] = field(default_factory=set)
    suppressions: list[Suppression] = field(default_factory=list)
    survey: Survey | None = None
    #: The headers that were checked within this file, and need no parse of their own.
    covered_headers: frozenset[str] = frozenset()


def merge(outcomes: Sequence[Outcome], unreadable: Iterable[Unreadable] = ()) -> Report:
    """One report, in which a header stands once, however many files include it and by whatever path."""
    real = cache(os.path.realpath)
    requires = set().union(*(outcome.requires for outcome in outcomes))
    sites = _sites(outcomes, real)
    return Report(
        findings=in_order(_findings(outcomes, real)),
        sites=tuple(each.site for each in sites),
        alignment=_counted([each.assurance.alignment for each in sites]),
        size=_counted([each.assurance.size for each in sites]),
        unanalysed=_gaps(outcomes, real),
        unreadable=tuple(unreadable),
        files=len(outcomes),
        needs=Needs(*map(str, reduce(Requirement.joined, requires).lowest)) if requires else None,
    )


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: (finding.file, finding.line, finding.column)))


def _gaps(outcomes: Sequence[Outcome], real: Callable[[str], str]) -> tuple[Unanalysed, ...]:
    covered = set().union(*(outcome.covered for outcome in outcomes))
    gaps: dict[object, Unanalysed] = {}
    for key, gap in (entry for outcome in outcomes for entry in outcome.gaps):
        place = (real(gap.file), gap.line, key)
        if key not in covered and (place not in gaps or gap.blocking > gaps[place].blocking):
            gaps[place] = gap
    return tuple(sorted(gaps.values(), key=lambda gap: (gap.file, gap.line)))


@dataclass
class _Sightings:
    """A finding, with the architectures that showed it and all that its files were judged for."""

    finding: Finding
    seen: set[Arch | None] = field(default_factory=set)
    tried: set[Arch] = field(default_factory=set)

    def with_targets(self) -> Finding:
        targets = tuple(str(arch) for arch in sorted(self.tried) if arch in self.seen)
        holds_for_some = len(targets) < len(self.tried) or self.finding.rule == _GATING_RULE
        return replace(self.finding, targets=targets) if targets and holds_for_some else self.finding


def _findings(outcomes: Sequence[Outcome], real: Callable[[str], str]) -> list[Finding]:
    found: dict[object, _Sightings] = {}
    for outcome in outcomes:
        for finding, arch in outcome.findings:
            # A gating message goes on to name its target.
            what = (
                finding.message.partition(" needs ")[0] if finding.rule == _GATING_RULE else finding.message
            )
            key = (real(finding.file), finding.line, finding.column, finding.rule, what)
            sightings = found.setdefault(key, _Sightings(finding))
            sightings.seen.add(arch)
            sightings.tried |= outcome.arches
    return [sightings.with_targets() for sightings in found.values()]


def _sites(outcomes: Sequence[Outcome], real: Callable[[str], str]) -> list[FoundSite]:
    entries = [entry for outcome in outcomes for entry in outcome.sites]
    instantiated = {
        (real(site.file), site.line, site.column) for site, _, pattern, _ in entries if not pattern
    }
    found: dict[object, FoundSite] = {}
    for entry in entries:
        site = entry.site
        place = (real(site.file), site.line, site.column)
        if entry.in_pattern and place in instantiated:
            continue
        key = (place, site.function, site.instruction, entry.ordinal)
        first = found.setdefault(key, entry)
        if first.assurance != entry.assurance:
            found[key] = first._replace(assurance=first.assurance.joined(entry.assurance))
    return sorted(found.values(), key=lambda each: (each.site.file, each.site.line, each.site.column))


def _counted(verdicts: list[bool | None]) -> Proofs:
    return Proofs(verdicts.count(True), verdicts.count(False))
