"""Kernels with one fault each, and their correct twins. `labels.json` is model-labelled."""

import hashlib
import json

import margins
import oracles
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


#: The rule for each kind of fault.
CAUSES = {
    "bulk-size-not-multiple-of-16": "invalid-bulk-size",
    "bulk-source-overwritten": "source-changed",
    "overlapping-copies": "overlapping-copies",
    "expect-tx-mismatch": "wrong-byte-count",
    "generic-address-as-shared": "generic-shared-address",
    "missing-barrier": "read-without-barrier",
    "missing-commit": "read-before-commit",
    "missing-wait": "read-before-wait",
    "uninitialised-shared-read": "unwritten-read",
    "mbarrier-deadlock": "wrong-arrival-count",
    "misaligned-destination": "misaligned-address",
    "wrong-phase-parity": "wrong-parity",
    "missing-proxy-fence": "missing-proxy-fence",
    "global-out-of-bounds": "buffer-overrun",
    "shared-out-of-bounds": "buffer-overrun",
    "negative-src-size": "negative-src-size",
    "oversized-src-size": "oversized-src-size",
    "write-after-read": "refill-while-read",
    "misaligned-source": "misaligned-address",
    "swapped-operands": "swapped-operands",
    "tail-skips-commit": "wait-too-lax",
    "wait-count-too-lax": "wait-too-lax",
}


@pytest.mark.parametrize("compiler", ["nvcc", "clang"])
@pytest.mark.parametrize(
    "name", [name for name, label in LABELS.items() if label.get("run") or not label["kind"]]
)
def test_run(name, compiler, monkeypatch):
    monkeypatch.setenv(
        f"CUDABUILTINS_{compiler.upper()}", str(oracles.program(compiler.replace("clang", "clang-22")))
    )
    label, result = LABELS[name], cudabuiltins.run(KERNELS / name)
    if label["kind"] is None:
        assert result.verdict == "clean", (result.findings, result.unanalysed)
        assert hashlib.sha256(result.buffers["out"].tobytes()).hexdigest() == label["out_sha256"]
    else:
        found = [each for each in result.findings if each.severity != "note"]
        assert [each.rule for each in found] == [CAUSES[label["kind"]]]
        assert lines_of(found, name) & set(label["lines"]), result.findings
