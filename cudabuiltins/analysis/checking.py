"""The job of `check` in a worker: one file's outcome, from the cache or afresh."""

import os
from typing import TYPE_CHECKING

from cudabuiltins.analysis.judging import Judge, record
from cudabuiltins.analysis.outcome import Outcome, Survey
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import LARGE_SOURCE, Source
from cudabuiltins.project.suppressions import suppressions_in
from cudabuiltins.readers.languages import CUDA, language_of
from cudabuiltins.toolchain.toolkit import installed_headers

if TYPE_CHECKING:
    from cudabuiltins.analysis.cache import Entry
    from cudabuiltins.readers.cuda.scan.includes import Includes


def check_file(
    checked_files: frozenset[str],
    use_cache: bool,
    path: str,
    builds: tuple[Options, ...],
    headers_to_cover: frozenset[str] | None,
) -> Outcome:
    """Judge a file. With no `headers_to_cover` yet, one that `scheduling` must place is only surveyed."""
    source = Source.read(path)
    includes = _includes(source, builds)
    entry = _cache_entry(source, builds, includes, checked_files, headers_to_cover) if use_cache else None
    if entry and (outcome := entry.load()):
        return outcome
    outcome = Outcome(suppressions=suppressions_in(source))
    if headers_to_cover is None and includes:
        outcome.survey = _survey(includes, checked_files)
    judge = Judge(source, checked_files, headers_to_cover or frozenset())
    if outcome.survey is None:
        for judged in judge.judge(builds):
            record(outcome, judged)
    outcome.covered_headers = frozenset().union(*(reader.covered_headers for reader in judge.cuda_readers))
    inputs_are_known = all(reader.read_only_what_was_foreseen for reader in judge.cuda_readers)
    if entry and inputs_are_known and Source.read(path).data == source.data:
        entry.store(outcome)
    return outcome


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
) -> "Entry":
    from cudabuiltins.analysis.cache import Entry, stamp_of

    headers = dict.fromkeys(header for each in includes for header in each.headers)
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
