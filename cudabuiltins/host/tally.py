"""Sums up the entries of journals: each finding once, and each shape of launch once."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from cudabuiltins.host.journal import Broken, Ended, Entry, Loaded, Owner, Shape, Started
from cudabuiltins.host.session import Session
from cudabuiltins.model.coverage import Counted, Covering
from cudabuiltins.model.errors import Error
from cudabuiltins.model.launch_text import shortened
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import (
    Coverage,
    Event,
    Finding,
    FoundIn,
    Launches,
    Severity,
    Site,
    Unanalysed,
)
from cudabuiltins.model.scenes import Scene
from cudabuiltins.model.source import as_written
from cudabuiltins.project.choice import Choice, RunChoice, stopped_in_silence
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.toolchain.toolkit import is_nvidia_header

#: From the best to the worst.
_VERDICTS = ("unchecked", "clean", "incomplete", "faulty")
#: Wrong data alone can cause these.
_OF_DATA = ("trap", "buffer-overrun", "misaligned-address")


class Tally:
    def __init__(self, session: Session, entries: Iterable[Entry], named: Sequence[str] = ()) -> None:
        """The files that are `named` keep that spelling."""
        choice = RunChoice(Choice(session.select, session.ignore), Configuration(Options()), session.main)
        self._reports = cache(choice.reports)
        self._named = {os.path.realpath(path): path for path in named}
        self._path = cache(self._spelling_of)
        self._findings: dict[object, Finding] = {}
        self._showings: Counter[object] = Counter()
        self._gaps: dict[Unanalysed, None] = {}
        self._sites: dict[Site, None] = {}
        self._counts: Counter[Shape] = Counter()
        self._verdicts: dict[Shape, str] = {}
        self._owners: list[str] = []
        self._counted: dict[Hashable, tuple[Counted, ...]] = {}
        self._actions: Counter[tuple[Hashable, tuple[int, ...]]] = Counter()
        self._running: dict[Shape, Started] = {}
        self._number = 0
        #: Whether work of this process was left undone, so that its memory is not as on a GPU.
        self._has_gap = False
        self.instructions = 0
        self.timeline: tuple[Event, ...] = ()
        self.scenes: list[Scene] = []
        for entry in entries:
            self._add(entry)
        self._note_unfinished()

    def _add(self, entry: Entry) -> None:
        match entry:
            case Broken(message):
                raise Error(message)
            case Owner(name):
                self._note_unfinished()
                self._owners.append(name)
                self._number, self._has_gap = 0, False
            case Loaded(key, sites, counted):
                self._sites.update(dict.fromkeys(sites))
                self._counted[key] = counted
            case Started():
                self._running[entry.shape] = entry
            case Ended():
                self._running.pop(entry.shape, None)
                self._add_launch(_excused(entry) if self._has_gap else entry)
                self._has_gap |= bool(entry.gap)
            case Finding():
                if self._reports(entry):
                    self._add_finding(entry, None)
            case Unanalysed():
                self._gaps[entry], self._has_gap = None, True

    def _note_unfinished(self) -> None:
        for shape, file, line in self._running.values():
            reason = f"its process ended during a launch of `{shortened(shape.kernel)}`, which was not judged"
            self._add_launch(Ended(shape, gap=Unanalysed(file, line, reason, blocking=True)))
        self._running.clear()

    def _add_launch(self, launch: Ended) -> None:
        self._number += 1
        self.instructions += launch.instructions
        self._actions[launch.key, launch.actions] += 1
        reported = list(filter(self._reports, launch.findings))
        is_faulty = any(each.severity is not Severity.NOTE for each in reported)
        if launch.timeline and (not self.timeline or (is_faulty and not self.is_faulty)):
            self.timeline = launch.timeline
        self.scenes += launch.scenes
        for finding in reported:
            self._add_finding(finding, launch.shape)
        gap = stopped_in_silence(launch.halt) if launch.halt and launch.halt not in reported else launch.gap
        if gap:
            self._gaps[gap] = None
        passed = "clean" if launch.is_judged else "unchecked"
        verdict = "faulty" if is_faulty else "incomplete" if gap else passed
        self._counts[launch.shape] += 1
        earlier = self._verdicts.get(launch.shape, verdict)
        self._verdicts[launch.shape] = max(verdict, earlier, key=_VERDICTS.index)

    def _add_finding(self, finding: Finding, shape: Shape | None) -> None:
        call = (
            "" if shape else finding.message.partition(":")[0]
        )  # With no line table, all calls have one place.
        key = (finding.identity, finding.severity, call)
        self._showings[key] += 1
        if key not in self._findings:
            owner = self._owners[-1] if self._owners else None
            launch = shape and FoundIn(shape.kernel, shape.grid, shape.block, self._number, owner=owner)
            self._findings[key] = replace(finding, launch=launch)

    @property
    def is_faulty(self) -> bool:
        return any(each.severity is not Severity.NOTE for each in self._findings.values())

    def findings(self) -> tuple[Finding, ...]:
        return tuple(self._finished(each, self._showings[key]) for key, each in self._findings.items())

    def _finished(self, finding: Finding, count: int) -> Finding:
        launch, message = finding.launch, finding.message
        if launch:
            launch = replace(launch, count=count, owner=launch.owner if len(self._owners) > 1 else None)
            message += f", in {launch.described()}"
        elif count > 1:
            message += f" ({count} times)"
        related = tuple(replace(each, file=self._path(each.file)) for each in finding.related)
        return replace(
            finding, file=self._path(finding.file), message=message, related=related, launch=launch
        )

    def gaps(self) -> tuple[Unanalysed, ...]:
        return tuple(replace(each, file=self._path(each.file)) for each in self._gaps)

    def sites(self) -> tuple[Site, ...]:
        return tuple(replace(each, file=self._path(each.file)) for each in self._sites)

    def coverage(self) -> Coverage:
        covering = Covering()
        for (key, actions), times in self._actions.items():
            if key in self._counted:
                covering.add(self._counted[key], [times * each for each in actions])
        found = covering.result()
        unreached = (each for each in found.unreached if not is_nvidia_header(each.file))
        return replace(
            found, unreached=tuple(replace(each, file=self._path(each.file)) for each in unreached)
        )

    def launches(self) -> tuple[Launches, ...]:
        return tuple(Launches(*shape, count, self._verdicts[shape]) for shape, count in self._counts.items())

    def _spelling_of(self, path: str) -> str:
        return self._named.get(os.path.realpath(path)) or as_written(path, os.curdir)


def _excused(launch: Ended) -> Ended:
    """A launch is not blamed for the data that an earlier one did not get to write."""
    doubtful = [each for each in launch.findings if each.rule in _OF_DATA]
    if not doubtful:
        return launch
    first = doubtful[0]
    reason = f"{first.message}, which may only follow from what was not modelled before"
    return launch._replace(
        findings=tuple(each for each in launch.findings if each not in doubtful),
        halt=None if launch.halt in doubtful else launch.halt,
        gap=Unanalysed(first.file, first.line, reason, blocking=True),
    )
