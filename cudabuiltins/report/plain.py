"""The formats that programs read: one line for each finding, and JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace

from cudabuiltins.model.results import Report, Run
from cudabuiltins.report.words import path_at_line_start, printable

JSON_VERSION = 1


def concise(report: Report) -> Iterator[str]:
    for each in report.findings:
        targets = f" ({', '.join(each.targets)})" if each.targets else ""
        place = f"{path_at_line_start(each.file)}:{each.line}:{each.column}"
        yield printable(f"{place}: {each.severity}: {each.message}{targets} [{each.rule}]")
    for gap in report.unanalysed:
        yield printable(f"{path_at_line_start(gap.file)}:{gap.line}: unanalysed: {gap.reason}")


def as_json(report: Report) -> str:
    """The report's fields under their own names. A field that is None is left out."""
    data = asdict(
        replace(report, buffers={}) if isinstance(report, Run) else report,
        dict_factory=lambda pairs: {key: value for key, value in pairs if value is not None},
    )
    data.pop("buffers", None)
    data.pop("scenes", None)
    return json.dumps({"version": JSON_VERSION, **data}, indent=1)
