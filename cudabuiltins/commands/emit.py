"""Runs an `emit` from start to end."""

import os
from dataclasses import fields
from typing import NamedTuple

from cudabuiltins.analysis.outcome import Outcome, merge
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect, Options
from cudabuiltins.model.results import Emitted, Severity
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.project.discovery import include_folders
from cudabuiltins.workers.pool import run_job

LEVELS = ("llvm", "ptx", "nvvm")
ABIS = ("filled", "clang", "unified")


class Preview(NamedTuple):
    """What a worker makes of a file, and what that showed of how to compile all of it."""

    outcome: Outcome
    text: str
    target: Target
    uses_builtins: bool
    dialect: Dialect  # with the folders in which its own headers were found
    headers: tuple[str, ...]


class Emission(NamedTuple):
    result: Emitted
    #: Every file that was read, none of which the output may replace.
    inputs: list[str]


def single_build(path: str, configuration: Configuration) -> Options:
    """The options of a command that takes one file and one target."""
    build = configuration.one_build_of(path)
    return build._replace(dialect=build.dialect._replace(roots=include_folders([path])))


def preview(path: str, build: Options, to: str = "llvm", abi: str = "filled") -> Preview:
    result: Preview = run_job("cudabuiltins.commands.preview:preview_file", path, build, to, abi)
    return result


def emit_path(
    path: str, options: Options, to: str, abi: str, whole: bool = False, build_dir: str | None = None
) -> Emission:
    _check_request(path, options, to, abi)
    configuration = Configuration(options, build_dir)
    build = single_build(path, configuration)
    try:
        previewed = preview(path, build, to, abi)
        report, text = merge([previewed.outcome]), previewed.text
        if whole:
            from cudabuiltins.commands.whole import compile_whole

            refused = any(finding.severity is Severity.ERROR for finding in report.findings)
            text = "" if refused else compile_whole(path, build, to, previewed)
    except Error as error:
        raise Error(f"{path}: {error}") from None
    emitted = Emitted(**{field.name: getattr(report, field.name) for field in fields(report)}, text=text)
    return Emission(emitted, [path, *previewed.headers, *configuration.files_behind(path)])


def _check_request(path: str, options: Options, to: str, abi: str) -> None:
    for name, value, choices in (("level", to, LEVELS), ("ABI", abi, ABIS)):
        if value not in choices:
            raise Error(f"unknown {name} '{value}'; choose one of {', '.join(choices)}")
    if len(options.arches) > 1:
        raise Error("a module has one target; give a single architecture")
    if "\0" in path or os.path.isdir(path):
        raise Error(f"{path}: not a file; `emit` takes one file")
