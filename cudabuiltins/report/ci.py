"""The formats that code hosts read: SARIF 2.1.0 and GitHub's annotations."""

import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from cudabuiltins.model.results import Finding, Related, Report, Severity
from cudabuiltins.project.repository import top_of
from cudabuiltins.report.words import printable
from cudabuiltins.rules.base import all_rules
from cudabuiltins.rules.manual import Page, page_of
from cudabuiltins.rules.other_rules import OTHER_RULES


def _message(text: str) -> dict[str, str]:
    """A message whose brackets are escaped, as in SARIF they would make a link."""
    return {"text": re.sub(r"([][\\])", r"\\\1", printable(text))}


def _in_repository(file: str) -> PurePath:
    """A path from the top of its repository, as code hosts expect. Outside any, it stays as it was given."""
    absolute = PurePath(os.path.abspath(file.replace("\0", "")))
    # A submodule's files are named from the top of the checkout that the command runs in.
    for top in filter(None, (_top_of(os.getcwd()), _top_of(str(absolute.parent)))):
        if absolute.is_relative_to(top):
            return absolute.relative_to(top)
    return PurePath(file)


_top_of = lru_cache(maxsize=4096)(top_of)


def _location(file: str, line: int = 0, column: int = 1, length: int = 0) -> dict[str, Any]:
    path = _in_repository(file)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    place: dict[str, Any] = {"artifactLocation": {"uri": uri}}
    if line:
        place["region"] = {"startLine": line}
    if length:
        place["region"] |= {"startColumn": column, "endColumn": column + length}
    return {"physicalLocation": place}


def _place(each: Finding | Related) -> dict[str, Any]:
    return _location(each.file, each.line, each.column, each.length)


def _rule(name: str) -> dict[str, Any]:
    rule = all_rules().get(name)
    summary, paragraphs, examples = page_of(rule) if rule else Page(OTHER_RULES[name], [], [])
    description = "\n\n".join([summary, *paragraphs])
    shown = [f"{'Right' if each.good else 'Wrong'}:\n{each.code}" for each in examples]
    return {
        "id": name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": description},
        "help": {"text": "\n\n".join([description, *shown])},
    }


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    notes = enumerate(finding.related)
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(f"{finding.message}; help: {finding.help}"),
        "locations": [_place(finding)],
        "relatedLocations": [
            {"id": at, "message": _message(note.message), **_place(note)} for at, note in notes
        ],
    }


def _notifications(report: Report) -> Iterator[dict[str, Any]]:
    for gap in report.unanalysed:
        level = "warning" if gap.blocking else "note"
        yield {"level": level, "message": _message(gap.reason), "locations": [_location(gap.file, gap.line)]}
    for each in report.unreadable:
        text = f"{_in_repository(each.file)}: {each.message}"
        yield {"level": "error", "message": _message(text), "locations": [_location(each.file)]}


def sarif(report: Report) -> str:
    from importlib.metadata import version

    names = sorted({finding.rule for finding in report.findings})
    driver = {"name": "cudabuiltins", "version": version("cudabuiltins"), "rules": list(map(_rule, names))}
    invocation = {
        "executionSuccessful": not report.unreadable,
        "toolExecutionNotifications": list(_notifications(report)),
    }
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, names.index(finding.rule)) for finding in report.findings],
        "invocations": [invocation],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"version": "2.1.0", "$schema": schema, "runs": [run]}, indent=1)


def _annotation(level: str, text: str, file: str, **properties: object) -> str:
    def escaped(value: object, special: str) -> str:
        return printable(re.sub(f"[%\r\n{special}]", lambda mark: f"%{ord(mark[0]):02X}", str(value)))

    properties = {"file": _in_repository(file).as_posix(), **properties}
    place = ",".join(f"{name}={escaped(value, ':,')}" for name, value in properties.items())
    return f"::{level} {place}::{escaped(text, '')}"


def github(report: Report) -> Iterator[str]:
    for each in report.findings:
        notes = (f"{_in_repository(note.file)}:{note.line}: {note.message}" for note in each.related)
        text = "\n".join([each.message, *notes, f"help: {each.help}"])
        level = "notice" if each.severity is Severity.NOTE else each.severity
        yield _annotation(level, text, each.file, line=each.line, col=each.column, title=each.rule)
    for gap in report.unanalysed:
        yield _annotation(
            "warning" if gap.blocking else "notice", gap.reason, gap.file, line=gap.line, title="unanalysed"
        )
    for problem in report.unreadable:
        yield _annotation("error", problem.message, problem.file, title="unreadable")
