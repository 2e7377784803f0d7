"""The `explain` command."""

import click

import cudabuiltins
from cudabuiltins.cli.shared import Status
from cudabuiltins.report.words import has_problems


@click.command()
@click.argument("topic", nargs=-1)
def explain(topic: tuple[str, ...]) -> Status:
    """Explain a builtin, an intrinsic, an MLIR op, a rule, or a call or PTX instruction in quotes.

    With no TOPIC, list them all.
    """
    from rich.console import Console

    explanation = cudabuiltins.explain(" ".join(topic))
    Console().print(explanation)
    return Status.FOUND if has_problems(explanation.findings) else Status.CLEAN
