"""The `course` command."""

import click

from cudabuiltins.cli.shared import Status
from cudabuiltins.model.errors import Error
from cudabuiltins.report.words import printable


@click.command()
@click.argument("folder", default="cudabuiltins-course", type=click.Path(readable=False))
def course(folder: str) -> Status:
    """Write the tutorial, its kernels and their pages into FOLDER. They need no compiler and no GPU.

    A file that is there already is left as it is.
    """
    from cudabuiltins.commands.course import TUTORIAL, write_course, write_pages
    from cudabuiltins.report.page.html import page_of

    kept = write_course(folder)
    try:
        kept += write_pages(folder, page_of)
    except Error as error:  # As where the engine of `run` could not be built.
        click.echo(f"Wrote no pages: {printable(str(error))}", err=True)
    for path in kept:
        click.echo(f"Kept your {printable(path)}, which differs from the course's.", err=True)
    click.echo(f"The course is in {printable(folder)}. Start with its {TUTORIAL}.")
    return Status.CLEAN
