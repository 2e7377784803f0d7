"""The server's job in a worker: judge an editor's text, and say where its operations stand."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.analysis.judging import Judge, Judged, record
from cudabuiltins.analysis.outcome import Outcome
from cudabuiltins.commands.scheduling import Task
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.model.site import Reading, Site, Spelling
from cudabuiltins.model.source import Source, Span
from cudabuiltins.project.suppressions import suppressions_in
from cudabuiltins.readers.languages import read_source
from cudabuiltins.server.results import Hint, Inspected


class Judgement(NamedTuple):
    source: Source
    readings: list[Judged]
    #: The headers that it read, and the paths at which it missed one.
    headers: frozenset[str]


@lru_cache(maxsize=1)
def judgement_of(task: Task) -> Judgement:
    """The last one is kept, so that a hover needs no parse."""
    source = read_source(task.path, task.data)
    real_path = os.path.realpath(task.path)
    judge = Judge(source, frozenset([real_path]))
    readings = list(judge.judge(task.builds))
    headers: set[str] = set()
    for reader in judge.cuda_readers:
        headers.update(reader.headers, reader.includes.places_of_missing())
    return Judgement(source, readings, frozenset(headers - {real_path}))


def inspect(task: Task) -> Inspected:
    source, readings, headers = judgement_of(task)
    outcome = Outcome(suppressions=suppressions_in(source))
    for judged in readings:
        record(outcome, judged)
    spans = {span for judged in readings for span, _ in operations_in(judged.reading)}
    sites = [site for judged in readings for site in judged.reading.sites if site.span.file == source.path]
    operations = tuple(span for span in spans if span.file == source.path)
    return Inspected(outcome, operations, _hints(source, sites), headers)


def operations_in(reading: Reading) -> Iterator[tuple[Span, Site]]:
    """Each operation where it is written, and again at each outermost call that leads to it."""
    for site in reading.sites:
        if site.kind is not Kind.GATED:
            yield site.span, site
    for view in reading.views:
        if view.frames and view.kind is not Kind.GATED:
            yield view.frames[-1].span, view


def _hints(source: Source, sites: list[Site]) -> tuple[Hint, ...]:
    """One hint for each place, with the sizes of all its instantiations."""
    sizes: dict[tuple[int, int, bool], set[int]] = {}
    for site in sites:
        operand = site.operand(Role.SRC_SIZE)
        if operand and operand.implicit and site.size and not site.operand(Role.IGNORE_SRC):
            sizes.setdefault(_place_of_hint(source, site), set()).add(site.size)
    hints = []
    for (line, column, is_argument), found in sorted(sizes.items()):
        label = f"src_size: {' or '.join(map(str, sorted(found)))}"
        hints.append(Hint(line, column, f", {label}" if is_argument else label, is_argument))
    return tuple(hints)


def _place_of_hint(source: Source, site: Site) -> tuple[int, int, bool]:
    """Where a builtin's third argument would stand, or else the end of the operation's line."""
    _, line, column, length = site.span
    text = source.line(line)
    call = text[column - 1 : column - 1 + length]
    is_whole_call = call.startswith(site.name) and call.endswith(")") and call.count("(") == call.count(")")
    if site.spelling is Spelling.BUILTIN and is_whole_call:
        return line, column + length - 1, True
    return line, len(text.rstrip()) + 1, False
