"""Wording that every format shares."""

import re
from collections import Counter
from collections.abc import Iterator

from cudabuiltins.model.launch_text import shortened
from cudabuiltins.model.results import Finding, ProgramRun, Report, Run, Severity

#: Characters that would steer a terminal, or reorder or break a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_PLACES = 8


def printable(text: str) -> str:
    """The text with one replacement for each such character, so that columns still count."""
    return _UNSAFE.sub("\ufffd", text)


def path_at_line_start(path: str) -> str:
    """A path that cannot be taken for a command by GitHub Actions, which reads lines that start with `::`."""
    return f"./{path}" if path.lstrip().startswith("::") else path


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def has_problems(findings: tuple[Finding, ...]) -> bool:
    return any(finding.severity is not Severity.NOTE for finding in findings)


def blocking_gaps(report: Report) -> int:
    return sum(gap.blocking for gap in report.unanalysed)


def tally(report: Report) -> str:
    counts = Counter(finding.severity for finding in report.findings)
    parts = [counted(counts[severity], severity) for severity in Severity if counts[severity]]
    if not has_problems(report.findings):
        parts.insert(0, "incomplete: nothing found so far" if blocking_gaps(report) else "no problems found")
    clauses = (
        [f"{', '.join(parts)} in {counted(report.files, 'file')}"]
        if report.files or not report.unreadable
        else []
    )
    if report.unreadable:
        clauses.append(f"{counted(len(report.unreadable), 'path')} could not be read")
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def coverage(report: Report) -> list[str]:
    """The sentences that say how much was judged."""
    checked = counted(len(report.sites), "asynchronous operation")
    sentences = [f"{checked} checked, {len(report.unanalysed)} not analysed."]
    if blocking := blocking_gaps(report):
        sentences.append(f"A missing header, a compile error or a limit is the cause of {blocking} of those.")
    for what, proofs in (("Alignment", report.alignment), ("Size", report.size)):
        if proofs and proofs.proved + proofs.undecided:
            sentences.append(f"{what}: proved for {proofs.proved}, undecided for {proofs.undecided}.")
    if report.needs:
        sentences.append(f"Lowest target: {report.needs.arch} with PTX {report.needs.ptx}.")
    return sentences


def verdict_lines(run: Run | ProgramRun) -> list[str]:
    facts = _of_launch(run) if isinstance(run, Run) else _of_program(run)
    return [*facts, *_of_coverage(run), f"Verdict: {run.verdict}."]


def _of_coverage(run: Run | ProgramRun) -> Iterator[str]:
    done = run.coverage
    if not run.instructions:
        return
    others = f"{done.waits:,} waits and {done.barriers:,} barriers"
    if done.copies:
        yield f"Its threads executed {done.copies:,} asynchronous copies, {others}."
    else:
        yield f"No asynchronous copy was executed, so no pipeline was judged; there were {others}."
    if done.unreached:
        places = [f"{each.kind} at {each.file}:{each.line}" for each in done.unreached]
        more = f", and {len(places) - _MOST_PLACES} more" if len(places) > _MOST_PLACES else ""
        yield f"Never reached: {', '.join(places[:_MOST_PLACES])}{more}."


def _of_launch(run: Run) -> Iterator[str]:
    launch = run.launch.partition(" ")[2]
    yield f"Ran {shortened(run.kernel)} {launch}: {run.instructions:,} thread-instructions."
    if run.assumed:
        yield f"Assumed {', '.join(run.assumed)}."


def _of_program(run: ProgramRun) -> Iterator[str]:
    if run.launches:
        total = sum(each.count for each in run.launches)
        launches = f"{total:,} launch{'es' * (total > 1)}"
        kernels = counted(len({each.kernel for each in run.launches}), "kernel")
        yield f"Ran {launches} of {kernels}: {run.instructions:,} thread-instructions."
    if run.program.status and not run.program.signal:
        yield f"The program itself failed, with exit status {run.program.status}."
