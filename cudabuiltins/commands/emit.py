"""Runs an `emit` from start to end."""

import os
from dataclasses import fields
from typing import NamedTuple

from cudabuiltins.analysis.outcome import merge
from cudabuiltins.commands.one_file import Wanted, preview, single_build
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Emitted, Report, Severity
from cudabuiltins.project.configuration import Configuration

LEVELS = ("llvm", "ptx", "nvvm")
ABIS = ("filled", "clang", "unified")


class Emission(NamedTuple):
    result: Emitted
    #: Every file that was read, none of which the output may replace.
    inputs: list[str]


def emit_path(
    path: str, options: Options, wanted: Wanted, whole: bool = False, build_dir: str | None = None
) -> Emission:
    _check_request(path, options, wanted, whole)
    configuration = Configuration(options, build_dir)
    build = single_build(path, configuration)
    try:
        previewed = preview(path, build, wanted)
        report, text = merge([previewed.outcome]), previewed.text
        if whole:
            from cudabuiltins.commands.whole import compile_whole

            text = "" if _has_error(report) else compile_whole(path, build, wanted.to, previewed)
    except Error as error:
        raise Error(f"{path}: {error}") from None
    emitted = Emitted(
        **{field.name: getattr(report, field.name) for field in fields(report)},
        text=text,
        kernels=previewed.kernels,
        left_out=() if whole else previewed.left_out,
    )
    return Emission(emitted, [path, *previewed.headers, *configuration.files_behind(path)])


def save_emission(emission: Emission, path: str, content: str, is_module: bool) -> str | None:
    """Write a module or a report, or say why not. A module with parts left out replaces no earlier file."""
    from cudabuiltins.project.writing import is_among, write_files

    if is_among(path, emission.inputs):
        raise Error(f"{path}: this is an input; choose another file for -o")
    shortfall = _shortfall(emission.result) if is_module else None
    if shortfall and (os.path.isfile(path) or not content):
        return shortfall
    write_files({path: content.encode(errors="backslashreplace")})
    return None


def _shortfall(report: Report) -> str | None:
    if _has_error(report):
        return "the file has an error"
    if any(each.blocking for each in report.unanalysed):
        return "part of the file could not be read"
    return None


def _has_error(report: Report) -> bool:
    return any(finding.severity is Severity.ERROR for finding in report.findings)


def _check_request(path: str, options: Options, wanted: Wanted, whole: bool) -> None:
    if whole and wanted.kernel:
        raise Error("`--whole` compiles every kernel, so it takes no `--kernel`")
    for name, value, choices in (("level", wanted.to, LEVELS), ("ABI", wanted.abi, ABIS)):
        if value not in choices:
            raise Error(f"unknown {name} '{value}'; choose one of {', '.join(choices)}")
    if len(options.arches) > 1:
        raise Error("a module has one target; give a single architecture")
    if "\0" in path or os.path.isdir(path):
        raise Error(f"{path}: not a file; `emit` takes one file")
