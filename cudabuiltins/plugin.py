"""Under `run -- pytest`, a finding fails the test that launched it. One that cannot be judged is skipped."""

import os
from collections.abc import Generator

import pytest

from cudabuiltins.host.journal import (
    JOURNAL_VARIABLE,
    Broken,
    Ended,
    Entry,
    Journal,
    Loaded,
    Owner,
    Started,
    entries_in,
    journal_path,
)
from cudabuiltins.host.session import Session
from cudabuiltins.model.results import Report, Unanalysed

_WIDTH = 100


def pytest_configure(config: pytest.Config) -> None:
    if session := Session.current():
        config.pluginmanager.register(_Judge(session))


class _Judge:
    def __init__(self, session: Session) -> None:
        self._session = session
        path = os.environ[JOURNAL_VARIABLE] = journal_path(session.folder)
        self._journal, self._written = Journal(path), open(path, "rb")  # noqa: SIM115
        #: Those of the present test.
        self._entries: list[Entry] = []

    def pytest_unconfigure(self) -> None:
        self._written.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self._written.seek(0, os.SEEK_END)
        self._entries.clear()
        self._journal.add(Owner(item.nodeid))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        entries = list(entries_in(self._written))
        self._entries += entries
        if any(map(_needs_judging, entries)):
            self._judge(report)
        return report

    def _judge(self, report: pytest.TestReport) -> None:
        from cudabuiltins.host.tally import Tally
        from cudabuiltins.report.terminal import details

        tally = Tally(self._session, (each for each in self._entries if not isinstance(each, Broken)))
        if tally.is_faulty:
            text = "\n".join(row.plain for row in details(Report(findings=tally.findings()), _WIDTH))
            report.longrepr = f"{text}\n{report.longrepr}" if report.failed else text
            report.outcome = "failed"
            vars(report).pop("wasxfail", None)
        elif gap := next(filter(None, map(_gap_of, self._entries)), None):
            report.sections.append(("its own outcome", report.longreprtext or report.outcome))
            report.longrepr = (gap.file, gap.line, f"Skipped: cudabuiltins: {gap.reason}")
            report.outcome = "skipped"


def _needs_judging(entry: Entry) -> bool:
    return (
        bool(entry.findings or entry.gap)
        if isinstance(entry, Ended)
        else not isinstance(entry, Owner | Loaded | Started)
    )


def _gap_of(entry: Entry) -> Unanalysed | None:
    """What is not modelled. A test that a silenced fault has stopped keeps its own outcome."""
    return entry.gap if isinstance(entry, Ended) else entry if isinstance(entry, Unanalysed) else None
