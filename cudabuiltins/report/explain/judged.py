"""What the pages of typed code have in common: its findings, its steps and the bytes that it copies."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.text import Text

from cudabuiltins.codegen.body import Body
from cudabuiltins.codegen.lowering import Abi
from cudabuiltins.codegen.outline import entries_of, levels_of
from cudabuiltins.codegen.steps import steps_of
from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Requirement, Target
from cudabuiltins.model.results import Finding
from cudabuiltins.model.site import Reading, Site
from cudabuiltins.report.frames import Frame
from cudabuiltins.report.sheet import Prose, byte_picture, section
from cudabuiltins.report.steps import step_rows
from cudabuiltins.rules.engine import Verdict


class JudgedLine(NamedTuple):
    findings: tuple[Finding, ...]
    frames: list[Frame]
    is_sound: bool


def judged(site: Site, text: str, target: Target) -> JudgedLine:
    """Judge the one line that was typed."""
    verdict = Verdict(Reading([site], [site], [], set()), target)
    findings = tuple(
        replace(each, line=1, related=tuple(replace(note, line=1) for note in each.related))
        for each in verdict.findings
    )
    return JudgedLine(
        findings, [Frame(each, lambda *_: text) for each in findings], not verdict.error_in(site)
    )


class Steps:
    """What an operation becomes, as `emit` shows it."""

    def __init__(self, site: Site, target: Target) -> None:
        entries = entries_of(site, levels_of(site) or (), target)
        steps = steps_of(entries, Body(entries, Abi.FILLED, target).written)
        self._steps = [replace(step, line=None) for step in steps]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return step_rows(self._steps, options.max_width)


def targets(requires: Requirement, target: Target, more: str = "") -> Group:
    verdict = f" {target.arch} {'has' if requires.met_by(target) else 'lacks'} it." if target.arch else ""
    return section("Targets", Prose(f"It needs {requires}.{verdict} {more}"))


def example_bytes(size: int) -> Group:
    read = size * 5 // 8
    return byte_picture(size, read, f"With a `src_size` of, say, {read}")


def copied_bytes(site: Site) -> Iterator[Group]:
    operand, size = site.operand(Role.SRC_SIZE), site.size
    if operand is None or size is None:
        return
    read = operand.value.int32.constant
    if ignore := site.operand(Role.IGNORE_SRC):
        name = f"`ignore_src`, here `{ignore.value.text}`,"
        pictures = (
            byte_picture(size, size, f"Where {name} is false"),
            byte_picture(size, 0, "Where it is true"),
        )
        yield section("Bytes", pictures[0], Text(), pictures[1])
    elif read is None:
        yield section(
            "Bytes", Prose(f"The explicit `src_size` is `{operand.value.text}`."), example_bytes(size)
        )
    else:
        how = "implicit" if operand.implicit else "explicit"
        yield section("Bytes", byte_picture(size, read, f"The {how} `src_size` is {read}"))
