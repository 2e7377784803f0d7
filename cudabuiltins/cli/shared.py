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


def status_of(report: Report) -> Status:
    if report.unreadable:
        return Status.FAILED
    return Status.FOUND if has_problems(report.findings) else Status.CLEAN


FORMATS = ("rich", "concise", "json", "sarif", "github")


def print_for_programs(report: Report, style: str) -> None:
    if style in ("sarif", "github"):
        from cudabuiltins.report import ci

        lines = [ci.sarif(report)] if style == "sarif" else list(ci.github(report))
    else:
        lines = [as_json(report)] if style == "json" else list(concise(report))
    print("".join(f"{line}\n" for line in lines), end="")


def complain(message: str, *details: str) -> None:
    click.echo("\n".join(map(printable, (f"error: {message}", *details))), err=True)


def reading_options(command: Callable[..., int]) -> Callable[..., int]:
    """Add `-p`, and the target and preprocessor options, which are passed on as one `options`."""

    @click.option("--arch", multiple=True, metavar="SM", help="Target architecture, such as sm_80 or sm_90a.")
    @click.option("--ptx", metavar="VERSION", help="PTX version, such as 7.0. The default is the newest.")
    @click.option("-I", "include", multiple=True, metavar="DIR", help="Search this folder for headers.")
    @click.option("-D", "define", multiple=True, metavar="NAME[=VALUE]", help="Define a macro.")
    @click.option("--std", metavar="STANDARD", help="Language standard, such as c++17. The default is C++20.")
    @click.option(
        "-p", "build_dir", metavar="BUILD_DIR", type=click.Path(), help="Read its compile_commands.json."
    )
    @wraps(command)
    def parsed(**given: Any) -> int:
        arch, ptx, include, define, std = (
            given.pop(name) for name in ("arch", "ptx", "include", "define", "std")
        )
        return command(
            options=Options.parse(arch, ptx, include, define, std, given.pop("compiler_flag", ())), **given
        )

    return parsed


#: For the commands that call a compiler. `reading_options` takes its value in.
compiler_flag_option = click.option(
    "--compiler-flag",
    multiple=True,
    metavar="FLAG",
    help="Pass this on to nvcc or Clang, such as --use_fast_math.",
)


def rule_options(command: Callable[..., Any]) -> Callable[..., Any]:
    select = click.option("--select", multiple=True, metavar="RULE", help="Report only these rules.")
    ignore = click.option("--ignore", multiple=True, metavar="RULE", help="Do not report these rules.")
    return select(ignore(command))
