"""What a worker returns for one file, and how the outcomes of several files become one Report."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from typing import NamedTuple

from cudabuiltins.isa.targets import Arch, Requirement, Target
from cudabuiltins.model.results import Finding, Needs, Report, Site, Unanalysed, Unreadable
from cudabuiltins.project.suppressions import Suppression

Key = tuple[str, int]


class Survey(NamedTuple):
    """What the text tells of a file that is still to be parsed."""

    headers: frozenset[str]  # those of the run's files that it may include
    may_be_ward: bool
    size: int


@dataclass
class Outcome:
    #: Each finding with an architecture that shows it.
    findings: list[tuple[Finding, str | None]] = field(default_factory=list)
    #: Each site with how many like it came before, as a macro may hold several, and whether it is in a
    #: template that has no instantiation.
    sites: list[tuple[Site, int, bool]] = field(default_factory=list)
    gaps: list[tuple[Key, Unanalysed]] = field(default_factory=list)
    covered: set[Key] = field(default_factory=set)
    requires: set[Requirement] = field(default_factory=set)
    arches: set[Arch] = field(default_factory=set)
    suppressions: list[Suppression] = field(default_factory=list)
    survey: Survey | None = None
    #: The headers that were checked within this file, and need no parse of their own.
    wards: frozenset[str] = frozenset()
    text: str = ""
    #: What `emit` compiled for, and whether the file needs Clang.
    target: Target = field(default_factory=Target)
    builtins: bool = False
    folders: tuple[str, ...] = ()  # where its own headers were found


def merge(outcomes: Sequence[Outcome], unreadable: Iterable[Unreadable] = ()) -> Report:
    """A header is reported once, however many files include it and by whatever path."""
    real = cache(os.path.realpath)
    covered = set().union(*(outcome.covered for outcome in outcomes))
    gaps: dict[Key, Unanalysed] = {}
    for outcome in outcomes:
        for key, gap in outcome.gaps:
            if key not in covered:
                gaps.setdefault(key, gap)
    requires = set().union(*(outcome.requires for outcome in outcomes))
    return Report(
        findings=_findings(outcomes, real),
        sites=_sites(outcomes, real),
        unanalysed=tuple(sorted(gaps.values(), key=lambda gap: (gap.file, gap.line))),
        unreadable=tuple(unreadable),
        files=len(outcomes),
        needs=Needs(*map(str, reduce(Requirement.joined, requires).lowest)) if requires else None,
    )


def _findings(outcomes: Sequence[Outcome], real: Callable[[str], str]) -> tuple[Finding, ...]:
    found: dict[object, tuple[Finding, set[str | None], set[Arch]]] = {}
    for outcome in outcomes:
        for finding, arch in outcome.findings:
            gating = finding.rule == "unsupported-target"
            what = finding.message.partition(" needs ")[0] if gating else finding.message
            key = (real(finding.file), finding.line, finding.column, finding.rule, what)
            _, seen, tried = found.setdefault(key, (finding, set(), set()))
            seen.add(arch)
            tried |= outcome.arches
    merged = []
    for finding, seen, tried in found.values():
        targets = tuple(arch for arch in map(str, sorted(tried)) if arch in seen)
        partial = targets and (len(targets) < len(tried) or finding.rule == "unsupported-target")
        merged.append(replace(finding, targets=targets) if partial else finding)
    return tuple(sorted(merged, key=lambda finding: (finding.file, finding.line, finding.column)))


def _sites(outcomes: Sequence[Outcome], real: Callable[[str], str]) -> tuple[Site, ...]:
    entries = [entry for outcome in outcomes for entry in outcome.sites]
    instantiated = {(real(site.file), site.line, site.column) for site, _, pattern in entries if not pattern}
    found: dict[object, Site] = {}
    for site, ordinal, pattern in entries:
        place = (real(site.file), site.line, site.column)
        if not (pattern and place in instantiated):
            found.setdefault((place, site.function, site.instruction, ordinal), site)
    return tuple(sorted(found.values(), key=lambda site: (site.file, site.line, site.column)))
