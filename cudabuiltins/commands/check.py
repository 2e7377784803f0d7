"""Runs a check from start to end: finds the files, farms them out and merges the results."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from cudabuiltins.analysis.outcome import Outcome, in_order, merge
from cudabuiltins.commands.scheduling import Progress, Task, check_files
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Report, Unreadable
from cudabuiltins.model.source import read_limited
from cudabuiltins.project.choice import Choice
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.project.discovery import find_files, include_folders
from cudabuiltins.project.repository import is_ignored
from cudabuiltins.project.settings import Settings
from cudabuiltins.project.suppressions import unsuppressed
from cudabuiltins.readers.languages import suffix_for
from cudabuiltins.workers.cores import job_count


class Scope(NamedTuple):
    """The options of `check` that do not say how to read a file."""

    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    jobs: int | None = None
    build_dir: str | None = None
    use_cache: bool = True
    #: Whether the settings' `exclude` holds for files that are named, as a commit hook needs.
    force_exclude: bool = False


class Check:
    def __init__(self, paths: list[str], options: Options, scope: Scope) -> None:
        if not paths:
            raise Error("no path to check")
        self._jobs = job_count(scope.jobs)
        self._paths, self._scope = paths, scope
        self._choice = Choice(scope.select, scope.ignore)
        self._configuration = configuration = Configuration(options, scope.build_dir)
        #: Standard input, under the name that it has in the report.
        self.unsaved = _standard_input() if "-" in paths else {}
        paths = [path for path in paths if path != "-"]
        if scope.force_exclude:
            paths = [path for path in paths if not configuration.excludes(path, os.path.isdir(path))]
        self._files, self._problems = find_files(paths, configuration.excludes)
        self._files += self.unsaved

    def run(self, progress: Progress = lambda done, total: None) -> Report:
        """Judge the files. One that cannot be read is listed, and the others are still checked."""
        tasks = self.tasks()
        return self.report_of(tasks, check_files(tasks, self._scope.use_cache, self._jobs, progress))

    def report_of(self, tasks: list[Task], results: list[Outcome | Error]) -> Report:
        """Merge the result of each task, less the findings that are suppressed or not wanted."""
        unreadable, outcomes = list(self._problems), []
        #: A header that lies outside every project goes by the settings of a file that includes it.
        inherited: dict[str, Settings] = {}
        for task, result in zip(tasks, results, strict=True):
            if isinstance(result, Error):
                unreadable.append(Unreadable(task.path, str(result)))
                continue
            outcomes.append(result)
            for finding, _ in result.findings:
                inherited.setdefault(finding.file, self._configuration.settings_of(task.path))
        unsaved = {task.path: task.data for task in tasks if task.data is not None}
        return self._selected_from(outcomes, unreadable, inherited, unsaved)

    def objection_to_editing(self, path: str) -> str | None:
        """Why `--fix` must leave a file alone, if it must."""
        from cudabuiltins.project.writing import is_writable

        if path in self.unsaved:
            return "it is standard input"
        real = os.path.realpath(path)
        named = tuple(os.path.join(os.path.realpath(each), "") for each in self._paths)
        if self._configuration.excludes(path) or self._configuration.excludes(real):
            return "the settings exclude it"
        if is_ignored(real):
            return "git ignores it"
        if real not in self._real_files or not os.path.join(real, "").startswith(named):
            return "it is not among the checked files"
        return None if is_writable(real) else "it is read-only"

    @cached_property
    def _real_files(self) -> set[str]:
        return set(map(os.path.realpath, self._files))

    def tasks(self) -> list[Task]:
        roots = include_folders(self._files)

        @cache
        def with_roots(builds: tuple[Options, ...]) -> tuple[Options, ...]:
            return tuple(build._replace(dialect=build.dialect._replace(roots=roots)) for build in builds)

        configuration = self._configuration
        return [
            Task(
                file,
                with_roots(configuration.builds_of(file)),
                configuration.settings_of(file).path,
                self.unsaved.get(file),
            )
            for file in self._files
        ]

    def _selected_from(
        self,
        outcomes: list[Outcome],
        unreadable: list[Unreadable],
        inherited: dict[str, Settings],
        unsaved: dict[str, bytes],
    ) -> Report:
        def is_wanted(rule: str, file: str) -> bool:
            settings = self._configuration.settings_of(file)
            return self._choice.wants(
                rule, file, settings if settings.path else inherited.get(file, settings)
            )

        report = merge(outcomes, unreadable)
        comments = (each for outcome in outcomes for each in outcome.suppressions)
        findings = unsuppressed(report.findings, comments, is_wanted, unsaved)
        return replace(
            report, findings=in_order(each for each in findings if is_wanted(each.rule, each.file))
        )


def _standard_input() -> dict[str, bytes]:
    try:
        data = read_limited(sys.stdin.buffer) if sys.stdin else b""
    except Error as error:
        raise Error(f"standard input: {error}") from None
    return {f"<stdin>{suffix_for(data)}": data}
