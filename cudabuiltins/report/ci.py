"""The formats that code hosts read: SARIF 2.1.0 and GitHub's annotations."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from cudabuiltins.model.results import Finding, Related, Report, Severity
from cudabuiltins.report.words import printable
from cudabuiltins.rules.base import all_rules
from cudabuiltins.rules.manual import page_of
from cudabuiltins.rules.other_rules import OTHER_RULES


def _message(text: str) -> dict[str, str]:
    """In SARIF, brackets would make a link."""
    return {"text": re.sub(r"([][\\])", r"\\\1", printable(text))}


def _location(file: str, line: int, column: int = 1, length: int = 0) -> dict[str, Any]:
    path = PurePath(file)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    region = {"startLine": line} | ({"startColumn": column, "endColumn": column + length} if length else {})
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _place(each: Finding | Related) -> dict[str, Any]:
    return _location(each.file, each.line, each.column, each.length)


def _rule(name: str) -> dict[str, Any]:
    page = page_of(all_rules()[name]) if name in all_rules() else None
    summary = page.summary if page else OTHER_RULES[name]
    examples = (
        [f"{'Right' if each.good else 'Wrong'}:\n{each.code}" for each in page.examples] if page else []
    )
    text = "\n\n".join([summary, *(page.paragraphs if page else ()), *examples])
    return {"id": name, "shortDescription": {"text": summary}, "help": {"text": text}}


def sarif(report: Report) -> str:
    from importlib.metadata import version

    names = sorted({finding.rule for finding in report.findings})
    results = [
        {
            "ruleId": each.rule,
            "ruleIndex": names.index(each.rule),
            "level": each.severity,
            "message": _message(f"{each.message}; help: {each.help}"),
            "locations": [_place(each)],
            "relatedLocations": [
                {"id": at, "message": _message(note.message), **_place(note)}
                for at, note in enumerate(each.related)
            ],
        }
        for each in report.findings
    ]
    notices = [
        {"level": "note", "message": _message(gap.reason), "locations": [_location(gap.file, gap.line)]}
        for gap in report.unanalysed
    ]
    notices += (
        {"level": "error", "message": _message(f"{each.file}: {each.message}")} for each in report.unreadable
    )
    run = {
        "tool": {
            "driver": {
                "name": "cudabuiltins",
                "version": version("cudabuiltins"),
                "rules": list(map(_rule, names)),
            }
        },
        "columnKind": "unicodeCodePoints",
        "results": results,
        "invocations": [
            {"executionSuccessful": not report.unreadable, "toolExecutionNotifications": notices}
        ],
    }
    return json.dumps(
        {"version": "2.1.0", "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "runs": [run]},
        indent=1,
    )


def _annotation(level: str, text: str, **properties: object) -> str:
    def escaped(value: object, special: str) -> str:
        return printable(re.sub(f"[%\r\n{special}]", lambda mark: f"%{ord(mark[0]):02X}", str(value)))

    place = ",".join(f"{name}={escaped(value, ':,')}" for name, value in properties.items())
    return f"::{level} {place}::{escaped(text, '')}"


def github(report: Report) -> Iterator[str]:
    for each in report.findings:
        notes = (f"{note.file}:{note.line}: {note.message}" for note in each.related)
        text = "\n".join([each.message, *notes, f"help: {each.help}"])
        level = "notice" if each.severity is Severity.NOTE else each.severity
        yield _annotation(level, text, file=each.file, line=each.line, col=each.column, title=each.rule)
    for gap in report.unanalysed:
        yield _annotation("notice", gap.reason, file=gap.file, line=gap.line, title="unanalysed")
