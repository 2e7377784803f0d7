"""The `cudabuiltins` command: it runs a subcommand, and turns every failure into a message and a status."""

import io
import os
import signal
import sys
from importlib import import_module

import click

from cudabuiltins.cli.shared import Status, complain
from cudabuiltins.model.errors import Error, cause_of

_INTERRUPTED = 130


class _Commands(click.Group):
    """Each is loaded when it is asked for, as starting is most of a small job."""

    def list_commands(self, context: click.Context) -> list[str]:
        return ["check", "course", "emit", "explain", "run", "server"]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        for each in [name] if name in self.list_commands(context) else self.list_commands(context):
            self.add_command(getattr(import_module(f"{__package__}.{each}"), each))
        return super().get_command(context, name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cudabuiltins")
def cudabuiltins() -> None:
    """Check, preview and explain CUDA asynchronous copies, with no GPU.

    \b
    Exit status:
      0  nothing found
      1  an error or a warning was found
      2  bad usage, an unreadable file or a fault in the tool
      3  nothing found, but part of the input could not be judged
    """


def _leave(number: int, _frame: object) -> None:
    """End as an interrupt does, so that compilers are stopped and temporary files removed."""
    sys.exit(128 + number)


def main() -> int:
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), _leave)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = int(cudabuiltins.main(prog_name="cudabuiltins", standalone_mode=False))
        sys.stdout.flush()
        return status
    except click.ClickException as error:
        error.show()
    except click.Abort:
        return _INTERRUPTED
    except Error as error:
        complain(*error.lines)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            complain(f"{error.filename or 'output'}: {cause_of(error)}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes once more as it exits.
    except Exception as error:
        complain(f"a fault in cudabuiltins: {error!r}")
    return Status.FAILED
