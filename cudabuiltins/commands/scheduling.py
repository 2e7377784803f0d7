"""Decides which files are parsed, and when.

A header that only calls operations costs as much to parse as a file that includes it. So one such file covers
it, and checks it within its own parse. The header gets a parse of its own only if that fails.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import NamedTuple

from cudabuiltins.analysis.outcome import Outcome, Survey
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import LARGE_SOURCE
from cudabuiltins.workers.pool import Job, Pool

#: Told how many files are done, and of how many.
Progress = Callable[[int, int], None]
#: The files to check next, by real path, with the headers that each is to cover. None asks for a survey.
_Wave = Mapping[str, frozenset[str] | None]


class Task(NamedTuple):
    path: str
    builds: tuple[Options, ...]
    #: The file of its settings. Only a file with the same ones may cover it.
    settings: str | None
    #: What stands in the place of the file's contents, for standard input or an editor's text.
    data: bytes | None = None


def check_files(tasks: list[Task], use_cache: bool, width: int, progress: Progress) -> list[Outcome | Error]:
    """The result of each task, in order."""
    by_path = {os.path.realpath(task.path): task for task in tasks}
    results: dict[str, Outcome | Error] = {}
    waiting: dict[str, Survey] = {}
    wave: _Wave = dict.fromkeys(by_path, None if len(tasks) > 1 else frozenset())
    progress(0, len(tasks))
    with closing(Pool(width, frozenset(by_path), use_cache)) as pool:
        while wave:
            order = list(wave)
            jobs = [_job(by_path[path], wave[path], waiting.get(path)) for path in order]
            for index, result in pool.run("cudabuiltins.analysis.checking:check_file", jobs):
                results[order[index]] = result
                _update(waiting, order[index], result)
                progress(len(results) - len(waiting), len(tasks))
            wave = _next_wave(waiting, by_path)
    return [results[path] for path in by_path]


def _job(task: Task, headers_to_cover: frozenset[str] | None, survey: Survey | None) -> Job:
    is_heavy = survey is not None and survey.size >= LARGE_SOURCE
    return Job((task.path, task.data, task.builds, headers_to_cover), is_heavy)


def _update(waiting: dict[str, Survey], path: str, result: Outcome | Error) -> None:
    waiting.pop(path, None)
    if isinstance(result, Error):
        return
    for header in result.covered_headers:
        waiting.pop(header, None)
    if result.survey:
        waiting[path] = result.survey


def _next_wave(waiting: Mapping[str, Survey], tasks: Mapping[str, Task]) -> _Wave:
    """The files that no other can cover, largest first so that no core is left with a long one at the end."""

    def coverable_by(path: str) -> set[str]:
        headers = (each for each in waiting[path].headers if each != path and each in waiting)
        return {
            each
            for each in headers
            if waiting[each].only_calls and tasks[each].settings == tasks[path].settings
        }

    coverable = {path: coverable_by(path) for path in waiting}
    uncovered = set().union(*coverable.values())
    includers = waiting.keys() - uncovered
    if uncovered and not includers:  # Where headers include each other, any of them can start.
        includers = {min(uncovered)}
    uncovered.difference_update(includers)
    wave = {}
    for path in sorted(includers, key=lambda path: (waiting[path].size, path)):
        wave[path] = frozenset(coverable[path] & uncovered)
        uncovered -= wave[path]
    return dict(reversed(wave.items()))
