"""Runs a check or an emit from start to end: finds the files, farms them out and merges the results."""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from cudabuiltins.analysis.outcome import merge
from cudabuiltins.commands.scheduling import Progress, check_files
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Emitted, Report, Severity, Unreadable
from cudabuiltins.project.database import Database, find_database
from cudabuiltins.project.discovery import find_files, include_folders
from cudabuiltins.project.settings import Settings, find_settings, layered, matcher, rules_named
from cudabuiltins.project.suppressions import unsuppressed
from cudabuiltins.workers.pool import run_job

LEVELS = ("llvm", "ptx", "nvvm")
ABIS = ("filled", "clang", "unified")


class Scope(NamedTuple):
    """The options of `check` that do not say how to read a file."""

    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    jobs: int | None = None
    build_dir: str | None = None
    cached: bool = True


def check_paths(
    paths: list[str], options: Options, scope: Scope, progress: Progress = lambda done, total: None
) -> Report:
    """A file that cannot be read is listed in the report, and the others are still checked."""
    if not paths:
        raise Error("no path to check")
    if scope.jobs is not None and (not isinstance(scope.jobs, int) or scope.jobs < 1):
        raise Error("the number of jobs must be a whole number of 1 or more")
    settings = find_settings(paths)
    is_wanted = _selection(scope, settings)
    files, unreadable = find_files(
        paths, matcher(settings.root, settings.exclude) if settings.exclude else None
    )
    options = layered(
        options._replace(dialect=options.dialect._replace(roots=include_folders(files))), settings.options
    )
    database = find_database(paths, scope.build_dir)
    work = {file: _with_database(options, database, file) for file in files}
    outcomes = []
    for file, result in check_files(work, scope.cached, scope.jobs or _cores(), progress).items():
        if isinstance(result, Error):
            unreadable.append(Unreadable(file, str(result)))
        else:
            outcomes.append(result)
    report = merge(outcomes, unreadable)
    comments = (each for outcome in outcomes for each in outcome.suppressions)
    findings = (
        each for each in unsuppressed(report.findings, comments, is_wanted) if is_wanted(each.rule, each.file)
    )
    return replace(
        report, findings=tuple(sorted(findings, key=lambda each: (each.file, each.line, each.column)))
    )


def _selection(scope: Scope, settings: Settings) -> Callable[[str, str], bool]:
    """Whether a rule is to be reported in a file. A rule that an option selects is, whatever the settings."""
    asked = rules_named(scope.select)
    selected, ignored = asked or settings.select, rules_named(scope.ignore) | (settings.ignore - asked)
    per_file = [
        (matcher(settings.root, [pattern]), rules) for pattern, rules in settings.per_file_ignores.items()
    ]
    return lambda rule, file: (
        rule in (selected or [rule])
        and rule not in ignored
        and not any(rule in rules and matches(file) for matches, rules in per_file)
    )


def _with_database(options: Options, database: Database | None, file: str) -> Options:
    is_module = file.lower().endswith((".ptx", ".ll", ".mlir"))
    return layered(options, database.options_for(file)) if database and not is_module else options


def project_options(path: str, options: Options) -> Options:
    """For a command that takes one file, and so one target: the project's newest, if no option gives one."""
    full = _with_database(layered(options, find_settings([path]).options), find_database([path], None), path)
    return full if options.targets[0].arch else full._replace(targets=full.targets[-1:])


def emit_path(path: str, options: Options, to: str, abi: str, whole: bool = False) -> Emitted:
    for name, value, choices in (("level", to, LEVELS), ("ABI", abi, ABIS)):
        if value not in choices:
            raise Error(f"unknown {name} '{value}'; choose one of {', '.join(choices)}")
    if len(options.targets) > 1:
        raise Error("a module has one target; give a single architecture")
    if "\0" in path or os.path.isdir(path):
        raise Error(f"{path}: not a file; `emit` takes one file")
    options = project_options(path, options)
    outcome = run_job("cudabuiltins.commands.preview:emit_file", path, options, to, abi)
    if isinstance(outcome, Error):
        raise Error(f"{path}: {outcome}")
    report = merge([outcome])
    text = outcome.text
    if whole:
        from cudabuiltins.commands.whole import compile_whole

        refused = any(finding.severity is Severity.ERROR for finding in report.findings)
        text = "" if refused else compile_whole(path, options, to, outcome)
    return Emitted(**{field.name: getattr(report, field.name) for field in fields(report)}, text=text)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
