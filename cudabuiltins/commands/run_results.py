"""Turns the outcomes of a kernel's launches into findings, a timeline and a verdict."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.decoded import Decoded
from cudabuiltins.emulator.execution import Outcome
from cudabuiltins.emulator.findings import finding_of, gap_of
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.model.results import Event, Finding, Run, Severity, Unanalysed
from cudabuiltins.model.source import decode
from cudabuiltins.project.choice import stopped_in_silence


class Results:
    """Gathers the outcome of each run of a sweep."""

    def __init__(
        self, kernel: Decoded, launch: Launch, is_reported: Callable[[Finding], bool], is_sweep: bool
    ) -> None:
        self._kernel, self._launch = kernel, launch
        self._is_reported, self._is_sweep = is_reported, is_sweep
        self._findings: dict[object, Finding] = {}
        self._gaps: dict[Unanalysed, None] = {}
        self.timeline: tuple[Event, ...] = ()
        self._instructions, self._output, self._finished = 0, b"", False

    def add(self, outcome: Outcome, scalars: dict[str, Any]) -> Fault | None:
        """It returns the first error or warning that is reported."""
        self._instructions += outcome.executed
        self._output += outcome.output
        self._finished = outcome.finished
        findings = {key: self._finding(fault, scalars) for key, fault in outcome.faults.items()}
        reported = {key: each for key, each in findings.items() if self._is_reported(each)}
        for key, finding in reported.items():
            earlier = self._findings.get(key)
            if earlier is None or (_is_problem(finding) and not _is_problem(earlier)):
                self._findings[key] = finding
        if outcome.gap:
            self._gaps[gap_of(outcome.gap, self._kernel.origins)] = None
        elif outcome.halt and outcome.halt not in reported:
            self._gaps[stopped_in_silence(findings[outcome.halt])] = None
        return next((outcome.faults[key] for key, each in reported.items() if _is_problem(each)), None)

    @property
    def is_faulty(self) -> bool:
        return any(map(_is_problem, self._findings.values()))

    def as_run(self, name: str, buffers: dict[str, Any]) -> Run:
        launch = self._launch
        grid, block = (",".join(map(str, size)) for size in (launch.grid, launch.block))
        return Run(
            findings=tuple(self._findings.values()),
            sites=self._kernel.sites(),
            unanalysed=tuple(self._gaps),
            files=1,
            verdict="faulty" if self.is_faulty else "incomplete" if self._gaps else "clean",
            launch=f"{self._kernel.function.name} grid={grid} block={block} smem={launch.smem}",
            kernel=name,
            assumed=launch.assumed,
            instructions=self._instructions,
            timeline=self.timeline,
            output=decode(self._output) or None,
            buffers=buffers,
            finished=self._finished,
        )

    def _finding(self, fault: Fault, scalars: dict[str, Any]) -> Finding:
        numbers = {
            name: _plain(value) for name, value in scalars.items() if not isinstance(value, bytes | None)
        }
        remark = "; with " + ", ".join(f"{name}={value}" for name, value in numbers.items())
        finding = finding_of(fault, self._kernel.origins, self._launch.grid, remark if self._is_sweep else "")
        return replace(finding, args=numbers)


def _is_problem(finding: Finding) -> bool:
    return finding.severity is not Severity.NOTE


def _plain(number: Any) -> Any:
    """A Python number for one of NumPy's."""
    return number.item() if hasattr(number, "item") else number
