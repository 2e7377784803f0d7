"""The `emit` command."""

import io
import sys
from typing import TextIO

import click

from cudabuiltins.cli.shared import Status, compiler_flag_option, reading_options, status_of
from cudabuiltins.commands.emit import ABIS, LEVELS, emit_path, save_emission
from cudabuiltins.commands.one_file import Wanted
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Emitted
from cudabuiltins.report.plain import as_json, concise
from cudabuiltins.report.progress import progress_bar
from cudabuiltins.report.words import printable


@click.command()
@click.argument("file", type=click.Path(readable=False))
@click.option("--to", type=click.Choice(LEVELS), default="llvm", help="What to emit. The default is llvm.")
@click.option(
    "--abi",
    type=click.Choice(ABIS),
    default="filled",
    help="How src_size appears: always (filled, the default), as in Clang, or on the plain intrinsic.",
)
@click.option("--kernel", metavar="NAME", help="Show only this kernel, or every instantiation of it.")
@click.option("--whole", is_flag=True, help="Compile the entire file, with the real tools.")
@compiler_flag_option
@reading_options
@click.option(
    "--format",
    "style",
    type=click.Choice(["rich", "text", "json"]),
    help="The default is rich on a terminal, and text into a pipe or a file.",
)
@click.option("-o", "output", type=click.Path(readable=False), help="Write to this file.")
def emit(
    file: str,
    to: str,
    abi: str,
    kernel: str | None,
    whole: bool,
    options: Options,
    build_dir: str | None,
    style: str | None,
    output: str | None,
) -> Status:
    """Preview each kernel's asynchronous operations as LLVM IR, PTX or NVVM ops.

    They stand in order, with wrappers inlined, under their guards and loops. The output is not the whole
    kernel. An operation with an error is reported and left out.
    """
    with progress_bar("Emitting"):
        emission = emit_path(file, options, Wanted(to, abi, kernel), whole, build_dir)
    emitted = emission.result
    if whole and style != "json":
        style = "text"
    if output is None or output == "-":
        _write(sys.stdout, emitted, style or ("rich" if sys.stdout.isatty() else "text"), to, abi)
        return status_of(emitted)
    style = style or "text"
    content = io.StringIO()
    _write(content, emitted, style, to, abi)
    if refusal := save_emission(emission, output, content.getvalue(), is_module=style == "text"):
        click.echo(f"Did not write {printable(output)}, as {refusal}.", err=True)
        return status_of(emitted) or Status.INCOMPLETE
    return status_of(emitted)


def _write(stream: TextIO, emitted: Emitted, style: str, to: str, abi: str) -> None:
    if style == "json":
        print(as_json(emitted), file=stream)
    elif style == "text":
        stream.write(emitted.text)
        for line in concise(emitted):  # These stay out of the module, which another tool may read.
            print(line, file=sys.stderr)
    else:
        from rich.console import Console

        from cudabuiltins.report.preview import show_emitted

        show_emitted(Console(file=stream), emitted, to, abi)
