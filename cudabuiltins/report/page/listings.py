"""The lines of source that a page carries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cudabuiltins.model.errors import Error
from cudabuiltins.model.results import ProgramRun, Run
from cudabuiltins.model.scenes import Line
from cudabuiltins.model.source import Source
from cudabuiltins.readers.languages import has_source_suffix
from cudabuiltins.report.words import printable

#: A file of up to this many lines is shown whole. Of a longer one, this many around each that is named.
_WHOLE, _AROUND, _WIDEST = 300, 6, 200


def listings_of(run: Run | ProgramRun) -> dict[str, dict[int, str]]:
    """A line table can name any file, so only those with the suffix of a source are read."""
    named = defaultdict(set)
    for file, line in _lines_in(run):
        named[file].add(line)
    listings = {}
    for file in filter(has_source_suffix, named):
        with suppress(Error):
            listings[file] = _listing(Source.read(file), named[file])
    return listings


def _lines_in(run: Run | ProgramRun) -> Iterator[Line]:
    for finding in run.findings:
        yield finding.file, finding.line
        yield from ((each.file, each.line) for each in finding.related)
    for scene in run.scenes:
        for place in scene.places:
            yield from place


def _listing(source: Source, named: Iterable[int]) -> dict[int, str]:
    count = source.line_of(max(len(source.data) - 1, 0))
    reach = count if count <= _WHOLE else _AROUND
    shown = {each for line in named for each in range(max(line - reach, 1), min(line + reach, count) + 1)}
    return {line: printable(source.line(line).expandtabs(4)[:_WIDEST]) for line in sorted(shown)}
