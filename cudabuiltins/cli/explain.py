"""The `explain` command."""

import click

import cudabuiltins
from cudabuiltins.cli.shared import Status
from cudabuiltins.report.words import has_problems


@click.command()
@click.argument("topic", nargs=-1)
@click.option("--arch", metavar="SM", help="Explain and judge it for this architecture, such as sm_90.")
def explain(topic: tuple[str, ...], arch: str | None) -> Status:
    """Explain a name, a concept or a rule, or in quotes a call or a line of PTX, LLVM IR or MLIR.

    With no TOPIC, list them all.
    """
    from rich.console import Console

    explanation = cudabuiltins.explain(" ".join(topic), arch=arch)
    Console().print(explanation)
    return Status.FOUND if has_problems(explanation.findings) else Status.CLEAN
