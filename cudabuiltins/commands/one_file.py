"""Reads one file for one target, as `emit` and `run` do."""

from typing import NamedTuple

from cudabuiltins.analysis.outcome import Outcome
from cudabuiltins.isa.targets import Target, parse_arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect, Options
from cudabuiltins.model.results import Kernel, LeftOut
from cudabuiltins.model.source import Source
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.project.discovery import include_folders
from cudabuiltins.readers.languages import is_bitcode, read_source
from cudabuiltins.workers.pool import run_job


class Wanted(NamedTuple):
    """What a preview is to show."""

    to: str = "llvm"
    abi: str = "filled"
    kernel: str | None = None


class Preview(NamedTuple):
    """What a worker makes of a file, and what that showed of how to compile all of it."""

    outcome: Outcome
    text: str
    kernels: tuple[Kernel, ...]
    left_out: tuple[LeftOut, ...]
    target: Target
    uses_builtins: bool
    dialect: Dialect  # with the folders in which its own headers were found
    headers: tuple[str, ...]


def single_build(path: str, configuration: Configuration) -> Options:
    """The options of a command that takes one file and one target."""
    build = configuration.one_build_of(path)
    return build._replace(dialect=build.dialect._replace(roots=include_folders([path])))


def with_stated_arch(options: Options, stated: str | None) -> Options:
    """The options of a run, whose one target may come from a comment."""
    if len(options.arches) > 1:
        raise Error("a run has one target; give a single architecture")
    if options.arches or not stated:
        return options
    try:
        return options._replace(arches=(parse_arch(stated.split()[0]),))
    except ValueError as error:
        raise Error(str(error)) from None


def preview(path: str, build: Options, wanted: Wanted) -> Preview:
    result: Preview = run_job("cudabuiltins.commands.preview:preview_file", path, build, wanted)
    return result


def source_of(path: str, data: bytes | None = None) -> Source:
    """A file's text. Only a worker may take bitcode apart, as LLVM can abort on it."""
    if not is_bitcode(path):
        return read_source(path, data)
    source: Source = run_job("cudabuiltins.readers.languages:read_source", path, data)
    return source
