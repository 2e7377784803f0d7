"""Words the gap that code in an inactive `#if` branch leaves, with the option that would select it."""

import re

from cudabuiltins.isa.targets import Arch, Target, oldest_ptx
from cudabuiltins.model.site import Gap, GapKey
from cudabuiltins.readers.cuda.passes.branches import Inactive

_TEST = re.compile(
    r"(?P<outer>!?)[( ]*(?P<inner>!?)(?P<defined>defined)?[( ]*(?P<name>\w+)[) ]*"
    r"(?:(?:==|>=) *(?P<value>\d+))?"
)


def needs_target(inactive: Inactive, key: GapKey, other: Arch, read_for: Arch, asked: Target) -> Gap:
    cure = f"--arch {other}"
    if asked.ptx < oldest_ptx(other):
        cure += f" --ptx {oldest_ptx(other)}"
    reason = f"{inactive.subject} is compiled only for another target, not for {read_for}; pass {cure}"
    return Gap(inactive.span, reason, key)


def needs_macro(inactive: Inactive, key: GapKey) -> Gap:
    condition = inactive.unmet[0].text
    tests = [test for test in _TEST.finditer(condition) if test["name"][0].isalpha()]
    cure = _macro_cure(tests[-1]) if tests else "pass the -D that selects it"
    place = f"the inactive `#if` branch at line {inactive.branch_line} (`{condition}`)"
    return Gap(inactive.span, f"{inactive.subject} is in {place}; {cure}", key)


def _macro_cure(test: re.Match[str]) -> str:
    name = test["name"]
    if test["outer"] == test["inner"]:
        return f"pass -D {name}={test['value']}" if test["value"] else f"pass -D {name}"
    return f"leave {name} undefined" if test["defined"] else f"pass -D {name}=0"
