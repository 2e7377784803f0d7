"""Turns what the launches of a sweep have found into one result."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.decoded import Decoded
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.verdict import Judged
from cudabuiltins.model.coverage import Covering
from cudabuiltins.model.results import Event, Finding, Run, Severity, Unanalysed
from cudabuiltins.model.scenes import Scene
from cudabuiltins.model.source import decode
from cudabuiltins.project.choice import stopped_in_silence
from cudabuiltins.rules.base import Diagnosis


class Results:
    def __init__(self, kernel: Decoded, launch: Launch, is_reported: Callable[[Finding], bool]) -> None:
        self._kernel, self._launch, self._is_reported = kernel, launch, is_reported
        self._findings: dict[object, Finding] = {}
        self._gaps: dict[Unanalysed, None] = {}
        self._covering, self._counted = Covering(), kernel.counted_places()
        self.timeline: tuple[Event, ...] = ()
        self.scenes: list[Scene] = []
        self._instructions, self._output, self._finished = 0, b"", False

    def add(self, judged: Judged, numbers: dict[str, Any]) -> Fault | None:
        """It returns the first error or warning that is reported."""
        outcome = judged.outcome
        self._instructions += outcome.executed
        self._output += outcome.output
        self._finished = outcome.finished
        self._covering.add(self._counted, outcome.actions)
        reported = self._keep(judged.findings, numbers)
        if judged.gap:
            self._gaps[judged.gap] = None
        elif judged.halt and judged.halt not in reported:
            self._gaps[stopped_in_silence(judged.halt)] = None
        return next((judged.findings[each] for each in reported if _is_problem(each)), None)

    def unseen(self, judged: Judged) -> dict[Finding, Fault]:
        """Its findings that are reported, and that no earlier launch had."""
        new = (each for each in judged.findings if (each.identity, "") not in self._findings)
        return {each: judged.findings[each] for each in new if self._is_reported(each)}

    def add_unmet(self, unmet: Iterable[Diagnosis], numbers: dict[str, Any]) -> None:
        """A wrong output stands at the kernel's first line."""
        span = self._kernel.origins[0].span
        for each in unmet:
            self._keep(
                [Finding(each.rule, each.severity, each.message, each.help, *span)], numbers, each.message
            )

    def _keep(self, findings: Iterable[Finding], numbers: dict[str, Any], mark: str = "") -> list[Finding]:
        reported = list(filter(self._is_reported, findings))
        for finding in reported:
            key = (finding.identity, mark.partition("[")[0])
            earlier = self._findings.get(key)
            if earlier is None or (_is_problem(finding) and not _is_problem(earlier)):
                self._findings[key] = replace(finding, args=numbers)
        return reported

    @property
    def is_faulty(self) -> bool:
        return any(map(_is_problem, self._findings.values()))

    def as_run(self, name: str, buffers: dict[str, Any]) -> Run:
        launch = self._launch
        grid, block = (",".join(map(str, size)) for size in (launch.grid, launch.block))
        cluster = f" cluster={','.join(map(str, launch.cluster))}" if launch.cluster else ""
        return Run(
            findings=tuple(self._findings.values()),
            sites=self._kernel.sites(),
            unanalysed=tuple(self._gaps),
            files=1,
            verdict="faulty" if self.is_faulty else "incomplete" if self._gaps else "clean",
            launch=f"{self._kernel.function.name} grid={grid} block={block} smem={launch.smem}{cluster}",
            kernel=name,
            assumed=launch.assumed,
            instructions=self._instructions,
            coverage=self._covering.result(),
            timeline=self.timeline,
            scenes=tuple(self.scenes),
            output=decode(self._output) or None,
            buffers=buffers,
            finished=self._finished,
        )


def numbers_among(scalars: dict[str, Any]) -> dict[str, Any]:
    """As Python's own, and not NumPy's."""
    numbers = {name: value for name, value in scalars.items() if not isinstance(value, bytes | None)}
    return {name: value.item() if hasattr(value, "item") else value for name, value in numbers.items()}


def _is_problem(finding: Finding) -> bool:
    return finding.severity is not Severity.NOTE
