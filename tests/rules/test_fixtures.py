"""Every rule has a failing kernel, its passing twin, and a manual page whose examples hold."""

import re

import margins
import oracles
import pytest

import cudabuiltins
from cudabuiltins.rules.base import static_rules
from cudabuiltins.rules.manual import page_of

TWINS = sorted(path for side in ("fail", "pass") for path in (margins.FIXTURES / side).iterdir())


def name(path):
    return f"{path.parent.name}/{path.name}"


@pytest.mark.parametrize("path", TWINS, ids=name)
def test_findings_match_the_margin(path):
    report = margins.verify(path)
    assert bool(report.findings) == (path.parent.name == "fail")
    assert all(finding.help for finding in report.findings)


@pytest.mark.parametrize("rule", static_rules())
def test_rule_has_twins(rule):
    [failing] = (margins.FIXTURES / "fail").glob(rule.replace("-", "_") + ".*")
    assert {found for _, _, found in margins.expected(failing.read_text())} == {rule}
    assert (margins.FIXTURES / "pass" / failing.name).exists()


@pytest.mark.parametrize("path", sorted((margins.FIXTURES / "pass").glob("*.cu")), ids=name)
def test_passing_twin_compiles(path, tmp_path):
    arch = (margins.options_in(path.read_text())["arch"] or ["sm_80"])[0]
    ptx = re.sub(r"\.version \S+", ".version 9.5", oracles.clang_to_ptx(path, tmp_path, arch))
    result = oracles.ptxas(ptx, tmp_path, arch)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("rule", static_rules().values(), ids=static_rules())
def test_manual_examples(rule, write):
    examples = page_of(rule).examples
    assert {example.good for example in examples} == {False, True}
    for example in examples:
        code = example.code
        name, head = {"mlir": ("a.mlir", ""), "llvm": ("a.ll", "")}.get(
            example.language, ("a.cu", margins.SPACES)
        )
        if head and not re.search(r"__(global|device)__ void", code):
            code = f"__device__ void example({margins.PARAMETERS}) {{\n{code}}}\n"
        report = cudabuiltins.check(write(code, name, head), **margins.options_in(code))
        assert {finding.rule for finding in report.findings} == (set() if example.good else {rule.name})


@pytest.mark.parametrize(
    "path", [path for path in TWINS if path.parent.name == "pass" and path.suffix != ".cu"], ids=name
)
def test_passing_module_verifies(path):
    assert oracles.succeed(*{".mlir": ["mlir-opt-22"], ".ll": ["opt-22", "-S"]}[path.suffix], path)
