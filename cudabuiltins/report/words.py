"""Wording that every format shares."""

import re

from cudabuiltins.model.results import Finding, Report, Run, Severity

#: Characters that would steer a terminal, or reorder or break a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with one replacement for each such character, so that columns still count."""
    return _UNSAFE.sub("\ufffd", text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def has_problems(findings: tuple[Finding, ...]) -> bool:
    return any(finding.severity is not Severity.NOTE for finding in findings)


def tally(report: Report) -> str:
    counts = {severity: sum(each.severity is severity for each in report.findings) for severity in Severity}
    parts = [counted(number, severity) for severity, number in counts.items() if number]
    if not has_problems(report.findings):
        parts.insert(0, "no problems found")
    text = f"{', '.join(parts)} in {counted(report.files, 'file')}"
    if report.unreadable:
        text = (
            f"{text}; " * bool(report.files) + f"{counted(len(report.unreadable), 'path')} could not be read"
        )
    return text[0].upper() + text[1:] + "."


def coverage(report: Report) -> str:
    checked = counted(len(report.sites), "asynchronous operation")
    text = f"{checked} checked, {len(report.unanalysed)} not analysed."
    return text + (
        f" Lowest target: {report.needs.arch} with PTX {report.needs.ptx}." if report.needs else ""
    )


def verdict_lines(run: Run) -> list[str]:
    symbol, _, launch = run.launch.partition(" ")
    if mangled := re.match(r"_Z(\d+)(\w+)", symbol):
        symbol = mangled[2][: int(mangled[1])]
    lines = [f"Ran {symbol} {launch}: {run.instructions:,} thread-instructions."]
    lines += [f"Assumed {', '.join(run.assumed)}."] if run.assumed else []
    return [*lines, f"Verdict: {run.verdict}."]
