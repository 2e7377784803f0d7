"""Regroups reports by file, which is how an editor shows them."""

import os
from functools import cache

from cudabuiltins.model.results import Report


def files_in(report: Report) -> set[str]:
    """The real paths of the files that a report says something of."""
    names = {each.file for each in report.findings}
    names.update(each.file for each in report.unanalysed)
    return set(map(os.path.realpath, names))


def without_repeats(checked: Report, ran: Report) -> Report:
    """A check and a run as one report. A fault that both have found stands once."""
    known = {(os.path.realpath(each.file), each.line, each.rule) for each in checked.findings if ran.findings}
    new = [each for each in ran.findings if (os.path.realpath(each.file), each.line, each.rule) not in known]
    return Report(
        findings=(*checked.findings, *new),
        unanalysed=checked.unanalysed + ran.unanalysed,
        unreadable=checked.unreadable + ran.unreadable,
    )


def part_for(path: str, reports: list[Report]) -> Report:
    """What some reports say of one file. What several say of a header stands once."""
    real = cache(os.path.realpath)
    findings = (each for report in reports for each in report.findings if real(each.file) == real(path))
    gaps = (each for report in reports for each in report.unanalysed if real(each.file) == real(path))
    failures = (each for report in reports for each in report.unreadable if real(each.file) == real(path))
    return Report(
        findings=tuple(
            {(each.line, each.column, each.rule, each.message): each for each in findings}.values()
        ),
        unanalysed=tuple({(each.line, each.reason): each for each in gaps}.values()),
        unreadable=tuple(failures),
    )
