"""What the commands have in common: the options that say how to read a file, and the exit statuses."""

from collections.abc import Callable
from enum import IntEnum
from functools import wraps
from typing import Any

import click

from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Report
from cudabuiltins.report.plain import as_json, concise
from cudabuiltins.report.words import has_problems, printable


class Status(IntEnum):
    CLEAN = 0
    FOUND = 1
    FAILED = 2
    INCOMPLETE = 3


def status_of(report: Report, require_complete: bool = False) -> Status:
    if report.unreadable:
        return Status.FAILED
    if has_problems(report.findings):
        return Status.FOUND
    return Status.INCOMPLETE if require_complete and report.unanalysed else Status.CLEAN


FORMATS = ("rich", "concise", "json", "sarif", "github")


def print_for_programs(report: Report, style: str) -> None:
    if style in ("sarif", "github"):
        from cudabuiltins.report import ci

        lines = [ci.sarif(report)] if style == "sarif" else list(ci.github(report))
    else:
        lines = [as_json(report)] if style == "json" else list(concise(report))
    print("".join(f"{line}\n" for line in lines), end="")


def complain(message: str) -> None:
    click.echo(f"error: {printable(message)}", err=True)


def reading_options(command: Callable[..., Status]) -> Callable[..., Status]:
    """Add the target and preprocessor options, and pass them on as one `options`."""

    @click.option("--arch", multiple=True, metavar="SM", help="Target architecture, such as sm_80 or sm_90a.")
    @click.option("--ptx", metavar="VERSION", help="PTX version, such as 7.0. The default is the newest.")
    @click.option("-I", "include", multiple=True, metavar="DIR", help="Search this folder for headers.")
    @click.option("-D", "define", multiple=True, metavar="NAME[=VALUE]", help="Define a macro.")
    @click.option("--std", metavar="STANDARD", help="Language standard, such as c++17. The default is C++20.")
    @wraps(command)
    def parsed(**given: Any) -> Status:
        options = Options.parse(*(given.pop(name) for name in ("arch", "ptx", "include", "define", "std")))
        return command(options=options, **given)

    return parsed
