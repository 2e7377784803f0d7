"""Runs a check or an emit from start to end: finds the files, farms them out and merges the results."""

import os
from collections.abc import Callable, Iterable
from dataclasses import fields, replace

from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Emitted, Report, Severity, Unreadable
from cudabuiltins.project.discovery import find_files, include_folders
from cudabuiltins.project.outcome import Outcome, merge
from cudabuiltins.project.pool import run_jobs

LEVELS = ("llvm", "ptx", "nvvm")
ABIS = ("filled", "clang", "unified")

#: Told how many files are done, and of how many.
Progress = Callable[[int, int], None]


def check_paths(
    paths: list[str],
    options: Options,
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    jobs: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Report:
    """A file that cannot be read is listed in the report, and the others are still checked."""
    if not paths:
        raise Error("no path to check")
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise Error("the number of jobs must be a whole number of 1 or more")
    selected, ignored = _rules(select), _rules(ignore)
    files, unreadable = find_files(paths)
    others = frozenset(map(os.path.realpath, files))
    results: dict[int, Outcome | Error] = {}
    progress(0, len(files))
    options = options._replace(dialect=options.dialect._replace(roots=include_folders(files)))
    work = [(file, options, others) for file in files]
    for index, result in run_jobs("cudabuiltins.project.judging:check_file", work, jobs or _cores()):
        results[index] = result
        progress(len(results), len(files))
    outcomes = []
    for index, result in sorted(results.items()):
        if isinstance(result, Error):
            unreadable.append(Unreadable(files[index], str(result)))
        else:
            outcomes.append(result)
    report = merge(outcomes, _arches(options), unreadable)
    wanted = (
        each
        for each in report.findings
        if each.rule not in ignored and each.rule in (selected or [each.rule])
    )
    return replace(report, findings=tuple(wanted))


def emit_path(path: str, options: Options, to: str, abi: str, whole: bool = False) -> Emitted:
    for name, value, choices in (("level", to, LEVELS), ("ABI", abi, ABIS)):
        if value not in choices:
            raise Error(f"unknown {name} '{value}'; choose one of {', '.join(choices)}")
    if len(options.targets) > 1:
        raise Error("a module has one target; give a single architecture")
    if "\0" in path or os.path.isdir(path):
        raise Error(f"{path}: not a file; `emit` takes one file")
    [(_, outcome)] = run_jobs("cudabuiltins.project.previewing:emit_file", [(path, options, to, abi)], 1)
    if isinstance(outcome, Error):
        raise Error(f"{path}: {outcome}")
    report = merge([outcome], _arches(options))
    text = outcome.text
    if whole:
        from cudabuiltins.project.whole import compile_whole

        refused = any(finding.severity is Severity.ERROR for finding in report.findings)
        text = "" if refused else compile_whole(path, options, to, outcome)
    return Emitted(**{field.name: getattr(report, field.name) for field in fields(report)}, text=text)


def _rules(lists: Iterable[str]) -> frozenset[str]:
    if not (lists := list(lists)):
        return frozenset()
    from cudabuiltins.rules.base import named_rules  # Otherwise only workers load the rules.

    return named_rules(lists)


def _arches(options: Options) -> list[str]:
    return [str(target.arch) for target in options.targets if target.arch]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
