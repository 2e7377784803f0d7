"""The `server` command."""

import click

from cudabuiltins.cli.shared import Status, reading_options, rule_options
from cudabuiltins.model.options import Options


@click.command()
@reading_options
@rule_options
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Some editors always pass it.
def server(
    options: Options, build_dir: str | None, select: tuple[str, ...], ignore: tuple[str, ...]
) -> Status:
    """Serve an editor, with the Language Server Protocol on standard input and output.

    It shows the findings of `check` as you type, and runs a kernel that has launch comments when you save it.
    The options mean what they do for `check`.
    """
    from cudabuiltins.commands.check import Scope
    from cudabuiltins.server.stdio import serve

    serve(options, Scope(select, ignore, build_dir=build_dir, force_exclude=True))
    return Status.CLEAN
