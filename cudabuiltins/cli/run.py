"""The `run` command."""

import os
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
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Run
from cudabuiltins.report.progress import progress_bar
from cudabuiltins.report.words import path_at_line_start, printable, verdict_lines

_STATUSES = {"clean": Status.CLEAN, "faulty": Status.FOUND, "incomplete": Status.INCOMPLETE}


@click.command()
@click.argument("file", type=click.Path(readable=False))
@click.option("--kernel", metavar="NAME", help="The kernel, if the file has several.")
@click.option("--grid", metavar="X[,Y,Z]", help="Blocks in the grid.")
@click.option("--block", metavar="X[,Y,Z]", help="Threads in a block.")
@click.option("--smem", metavar="BYTES", help="Dynamic shared memory.")
@click.option("--arg", "args", multiple=True, metavar="SPEC", help="The next parameter, as below.")
@click.option("--save", multiple=True, metavar="NAME=FILE.npy", help="Write a buffer after the run.")
@click.option("--timeline", is_flag=True, help="Draw one thread's copies, waits and barriers.")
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
@click.option("--format", "style", type=click.Choice(FORMATS), default="rich")
def run(
    file: str,
    args: tuple[str, ...],
    save: tuple[str, ...],
    options: Options,
    style: str,
    **request: Any,
) -> Status:
    """Execute a kernel on the CPU, and say why its pipeline is wrong.

    \b
    --arg n:i32=1000          a scalar; k:i32=32,64 runs once for each value
    --arg in:f32[4096]=iota   a buffer; also zeros, random, or a number
    --arg a=@a.npy            a buffer from a file
    --arg p=null              a null pointer

    Comments at the top of the file give the defaults: `// arch:`, `// launch:` and `// args:`.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that nothing here uses.
    from cudabuiltins.commands.run import Request, run_path

    if wrong := next((each for each in save if not each.partition("=")[2].endswith(".npy")), None):
        raise Error(f"bad --save '{wrong}'; write NAME=FILE.npy")
    paths = [os.path.realpath(each.partition("=")[2]) for each in set(save)]
    if len(set(paths)) < len(paths):
        raise Error("two --save options name one file; give each buffer its own")
    with progress_bar("Running", "blocks") as progress:
        result = run_path(file, options, Request(args=args or None, **request), progress)
    _show(result, style)
    if save:
        from cudabuiltins.commands.saving import save_buffers

        for path, reason in save_buffers(result, [each.partition("=")[::2] for each in save]).items():
            click.echo(f"Did not write {printable(path)}, as {reason}.", err=True)
    return _STATUSES[result.verdict]


def _show(result: Run, style: str) -> None:
    if result.output and style != "json":
        lines = (printable(line.expandtabs()) for line in result.output.removesuffix("\n").split("\n"))
        click.echo("\n".join(map(path_at_line_start, lines)), err=style not in ("rich", "concise"))
    if style == "rich":
        from rich.console import Console

        from cudabuiltins.report.run_view import show_run

        show_run(Console(), result)
        return
    print_for_programs(result, style)
    if style == "concise":
        print(*map(printable, verdict_lines(result)), sep="\n")
