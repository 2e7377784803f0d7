"""Decides which files are parsed, and when.

A header that only calls operations costs as much to parse as a file that includes it. So it becomes the ward
of one such file, and is checked within that file's parse. It gets its own only if that fails.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing

from cudabuiltins.analysis.outcome import Outcome, Survey
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.workers.pool import Pool, Shared

#: Told how many files are done, and of how many.
Progress = Callable[[int, int], None]
#: Files with their wards, by real path. With None, a file that might have wards or be one is only surveyed.
_Wave = Mapping[str, frozenset[str] | None]


def check_files(
    files: Mapping[str, Options], cached: bool, width: int, progress: Progress
) -> dict[str, Outcome | Error]:
    """The results are in the order of the files."""
    paths = {os.path.realpath(file): file for file in files}
    others = Shared(frozenset(paths))
    results: dict[str, Outcome | Error] = {}
    waiting: dict[str, Survey] = {}
    wave: _Wave = dict.fromkeys(paths, None if len(paths) > 1 else frozenset())
    progress(0, len(paths))
    with closing(Pool(width)) as pool:
        while wave:
            order = list(wave)
            jobs = [(paths[real], files[paths[real]], others, wave[real], cached) for real in order]
            for index, result in pool.run("cudabuiltins.analysis.judging:check_file", jobs):
                results[order[index]] = result
                for done in (order[index], *(() if isinstance(result, Error) else result.wards)):
                    waiting.pop(done, None)
                if isinstance(result, Outcome) and result.survey:
                    waiting[order[index]] = result.survey
                progress(len(results) - len(waiting), len(paths))
            wave = dict(_next_wave(waiting))
    return {file: results[real] for real, file in paths.items()}


def _next_wave(waiting: Mapping[str, Survey]) -> Iterator[tuple[str, frozenset[str]]]:
    """The files that cannot be wards, largest first so that no core is left with a long one at the end."""
    included = {header for path, survey in waiting.items() for header in survey.headers if header != path}
    wards = {path for path, survey in waiting.items() if survey.may_be_ward and path in included}
    # Where headers include each other, any of them can start.
    guardians = waiting.keys() - wards or sorted(wards)[:1]
    wards.difference_update(guardians)
    plan = []
    for path in sorted(guardians, key=lambda path: (waiting[path].size, path)):
        plan.append((path, waiting[path].headers & wards))
        wards -= plan[-1][1]
    return reversed(plan)
