"""The edits that are offered for a finding: its cure, and comments that suppress it."""

from collections.abc import Iterator
from functools import cache

from lsprotocol import types

from cudabuiltins.model.results import Finding
from cudabuiltins.model.source import Source
from cudabuiltins.project.suppressions import suppressions_in
from cudabuiltins.readers.languages import LLVM, language_of
from cudabuiltins.report.words import printable
from cudabuiltins.rules.other_rules import UNUSED
from cudabuiltins.server.diagnostics import diagnostic_of
from cudabuiltins.server.document import Document
from cudabuiltins.server.positions import Text, Texts

#: A title, and what it does.
_Offer = tuple[str, types.TextEdit]


def actions_for(
    findings: list[Finding], texts: Texts, document: Document, can_version: bool
) -> list[types.CodeAction]:
    """The cures, and then the suppressions. With `can_version`, an edit holds for the present text only."""
    texts = cache(texts)
    text = texts(document.path)
    actions: dict[tuple[str, int, int], types.CodeAction] = {}
    for offers in (_cures, _suppressions):
        for finding in findings:
            for title, edit in offers(finding, text):
                actions[title, edit.range.start.line, edit.range.start.character] = types.CodeAction(
                    title,
                    kind=types.CodeActionKind.QuickFix,
                    diagnostics=[diagnostic_of(finding, texts)],
                    is_preferred=offers is _cures,
                    edit=_in_document(edit, document, can_version),
                )
    return list(actions.values())


def _in_document(edit: types.TextEdit, document: Document, can_version: bool) -> types.WorkspaceEdit:
    if not can_version:
        return types.WorkspaceEdit(changes={document.uri: [edit]})
    which = types.OptionalVersionedTextDocumentIdentifier(uri=document.uri, version=document.version)
    return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(which, [edit])])


def _cures(finding: Finding, text: Text) -> Iterator[_Offer]:
    fix = finding.fix
    if fix and text.source.find(fix.line, fix.column, fix.old) is not None:
        edit = types.TextEdit(text.range_of(fix.line, fix.column, len(fix.old)), fix.new)
        yield f"Write `{printable(fix.new)}`", edit


def _suppressions(finding: Finding, text: Text) -> Iterator[_Offer]:
    rule, source = finding.rule, text.source
    if rule == UNUSED:
        return
    opening = ";" if language_of(source.path) is LLVM else "//"
    ending = f"  {opening} cudabuiltins: ignore[{rule}]"
    if _can_end_with(source, finding, ending):
        end = len(source.line(finding.line)) + 1
        yield f"Suppress {rule} on this line", types.TextEdit(text.range_of(finding.line, end, 0), ending)
    newline = "\r\n" if b"\r\n" in source.data else "\n"
    first_line = f"{opening} cudabuiltins: ignore-file[{rule}]{newline}"
    yield f"Suppress {rule} in this file", types.TextEdit(text.range_of(1, 1, 0), first_line)


def _can_end_with(source: Source, finding: Finding, comment: str) -> bool:
    """Whether a comment after a finding's line leaves the code as it is, and is taken for a suppression."""
    lines = source.data.splitlines()
    if finding.line > len(lines) or lines[finding.line - 1].rstrip().endswith(b"\\"):
        return False
    lines[finding.line - 1] += comment.encode()
    found = suppressions_in(Source(source.path, b"\n".join(lines)))
    return any((each.line, each.rule) == (finding.line, finding.rule) for each in found)
