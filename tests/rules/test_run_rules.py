"""The rules of `run` are rules like any other: their examples hold, and they can be chosen and silenced."""

import json
import re

import margins
import oracles
import pytest

import cudabuiltins
from cudabuiltins.rules.base import all_rules, static_rules
from cudabuiltins.rules.manual import page_of

RULES = [rule for name, rule in all_rules().items() if name not in static_rules()]
HEAD = """\
// arch: ARCH
#include <cassert>
#include <cuda/ptx>
#include <cuda_awbarrier_primitives.h>
#include <cuda_pipeline.h>
#include "WRAPPERS"
using namespace cuda::ptx;
"""
KERNEL = """
extern "C" __global__ void {name}(int *in, int *out, const __grid_constant__ CUtensorMap map) {{
  const int t = threadIdx.x;
  __shared__ alignas(16) int tile[64];
  __shared__ uint64_t bar;
  {code}
}}
"""
LAX = margins.FIXTURES / "demo/lax_wait.ptx"


def name_of(rule, example):
    return f"{rule.name.replace('-', '_')}_{'good' if example.good else 'bad'}"


def options_of(code):
    """The launch that an example's comments ask for."""
    stated = dict(re.findall(r"(smem|cluster)=(\d+)", code))
    stated |= {"expect": {"out": range(64)}} if "expected to equal" in code else {}
    mapped = "m:i32[8,8]=0|box=8,8|swizzle=32" if "swizzle=32" in code else "m:i32[64]=0|box=64"
    return stated | {
        "block": 128 if "128 threads" in code else 64,
        "args": f"in:i32[128]=iota out:i32[64]=0 {mapped}",
    }


def test_each_rule_has_both_examples():
    found = {(rule.name, each.good) for rule in RULES for each in page_of(rule).examples}
    assert found == {(rule.name, good) for rule in RULES for good in (0, 1)}


@pytest.mark.parametrize("arch", ["sm_90a", "sm_100a"])
def test_manual_examples(arch, write, tmp_path):
    examples = [(rule, example) for rule in RULES for example in page_of(rule).examples]
    examples = [pair for pair in examples if "// on the host" not in pair[1].code]  # `tests/host` runs those.
    examples = [pair for pair in examples if ("sm_100a" in pair[1].code) == (arch == "sm_100a")]
    kernels = "".join(KERNEL.format(name=name_of(*pair), code=pair[1].code) for pair in examples)
    head = HEAD.replace("ARCH", arch).replace("WRAPPERS", str(margins.FIXTURES / "rules/wrappers.cuh"))
    compiled = oracles.launchable_ptx(write(kernels, head=head), tmp_path)
    oracles.succeed("ptxas", f"-arch={arch}", "-o", tmp_path / "cubin", compiled)
    for rule, example in examples:
        result = cudabuiltins.run(compiled, kernel=name_of(rule, example), **options_of(example.code))
        is_note = rule.severity == "note"
        found = {each.rule for each in result.findings if each.severity != "note" or is_note}
        wanted = ("clean", set()) if example.good else ("clean" if is_note else "faulty", {rule.name})
        assert (result.verdict, found) == wanted, (example.code, result.findings, result.unanalysed)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_page(rule):
    page = " ".join(str(cudabuiltins.explain(rule.name)).split())
    assert "Wrong" in page and "Right" in page and "Only `run` reports it" in page


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"select": "wait-too-lax"}, "faulty"),
        ({"select": "deadlock"}, "clean"),
        ({"ignore": "wait-too-lax"}, "clean"),
    ],
)
def test_options(options, verdict):
    assert cudabuiltins.run(LAX, **options).verdict == verdict


def test_settings_and_options_over_them(write, command):
    path = write(LAX.read_text(), "a.ptx", head="")
    write('[tool.cudabuiltins]\nignore = ["wait-too-lax"]\n', "pyproject.toml", head="")
    assert command("run", path).returncode == 0
    assert command("run", path, "--select", "wait-too-lax").returncode == 1


def test_suppression_serves_run_and_is_no_fault_for_check(write):
    read = "ld.shared.u32 first, [slot];"
    path = write(
        LAX.read_text().replace(read, f"{read}  // cudabuiltins: ignore[wait-too-lax]"), "a.ptx", head=""
    )
    assert cudabuiltins.run(path).verdict == "clean"
    assert cudabuiltins.check(path).findings == ()


def test_a_silenced_fault_that_stops_the_run_leaves_it_incomplete(write):
    path = write(".version 8.0\n.target sm_80\n.address_size 64\n.entry kernel() { trap; }", "a.ptx", head="")
    result = cudabuiltins.run(path, ignore="trap")
    assert (result.verdict, result.findings) == ("incomplete", ())
    assert "`trap`" in result.unanalysed[0].reason


def test_sarif_has_the_rules_page(command):
    [rule] = json.loads(command("run", LAX, "--format=sarif").stdout)["runs"][0]["tool"]["driver"]["rules"]
    assert rule["id"] == "wait-too-lax" and "__pipeline_wait_prior(1)" in rule["help"]["text"]
