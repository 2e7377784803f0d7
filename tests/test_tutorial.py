"""Every kernel of the tutorial is clean, and every way that it is broken there gives the stated rule."""

import re

import margins
import oracles
import pytest

import cudabuiltins

TEXT = (margins.ROOT / "docs/tutorial.md").read_text()
STEPS = [
    pytest.param(code.replace(old, new) if old else code, rule, id=f"{title}: {rule or 'clean'}")
    for title, code, table in re.findall(r"## ([^\n]*).*?```cuda\n(.*?)```([^#]*)", TEXT, re.DOTALL)
    for old, new, rule in [("", "", None), *re.findall(r"\| `(.*)` \| `(.*)` \| `(.*)` \|", table)]
]


@pytest.mark.parametrize(("code", "rule"), STEPS)
def test_step(code, rule, write):
    oracles.toolkit()
    result = cudabuiltins.run(write(code, head=""), timeline=True)
    assert result.verdict == ("faulty" if rule else "clean"), (result.findings, result.unanalysed)
    assert rule in ({each.rule for each in result.findings if each.severity == "error"} or {None})
    assert any(event.fault for event in result.timeline) == bool(rule)
