"""Runs the launches of a program, and enters each in the journal."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import NamedTuple

from cudabuiltins.emulator.device.memory import Device
from cudabuiltins.emulator.execution import Execution
from cudabuiltins.emulator.kernel_names import is_named
from cudabuiltins.emulator.launch import MAX_INSTRUCTIONS, Effort, Launch
from cudabuiltins.emulator.recording.scenes import scenes_of
from cudabuiltins.emulator.recording.timeline import timeline_of
from cudabuiltins.emulator.refusals import Refusal, refusal_of, refusal_to_cooperate
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.emulator.verdict import Judged, as_found, judge
from cudabuiltins.host.journal import Ended, Journal, Loaded, Shape, Started
from cudabuiltins.host.kernels import Kernel
from cudabuiltins.host.replays import Replays
from cudabuiltins.host.session import Session
from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.launch_text import shortened
from cudabuiltins.model.results import Finding, Related, Severity, Unanalysed
from cudabuiltins.model.source import Span
from cudabuiltins.toolchain.toolkit import is_nvidia_header
from cudabuiltins.workers.cores import job_count


class Result(NamedTuple):
    entry: Ended
    #: What the kernel printed.
    output: bytes = b""
    #: That of the very fault that stopped it, whatever the cause.
    halting_rule: str | None = None


class Refused(NamedTuple):
    entry: Ended
    #: What the runtime returns for it, without `cudaError`.
    error: str


class Launcher:
    def __init__(self, session: Session, journal: Journal, device: Device, private_from: float = inf) -> None:
        self._session, self.journal, self.device = session, journal, device
        self.replays = Replays(device, private_from)
        limit = session.max_instructions or MAX_INSTRUCTIONS
        jobs = job_count(session.jobs)
        self._efforts = {
            is_judged: Effort(jobs, limit, session.seed, is_judged) for is_judged in (False, True)
        }
        self._is_judged: dict[Kernel, bool] = {}
        #: The timelines that are yet to be drawn: that of a faulty launch, and that of any.
        self._undrawn = {True, False} if session.timeline else set()
        #: The findings that have a scene, once any launch has one.
        self._recorded_findings: set[object] | None = None

    def refuse(
        self, kernel: Kernel, launch: Launch, arch: Arch, place: Callable[[], Span | None] = lambda: None
    ) -> Refused | None:
        """If a GPU would not start a launch, enter why. `place` gives the host's line."""
        try:
            refusal = _refusal(kernel, launch, arch, kernel.dynamic_limit, kernel.allows_large_clusters)
        except Unsupported as reason:
            return Refused(self._not_modelled(kernel, launch, reason), "NotSupported")
        if refusal is None:
            return None
        entry = _entry_of(kernel, launch, as_found(refusal.outcome, kernel.decoded, launch), is_judged=True)
        if entry.halt and (span := place()):
            related = (Related(entry.halt.file, entry.halt.line, entry.halt.column, "the kernel is here"),)
            finding = replace(entry.halt, file=span.file, line=span.line, column=span.column, related=related)
            entry = entry._replace(findings=(finding,), halt=finding)
        self.journal.add(entry._replace(halt=None))
        return Refused(entry, refusal.error)

    def launch(self, kernel: Kernel, launch: Launch, parameters: bytes) -> Result:
        try:
            result = self._replayed_or_run(kernel, launch, parameters)
        except Unsupported as reason:
            return Result(self._not_modelled(kernel, launch, reason))
        self.journal.add(result.entry)
        return result

    def _not_modelled(self, kernel: Kernel, launch: Launch, reason: Unsupported) -> Ended:
        gap = Unanalysed(kernel.module.path, 1, f"`{kernel.name}`: {reason}", blocking=True)
        entry = Ended(_shape_of(kernel, launch), gap=gap)
        self.journal.add(entry)
        return entry

    def _replayed_or_run(self, kernel: Kernel, launch: Launch, parameters: bytes) -> Result:
        linked = kernel.linked(launch)
        key = (kernel, launch, parameters, kernel.module.variables.constants)
        if entry := self.replays.replay(key):
            return Result(entry)
        is_judged = self._is_judged[kernel] if kernel in self._is_judged else self._load(kernel)
        self.journal.add(Started(_shape_of(kernel, launch), *kernel.decoded.origins[0].span[:2]))
        execution = Execution(linked, parameters, self._efforts[is_judged])
        judged = judge(execution)
        outcome, entry = judged.outcome, _entry_of(kernel, launch, judged, is_judged)
        if outcome.finished and not outcome.output:  # What `printf` reads is not among the uses.
            self.replays.record(key, outcome.uses, entry._replace(instructions=0, actions=()))
        for buffer in (address for address, use in outcome.uses.items() if use.is_written):
            self.replays.note_write(buffer)
        if self._undrawn and is_judged:
            entry = self._with_timeline(entry, execution, judged)
        if self._session.scenes and is_judged:
            entry = self._with_scenes(entry, execution, judged)
        return Result(entry, outcome.output, judged.halting_rule)

    def _load(self, kernel: Kernel) -> bool:
        """Note a kernel's first launch, and tell whether it is to be judged."""
        only = self._session.only
        is_judged = self._is_judged[kernel] = not only or any(is_named(kernel.name, each) for each in only)
        if is_judged:
            self.journal.add(Loaded(kernel.key, kernel.decoded.sites(), kernel.decoded.counted_places()))
        return is_judged

    def _with_timeline(self, entry: Ended, execution: Execution, judged: Judged) -> Ended:
        fault = next((each for each in judged.findings.values() if each.is_problem), None)
        if bool(fault) not in self._undrawn:
            return entry
        self._undrawn -= {False, bool(fault)}
        return entry._replace(timeline=timeline_of(execution, fault))

    def _with_scenes(self, entry: Ended, execution: Execution, judged: Judged) -> Ended:
        """A process's first launch with a copy, a wait or a barrier gets one, as does each new finding."""
        known = self._recorded_findings or set()
        unseen = {each: judged.findings[each] for each in entry.findings if each.identity not in known}
        if not unseen and (self._recorded_findings is not None or not any(entry.actions)):
            return entry
        self._recorded_findings = known | {each.identity for each in unseen}
        return entry._replace(scenes=tuple(scenes_of(execution, unseen, shortened(entry.shape.kernel))))


@lru_cache(maxsize=256)
def _refusal(
    kernel: Kernel, launch: Launch, arch: Arch, dynamic_limit: int, allows_large_clusters: bool
) -> Refusal | None:
    refusal = refusal_of(kernel.decoded, launch, arch, dynamic_limit, allows_large_clusters)
    if refusal is None and launch.is_cooperative:
        return refusal_to_cooperate(kernel.decoded, launch, arch)
    return refusal


def _shape_of(kernel: Kernel, launch: Launch) -> Shape:
    return Shape(kernel.name, launch.grid, launch.block, launch.smem)


def _entry_of(kernel: Kernel, launch: Launch, judged: Judged, is_judged: bool) -> Ended:
    return Ended(
        _shape_of(kernel, launch),
        kernel.key,
        findings=tuple(filter(_concerns_the_user, judged.findings)) if is_judged else (),
        gap=judged.gap,
        halt=judged.halt,
        is_judged=is_judged,
        instructions=judged.outcome.executed,
        actions=judged.outcome.actions,
    )


def _concerns_the_user(finding: Finding) -> bool:
    """Advice on a kernel of CUB's or Thrust's own does not, nor do its reads past what it has written."""
    is_remark = finding.severity is Severity.NOTE or finding.rule == "unwritten-read"
    return not (is_remark and is_nvidia_header(finding.file))
