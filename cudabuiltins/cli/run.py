"""The `run` command."""

import io
import os
import re
import shlex
from collections.abc import Iterable
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from typing import Any

import click

from cudabuiltins.cli.shared import (
    FORMATS,
    Status,
    compiler_flag_option,
    print_for_programs,
    reading_options,
    rule_options,
)
from cudabuiltins.commands.request import Request, is_program
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import ProgramRun, Run
from cudabuiltins.project.writing import is_among, write_files
from cudabuiltins.readers.languages import SUFFIXES, has_source_suffix, suffix_of
from cudabuiltins.report.progress import progress_bar
from cudabuiltins.report.words import path_at_line_start, printable, verdict_lines

_STATUSES = {"clean": Status.CLEAN, "faulty": Status.FOUND, "incomplete": Status.INCOMPLETE}
_FOR_PEOPLE = ("rich", "concise")


class _Command(click.Command):
    """It keeps what follows `--` apart, as `arguments`."""

    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        at = words.index("--") if "--" in words else len(words)
        rest = super().parse_args(context, words[:at])
        context.params["arguments"] = words[at + 1 :] if at < len(words) else None
        return rest


@click.command(cls=_Command)
@click.argument("files", nargs=-1, metavar="[FILE]... [-- ARGUMENTS]", type=click.Path(readable=False))
@click.option("--only", multiple=True, metavar="NAME", help="In a program, judge only these kernels.")
@click.option("--all-configs", is_flag=True, help="Check each configuration of an autotuned Triton kernel.")
@click.option("--kernel", metavar="NAME", help="Launch this kernel alone, such as 'gemm<128, 3>'.")
@click.option("--grid", metavar="X[,Y,Z]", help="Blocks in the grid.")
@click.option("--block", metavar="X[,Y,Z]", help="Threads in a block.")
@click.option("--cluster", metavar="X[,Y,Z]", help="Blocks in a cluster.")
@click.option("--smem", metavar="BYTES", help="Dynamic shared memory.")
@click.option("--arg", "args", multiple=True, metavar="SPEC", help="The next parameter, as below.")
@click.option("--save", multiple=True, metavar="NAME=FILE.npy", help="Write a buffer after the run.")
@click.option("--expect", multiple=True, metavar="NAME=FILE.npy", help="Compare a buffer after the run.")
@click.option("--rtol", type=float, help="The relative tolerance of --expect.")
@click.option("--atol", type=float, help="The absolute tolerance of --expect.")
@click.option("--timeline", is_flag=True, help="Draw each role's copies, waits and barriers.")
@rule_options
@click.option("--jobs", type=click.IntRange(min=1), help="Processes. The default is one a core.")
@click.option(
    "--max-instructions",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many may pass before a block ends.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Shuffle the order in which warps run.")
@compiler_flag_option
@reading_options
@click.option(
    "--format",
    "style",
    type=click.Choice((*FORMATS, "html")),
    help="The default is rich, or html for -o FILE.html.",
)
@click.option("-o", "output", metavar="FILE", help="Write the report to this file.")
def run(
    files: tuple[str, ...],
    arguments: list[str] | None,
    only: tuple[str, ...],
    all_configs: bool,
    args: tuple[str, ...],
    save: tuple[str, ...],
    expect: tuple[str, ...],
    options: Options,
    style: str | None,
    output: str | None,
    **asked: Any,
) -> int:
    """Execute a program's kernels on the CPU, and say why a pipeline is wrong.

    \b
    run gemm.cu util.cpp -- --size 256   a program, from its sources
    run -- ./build/tests                 one that was built with -cudart shared
    run -- pytest tests/                 Triton kernels on torch tensors
    run tile.cu --kernel tile --arg ...  one launch of one kernel

    \b
    --arg n:i32=1000           a scalar; k:i32=32,64 runs once for each value
    --arg in:f32[4096]=iota    a buffer; also zeros, random, or a number
    --arg a=@a.npy             a buffer from a file
    --arg p=null               a null pointer
    --arg 'v:f32={1,2,3,4}'    a vector
    --arg 'p={n=4,x:f32[4]=0}' a struct
    --arg 'a:f16[64,64]=iota|box=16,64|swizzle=128'
                               a tensor map of a buffer

    Comments at the top of a file give the defaults: `// arch:`, `// launch:` and `// args:`.
    """
    if wrong := next((each for each in expect if not each.partition("=")[2]), None):
        raise Error(f"bad --expect '{wrong}'; write NAME=FILE.npy")
    expected = dict(each.partition("=")[::2] for each in expect)
    style = style or ("html" if output and suffix_of(output) == ".html" else "rich")
    request = Request(args=args or None, expect=expected, scenes=style == "html", **asked)
    output = None if output == "-" else output
    if not files and arguments and len(arguments) == 1 and suffix_of(arguments[0]) in SUFFIXES:
        files, arguments = (arguments[0],), None  # There `--` only ends the options.
    if not (files or arguments):
        raise click.UsageError("give a file, or a command after `--`")
    _check_output(
        output,
        [*files, *(arguments or ()), *expected.values(), *re.findall(r"=@([^,}|\n]*)", "\n".join(args))],
    )
    if files and (files[0].endswith(".py") or _is_binary_program(files[0])):
        raise Error(f"a command goes after `--`; write `cudabuiltins run -- {shlex.join(files)}`")
    is_whole = arguments is not None or len(files) > 1
    if request.describes_launch or save or not (is_whole or is_program(files[0])):
        if is_whole:
            raise Error("a launch is described for one file, with no `--`; in a program, use --only")
        if only or all_configs:
            raise Error("--only and --all-configs are for whole programs; for one launch, use --kernel")
        return _launch(files[0], options, request, save, style, output)
    return _program(
        files, arguments or [], options, request, style, output, only=only, all_configs=all_configs
    )


def _program(
    files: tuple[str, ...],
    arguments: list[str],
    options: Options,
    request: Request,
    style: str,
    output: str | None,
    **chosen: Any,
) -> int:
    from cudabuiltins.host.runtime.listener import listening

    with listening() as folder:
        from cudabuiltins.commands.program import Program, ProgramRunning

        program = Program(
            files, arguments, output_to_errors=style not in _FOR_PEOPLE and not output, **chosen
        )
        running = ProgramRunning(program, options, request)
        result = running.run(folder, partial(progress_bar, "Building"), partial(_load_view, style))
    try:
        _check_output(output, running.inputs)
    except Error:
        _report(result, style, None)
        raise
    _report(result, style, output)
    return Status.FOUND if result.verdict == "faulty" else result.program.status or _STATUSES[result.verdict]


def _is_binary_program(path: str) -> bool:
    return not suffix_of(path) and os.path.isfile(path) and os.access(path, os.X_OK)


def _check_output(output: str | None, inputs: Iterable[str]) -> None:
    if output and is_among(output, inputs):
        raise Error(f"{output}: it is an input, so the report cannot go there")
    if output and has_source_suffix(output) and os.path.exists(output):
        raise Error(f"{output}: it is a source file, so the report cannot go there")
    if output and (os.path.isdir(output) or not os.path.isdir(os.path.dirname(output) or os.curdir)):
        raise Error(f"{output}: no file can be written there")


def _launch(
    file: str, options: Options, request: Request, save: tuple[str, ...], style: str, output: str | None
) -> Status:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that nothing here uses.
    from cudabuiltins.commands.run import run_path

    if wrong := next((each for each in save if not each.partition("=")[2].endswith(".npy")), None):
        raise Error(f"bad --save '{wrong}'; write NAME=FILE.npy")
    paths = [os.path.realpath(each.partition("=")[2]) for each in set(save)]
    if len(set(paths)) < len(paths):
        raise Error("two --save options name one file; give each buffer its own")
    with progress_bar("Running", "blocks") as progress:
        result = run_path(file, options, request, progress)
    if result.output and style != "json":
        lines = (printable(line.expandtabs()) for line in result.output.removesuffix("\n").split("\n"))
        click.echo("\n".join(map(path_at_line_start, lines)), err=style not in _FOR_PEOPLE)
    _report(result, style, output)
    if save:
        from cudabuiltins.commands.saving import save_buffers

        for path, reason in save_buffers(result, [each.partition("=")[::2] for each in save]).items():
            click.echo(f"Did not write {printable(path)}, as {reason}.", err=True)
    return _STATUSES[result.verdict]


def _report(result: Run | ProgramRun, style: str, output: str | None) -> None:
    if output is None:
        _show(result, style)
        return
    with redirect_stdout(io.StringIO()) as text:
        _show(result, style)
    write_files({output: text.getvalue().encode(errors="backslashreplace")})
    click.echo(f"Verdict: {result.verdict}. The report is in {printable(output)}.", err=True)


def _load_view(style: str) -> None:
    if style == "rich":
        import_module("cudabuiltins.report.run_view")


def _show(result: Run | ProgramRun, style: str) -> None:
    if style == "rich":
        from rich.console import Console

        from cudabuiltins.report.run_view import show_run

        show_run(Console(), result)
        return
    if style == "html":
        from cudabuiltins.report.page.html import page_of

        print(page_of(result), end="")
        return
    print_for_programs(result, style)
    if style == "concise":
        print(*map(printable, verdict_lines(result)), sep="\n")
