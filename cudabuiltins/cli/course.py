"""The `course` command."""

import click

from cudabuiltins.cli.shared import Status
from cudabuiltins.report.words import printable


@click.command()
@click.argument("folder", default="cudabuiltins-course", type=click.Path(readable=False))
def course(folder: str) -> Status:
    """Write the tutorial and its kernels into FOLDER. They need no compiler and no GPU.

    A file that is there already is left as it is.
    """
    from cudabuiltins.commands.course import TUTORIAL, write_course

    for path in write_course(folder):
        click.echo(f"Kept your {printable(path)}, which differs from the course's.", err=True)
    click.echo(f"The course is in {printable(folder)}. Start with its {TUTORIAL}.")
    return Status.CLEAN
