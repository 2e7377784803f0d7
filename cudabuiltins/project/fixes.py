"""Applies the cures that are certain."""

import difflib
import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.model.results import Fix, Report
from cudabuiltins.model.source import Source
from cudabuiltins.project.writing import write_files

#: Says why a file must be left alone, if it must.
Objection = Callable[[str], str | None]


class Change(NamedTuple):
    path: str
    before: bytes
    after: bytes
    fixes: int

    @property
    def diff(self) -> bytes:
        name = _in_patch(self.path)
        before, after = self.before.splitlines(keepends=True), self.after.splitlines(keepends=True)
        lines = difflib.diff_bytes(difflib.unified_diff, before, after, name, name)
        no_newline = b"\n\\ No newline at end of file\n"
        return b"".join(line if line.endswith(b"\n") else line + no_newline for line in lines)


class Plan(NamedTuple):
    changes: list[Change]
    #: The files that have a cure and are left alone, with the reason.
    spared: dict[str, str]


def plan(report: Report, objection: Objection) -> Plan:
    by_file: dict[str, set[Fix]] = {}
    for finding in report.findings:
        if finding.fix:
            by_file.setdefault(finding.file, set()).add(finding.fix)
    spared = {path: reason for path in by_file if (reason := objection(path))}
    changes = (_change(path, fixes) for path, fixes in by_file.items() if path not in spared)
    return Plan([change for change in changes if change.fixes], spared)


def apply(changes: list[Change], report: Report, check: Callable[[], Report]) -> tuple[Report, int]:
    """Make the changes and check again. They are undone if less can be read than before.

    The result is the new report, and the number of cures that stand.
    """
    made = _replace_unedited(changes)
    if not made:
        return report, 0
    after = check()
    if len(after.sites) >= len(report.sites) and len(after.unreadable) <= len(report.unreadable):
        return after, sum(change.fixes for change in made)
    undone = _replace_unedited(change._replace(before=change.after, after=change.before) for change in made)
    return check(), sum(change.fixes for change in made) - sum(change.fixes for change in undone)


def _change(path: str, fixes: set[Fix]) -> Change:
    source = Source.read(path)
    places = ((source.find(fix.line, fix.column, fix.old), fix) for fix in fixes)
    # Of two alignments for one declaration, the greater is the longer, and is applied.
    edits = sorted((start, len(fix.new), fix) for start, fix in places if start is not None)
    data, limit, count = source.data, len(source.data), 0
    for start, _, fix in reversed(edits):
        end = start + len(fix.old.encode())
        if end <= limit:
            data = data[:start] + fix.new.encode() + data[end:]
            limit, count = start, count + 1
    return Change(path, source.data, data, count)


def _replace_unedited(changes: Iterable[Change]) -> list[Change]:
    """Make those changes whose file nobody has edited meanwhile, and return them."""
    made = [change for change in changes if _holds(change.path, change.before)]
    write_files({change.path: change.after for change in made})
    return made


def _holds(path: str, data: bytes) -> bool:
    try:
        return Source.read(path).data == data
    except Error:
        return False


def _in_patch(path: str) -> bytes:
    """A file's name, in quotes as git writes it if it has a control character."""
    name = os.fsencode(path)
    if not re.search(rb"[\x00-\x1f]", name):
        return name
    return b'"%s"' % re.sub(rb'[\x00-\x1f"\\]', lambda byte: b"\\%03o" % ord(byte[0]), name)
