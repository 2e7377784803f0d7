"""The job of `check` in a worker: one file's outcome, from the cache or afresh."""

import os
from typing import TYPE_CHECKING

from cudabuiltins.analysis.judging import Judge, record
from cudabuiltins.analysis.outcome import Outcome, Survey
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import LARGE_SOURCE, Source
from cudabuiltins.project.suppressions import suppressions_in
from cudabuiltins.readers.languages import CUDA, language_of, read_source
from cudabuiltins.toolchain.toolkit import installed_headers

if TYPE_CHECKING:
    from cudabuiltins.analysis.cache import Entry
    from cudabuiltins.readers.cuda.scan.includes import Includes


def check_file(
    checked_files: frozenset[str],
    use_cache: bool,
    path: str,
    data: bytes | None,
    builds: tuple[Options, ...],
    headers_to_cover: frozenset[str] | None,
) -> Outcome:
    """Judge a file. With no `headers_to_cover` yet, one that `scheduling` must place is only surveyed."""
    source = read_source(path, data)
    includes = _includes(source, builds)
    use_cache &= source.is_saved
    entry = _cache_entry(source, builds, includes, checked_files, headers_to_cover) if use_cache else None
    if entry and (outcome := entry.load()):
        return outcome
    survey = _survey(includes, checked_files) if includes and headers_to_cover is None else None
    outcome = Outcome(suppressions=suppressions_in(source), survey=survey)
    judge = Judge(source, checked_files, headers_to_cover or frozenset())
    if survey is None:
        _record_all(outcome, judge, builds)
    if entry and _inputs_are_known(source, judge):
        entry.store(outcome)
    return outcome


def _record_all(outcome: Outcome, judge: Judge, builds: tuple[Options, ...]) -> None:
    for judged in judge.judge(builds):
        record(outcome, judged)
    for reader in judge.cuda_readers:
        outcome.covered_headers |= reader.covered_headers


def _inputs_are_known(source: Source, judge: Judge) -> bool:
    """Whether the cache's key holds all that was read, and the file is still as it was then."""
    foreseen = all(reader.read_only_what_was_foreseen for reader in judge.cuda_readers)
    return foreseen and read_source(source.path).data == source.data


def _includes(source: Source, builds: tuple[Options, ...]) -> "list[Includes]":
    """What a C or C++ file includes in each build."""
    if language_of(source.path) is not CUDA:
        return []
    from cudabuiltins.readers.cuda.scan.includes import includes_of  # This loads libclang.

    return [includes_of(source, build.dialect) for build in builds]


def _survey(includes: "list[Includes]", checked_files: frozenset[str]) -> Survey | None:
    """What scheduling needs to know of a file, unless that might as well be checked now."""
    from cudabuiltins.readers.cuda.scan.screening import may_reach_operation, only_calls

    headers = checked_files.intersection(header for each in includes for header in each.headers)
    survey = Survey(headers, only_calls(includes[0].source), max(each.size for each in includes))
    needs_a_place = survey.headers or survey.only_calls or survey.size >= LARGE_SOURCE
    return survey if needs_a_place and any(map(may_reach_operation, includes)) else None


def _cache_entry(
    source: Source,
    builds: tuple[Options, ...],
    includes: "list[Includes]",
    checked_files: frozenset[str],
    headers_to_cover: frozenset[str] | None,
) -> "Entry[Outcome]":
    from cudabuiltins.analysis.cache import Entry, stamp_of

    headers = dict.fromkeys(header for each in includes for header in each.headers)
    for each in includes:
        for candidates in each.ambiguous.values():
            headers.update(dict.fromkeys(candidates))
    context = (
        sorted(checked_files.intersection(headers)),
        sorted(headers_to_cover or ()),
        [(each.dialect.found, each.ambiguous, sorted(each.missing)) for each in includes],
        [
            (folder, stamp_of(folder), stamp_of(os.path.join(folder, "cuda.h")))
            for folder in installed_headers()
        ],
    )
    # The roots count only through the headers that are found in them.
    options = [build._replace(dialect=build.dialect._replace(roots=())) for build in builds]
    return Entry(source.path, (options, headers_to_cover is None), headers, context)
