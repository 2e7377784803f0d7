"""Applies the cures that cannot change correct behaviour."""

import difflib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from cudabuiltins.model.results import Fix, Report
from cudabuiltins.model.source import Source


class Change(NamedTuple):
    path: str
    before: bytes
    after: bytes
    fixes: int

    @property
    def diff(self) -> bytes:
        name = os.fsencode(self.path)
        sides = (side.splitlines(keepends=True) for side in (self.before, self.after))
        lines = difflib.diff_bytes(difflib.unified_diff, next(sides), next(sides), name, name)
        return b"".join(
            line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines
        )


def changes(report: Report, paths: Sequence[str]) -> Iterator[Change]:
    """Only for files that really lie within the given paths."""
    allowed = tuple(os.path.join(os.path.realpath(path), "") for path in paths)
    by_file: dict[str, set[Fix]] = {}
    for finding in report.findings:
        if finding.fix and os.path.join(os.path.realpath(finding.file), "").startswith(allowed):
            by_file.setdefault(finding.file, set()).add(finding.fix)
    for path, fixes in by_file.items():
        source = Source.read(path)
        edits = sorted(
            (start, fix) for fix in fixes if (start := source.find(fix.line, fix.column, fix.old)) is not None
        )
        data, limit, count = source.data, len(source.data), 0
        for start, fix in reversed(edits):
            if (end := start + len(fix.old.encode())) <= limit:
                data, limit, count = data[:start] + fix.new.encode() + data[end:], start, count + 1
        if count:
            yield Change(path, source.data, data, count)


def fix(report: Report, paths: Sequence[str], check: Callable[[], Report]) -> tuple[Report, int]:
    """Make the changes and check again. All are undone if less can be read than before."""
    made = list(changes(report, paths))
    for change in made:
        _write(change.path, change.after)
    after = check() if made else report
    if len(after.sites) >= len(report.sites) and len(after.unreadable) <= len(report.unreadable):
        return after, sum(change.fixes for change in made)
    for change in made:
        _write(change.path, change.before)
    return report, 0


def _write(path: str, data: bytes) -> None:
    path = os.path.realpath(path)
    with NamedTemporaryFile(dir=os.path.dirname(path), prefix=".cudabuiltins-", delete=False) as file:
        try:
            file.write(data)
            file.close()
            shutil.copymode(path, file.name)
            os.replace(file.name, path)
        except BaseException:
            os.unlink(file.name)
            raise
