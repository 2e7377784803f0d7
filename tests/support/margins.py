"""Reads the verdicts that a kernel states in its margin, and compares them with a check of it.

// arch: sm_75 sm_80       the targets to check it for; `ptx:` gives the version
// expect-error: RULE      a finding on this line; likewise -warning and -note
// expect-unanalysed       an operation on this line that cannot be judged
"""

import re
from pathlib import Path

import cudabuiltins
from cudabuiltins.report.plain import concise

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"

SPACES = """\
#define SHARED __attribute__((address_space(3)))
#define GLOBAL __attribute__((address_space(1)))
"""
PARAMETERS = "SHARED void *dst, const GLOBAL void *src, SHARED long *bar, int n, unsigned to, char *from"


def options_in(text):
    found = dict(re.findall(r"^\s*(?://|;) (arch|ptx): (.*?)\s*$", text, re.MULTILINE))
    return {"arch": found.get("arch", "").split(), "ptx": found.get("ptx")}


def expected(text):
    return sorted(
        (number, kind, rule)
        for number, line in enumerate(text.splitlines(), 1)
        for kind, rule in re.findall(r"expect-(error|warning|note|unanalysed)(?:: ([\w-]+))?", line)
    )


def verdicts(report):
    found = [(each.line, str(each.severity), each.rule) for each in report.findings]
    return sorted(found + [(each.line, "unanalysed", "") for each in report.unanalysed])


def verify(path, **options):
    text = path.read_text()
    report = cudabuiltins.check(path, **options_in(text) | options)
    assert verdicts(report) == expected(text), "\n".join(concise(report)) or "no findings"
    return report
