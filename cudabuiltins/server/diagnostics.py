"""Turns a report into the editor's diagnostics."""

from lsprotocol import types

from cudabuiltins.model.results import Finding, Related, Report, Severity, Unanalysed, Unreadable
from cudabuiltins.report.words import printable
from cudabuiltins.server.positions import Texts
from cudabuiltins.server.rule_pages import link_to

_SOURCE = "cudabuiltins"
_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.NOTE: types.DiagnosticSeverity.Information,
}


def diagnostics_of(report: Report, texts: Texts) -> list[types.Diagnostic]:
    return [
        *(diagnostic_of(each, texts) for each in report.findings),
        *(_of_gap(each, texts) for each in report.unanalysed),
        *(_of_failure(each, texts) for each in report.unreadable),
    ]


def diagnostic_of(finding: Finding, texts: Texts) -> types.Diagnostic:
    link = link_to(finding.rule)
    return types.Diagnostic(
        range=texts(finding.file).range_of(finding.line, finding.column, finding.length),
        message=_message(finding),
        severity=_SEVERITIES[finding.severity],
        code=finding.rule,
        code_description=types.CodeDescription(link) if link else None,
        source=_SOURCE,
        related_information=[_related(each, texts) for each in finding.related] or None,
    )


def _message(finding: Finding) -> str:
    cases = [*(finding.targets or ()), *(f"{name}={value}" for name, value in (finding.args or {}).items())]
    fault = f"{finding.message} ({', '.join(cases)})" if cases else finding.message
    return f"{printable(fault)}\nhelp: {printable(finding.help)}"


def _related(place: Related, texts: Texts) -> types.DiagnosticRelatedInformation:
    text = texts(place.file)
    location = types.Location(text.uri, text.range_of(place.line, place.column, place.length))
    return types.DiagnosticRelatedInformation(location, printable(place.message))


def _of_gap(gap: Unanalysed, texts: Texts) -> types.Diagnostic:
    severity = types.DiagnosticSeverity.Information if gap.blocking else types.DiagnosticSeverity.Hint
    where = texts(gap.file).range_of_line(gap.line)
    return types.Diagnostic(where, f"not analysed: {printable(gap.reason)}", severity, source=_SOURCE)


def _of_failure(failure: Unreadable, texts: Texts) -> types.Diagnostic:
    message = "\n".join(map(printable, failure.message.splitlines()))
    where = texts(failure.file).range_of_line(1)
    return types.Diagnostic(where, message, types.DiagnosticSeverity.Warning, source=_SOURCE)
