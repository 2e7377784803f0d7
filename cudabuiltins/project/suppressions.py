"""Comments that silence a rule on their line, on the next or in their file."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from os.path import realpath
from types import MappingProxyType
from typing import NamedTuple

from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.model.results import Finding, Severity
from cudabuiltins.model.source import Source, Span, decode
from cudabuiltins.readers.languages import language_of
from cudabuiltins.rules.other_rules import UNUSED

_DIRECTIVE = re.compile(rb"cudabuiltins:\s*ignore(-next-line|-file)?(?:\[([^]\r\n]*)\])?")
_STRING = rb'"(?:\\.|[^"\\\r\n])*"'
#: A finding in a Triton kernel stands in a Python file.
_PYTHON_COMMENT = rb"#[^\r\n]*"


class Suppression(NamedTuple):
    span: Span
    line: int | None  # the line that it covers; None for the whole file
    rule: str


def suppressions_in(source: Source) -> list[Suppression]:
    if b"cudabuiltins:" not in source.data:
        return []
    comments = _PYTHON_COMMENT if source.path.endswith(".py") else language_of(source.path).comment
    tokens = re.finditer(rb"%s|(%s)" % (_STRING, comments), source.data, re.DOTALL)
    found = []
    for comment in (token for token in tokens if token[1]):
        for match in _DIRECTIVE.finditer(source.data, *comment.span()):
            span = source.span(*match.span())
            line = {None: span.line, b"-next-line": span.line + 1, b"-file": None}[match[1]]
            found += [Suppression(span, line, rule.strip()) for rule in decode(match[2] or b"").split(",")]
    return found


def unsuppressed(
    findings: Iterable[Finding],
    checked: Iterable[Suppression],
    is_wanted: Callable[[str, str], bool],
    unsaved: Mapping[str, bytes] = MappingProxyType({}),
) -> Iterator[Finding]:
    """The findings that no comment covers, and one for each comment in the checked files that covers none.

    `unsaved` holds the text that stands in the place of some files.
    """

    @cache
    def covering(path: str) -> set[tuple[int | None, str]]:
        with suppress(Error):
            source = Source(path, unsaved[path]) if path in unsaved else Source.read(path)
            return {(each.line, each.rule) for each in suppressions_in(source)}
        return set()

    used = set()
    for finding in findings:
        keys = {(finding.line, finding.rule), (None, finding.rule)} & covering(finding.file)
        used |= {(realpath(finding.file), *key) for key in keys}
        if not keys:
            yield finding
    for each in checked:
        # Whether a target is at fault depends on the targets of this very check.
        judged = is_wanted(each.rule, each.span.file) and each.rule != "unsupported-target"
        if judged and (realpath(each.span.file), each.line, each.rule) not in used and not _is_for_run(each):
            yield _unused(each)


def _is_for_run(suppression: Suppression) -> bool:
    from cudabuiltins.rules.base import RunRule, all_rules

    return isinstance(all_rules().get(suppression.rule), RunRule)


def _unused(suppression: Suppression) -> Finding:
    from cudabuiltins.rules.base import all_rules

    rule = suppression.rule
    message, cure = f"this suppression of `{rule}` silences nothing", "remove it"
    if rule not in all_rules():
        message = f"this suppression names {f'`{rule}`, which is no rule' if rule else 'no rule'}"
        cure = (rule and suggestion(rule, all_rules())) or "write `cudabuiltins: ignore[RULE]`"
    return Finding(UNUSED, Severity.WARNING, message, cure, *suppression.span)
