"""The rich view of a report: its findings, what was not analysed, and a summary."""

from collections.abc import Iterable, Iterator
from itertools import islice

from rich.console import Console
from rich.text import Text

from cudabuiltins.model.results import Report, Severity
from cudabuiltins.report.frames import COLOURS, Frame, Lines, labelled, lines_on_disk
from cudabuiltins.report.words import blocking_gaps, coverage, has_problems, printable, tally


def print_rows(console: Console, rows: Iterable[Text]) -> None:
    """Rows are already fitted to the width, apart from paths, which must stay whole to be clickable."""
    rows = iter(rows)
    while batch := list(islice(rows, 200)):
        console.print(Text("\n").join(batch), soft_wrap=True)


def details(report: Report, width: int, lines: Lines | None = None) -> Iterator[Text]:
    lines = lines or lines_on_disk()
    for finding in report.findings:
        yield from Frame(finding, lines).rows(width)
    for gap in report.unanalysed:
        yield Text.assemble(
            ("unanalysed", "bold yellow" if gap.blocking else "bold magenta"),
            ": ",
            printable(f"{gap.file}:{gap.line}"),
        )
        yield from labelled(Text("  "), gap.reason, width)
    if report.unanalysed:
        yield Text()


def summary(report: Report, width: int) -> Iterator[Text]:
    if report.unreadable or any(finding.severity is Severity.ERROR for finding in report.findings):
        colour = COLOURS[Severity.ERROR]
    elif has_problems(report.findings) or blocking_gaps(report):
        colour = COLOURS[Severity.WARNING]
    else:
        colour = "bold green"
    yield from labelled(Text(), tally(report), width, colour)
    if report.files:
        for sentence in coverage(report):
            yield from labelled(Text(), sentence, width)


def show_report(console: Console, report: Report, lines: Lines | None = None) -> None:
    print_rows(console, details(report, console.width, lines))
    print_rows(console, summary(report, console.width))
