"""Kernels with one fault each, and their correct twins. `labels.json` is model-labelled."""

import json

import margins
import pytest

import cudabuiltins

KERNELS = margins.FIXTURES / "kernels"
LABELS = json.loads((KERNELS / "labels.json").read_text())


def lines_of(findings, name):
    places = (place for each in findings if each.severity != "note" for place in (each, *each.related))
    return {place.line for place in places if place.file.endswith(name)}


@pytest.mark.parametrize(
    "name", [name for name, label in LABELS.items() if label.get("check") or not label["kind"]]
)
def test_check(name):
    report = cudabuiltins.check(KERNELS / name, **margins.options_in((KERNELS / name).read_text()))
    assert report.sites and not report.unanalysed
    found = lines_of(report.findings, name)
    assert found & set(LABELS[name]["lines"]) if LABELS[name]["kind"] else not found
