"""Turns the outcomes of a kernel's launches into findings, a timeline and a verdict."""

from collections.abc import Callable, Iterator
from typing import Any

from cudabuiltins.emulator.causes.faults import Fault, Origin
from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.decode.specials import position
from cudabuiltins.emulator.execution import Outcome
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.timeline import Moment, Recorder
from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.model.results import Event, Finding, Related, Run, Severity, Site, Unanalysed
from cudabuiltins.model.source import decode
from cudabuiltins.ptx.opcodes import match_opcode


class Results:
    """Gathers the outcome of each run of a sweep."""

    def __init__(
        self,
        program: Program,
        origins: list[Origin],
        launch: Launch,
        is_reported: Callable[[Finding], bool],
        is_sweep: bool,
    ) -> None:
        self._program, self._origins, self._launch = program, origins, launch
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
            span = self._origins[outcome.gap.instruction or 0].span
            self._gaps[Unanalysed(span.file, span.line, str(outcome.gap), blocking=True)] = None
        elif outcome.halt and outcome.halt not in reported:
            last = findings[outcome.halt]
            reason = f"the run stopped at a fault of the rule `{last.rule}`, which is not reported"
            self._gaps[Unanalysed(last.file, last.line, reason, blocking=True)] = None
        return next((outcome.faults[key] for key, each in reported.items() if _is_problem(each)), None)

    @property
    def is_faulty(self) -> bool:
        return any(map(_is_problem, self._findings.values()))

    def draw(self, recorder: Recorder, fault: Fault | None) -> None:
        """Take the timeline of the thread that showed a fault, or else of the first."""
        moments, at_fault = list(recorder.moments), recorder.first_fault
        if fault and at_fault is None:  # The fault stopped the thread before its instruction was recorded.
            at_fault = len(moments)
            moments.append(Moment(fault.instruction, "stops here", moments[-1].stages if moments else ()))
        rules = {at_fault: fault.diagnosis.rule} if fault else {}
        self.timeline = tuple(
            Event(
                recorder.thread,
                self._origins[each.instruction].span.line,
                each.what,
                each.stages,
                rules.get(at),
            )
            for at, each in enumerate(moments)
        )

    def as_run(self, buffers: dict[str, Any]) -> Run:
        launch = self._launch
        grid, block = (",".join(map(str, size)) for size in (launch.grid, launch.block))
        return Run(
            findings=tuple(self._findings.values()),
            sites=tuple(dict.fromkeys(self._sites())),
            unanalysed=tuple(self._gaps),
            files=1,
            verdict="faulty" if self.is_faulty else "incomplete" if self._gaps else "clean",
            launch=f"{self._program.kernel.name} grid={grid} block={block} smem={launch.smem}",
            assumed=launch.assumed,
            instructions=self._instructions,
            timeline=self.timeline,
            output=decode(self._output) or None,
            buffers=buffers,
            finished=self._finished,
        )

    def _finding(self, fault: Fault, scalars: dict[str, Any]) -> Finding:
        origin, said = self._origins[fault.instruction], fault.diagnosis
        notes = [*origin.notes, *((self._origins[at].span, text) for at, text in said.others)]
        related = tuple(Related(*span[:3], text, span.length) for span, text in dict.fromkeys(notes))
        numbers = {
            name: _plain(value) for name, value in scalars.items() if not isinstance(value, bytes | None)
        }
        message = f"{said.message} ({self._witness(fault, numbers)})" if fault.count else said.message
        return Finding(said.rule, said.severity, message, said.help, *origin.span, related, args=numbers)

    def _witness(self, fault: Fault, numbers: dict[str, Any]) -> str:
        block = position(fault.block, self._launch.grid)
        text = f"thread {fault.thread} of block {block if any(block[1:]) else block[0]}"
        if fault.count > 1:
            text += f", and {fault.count - 1} more"
        if self._is_sweep:
            text += "; with " + ", ".join(f"{name}={value}" for name, value in numbers.items())
        return text

    def _sites(self) -> Iterator[Site]:
        for placed, origin in zip(self._program.code, self._origins, strict=True):
            opcode = placed.instruction.opcode
            if OPCODE.match(opcode) and match_opcode(opcode).form:
                yield Site(*origin.span[:3], "ptx", opcode, self._program.kernel.name)


def _is_problem(finding: Finding) -> bool:
    return finding.severity is not Severity.NOTE


def _plain(number: Any) -> Any:
    """A Python number for one of NumPy's."""
    return number.item() if hasattr(number, "item") else number
