"""Checks the wheels' sources as they are: how much is analysed, and every finding, to be read.

It then plants faults in copies of that code. With a number N, it takes every file in which a text
search finds an operation, but only every Nth of the others, which can be slow.
"""

import os
import re
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from planted_faults import plant_faults
from wheels import CUTLASS, FLASHINFER, Wheel, has_operations, search

import cudabuiltins

#: The errors and warnings in the two wheels. Fewer is a lost bug, and more must be read.
FINDINGS = 9


class Survey(NamedTuple):
    fates: Counter[str]
    findings: int
    unreadable: int


def survey(wheel: Wheel, step: int) -> Survey:
    paths = [path for at, path in enumerate(wheel.sources()) if at % step == 0 or has_operations(path)]
    started = time.perf_counter()
    try:
        report = cudabuiltins.check(paths, no_cache=True)
    except cudabuiltins.Error as error:
        print(error)
        assert error.report
        report = error.report
    print(f"{wheel.name}: {len(paths)} files in {time.perf_counter() - started:.0f} s")
    fates = _fates(paths, report)
    print(f"  {fates.total()} operations in the text: {dict(fates)}")
    print(f"  findings: {dict(Counter(f'{each.severity} {each.rule}' for each in report.findings))}")
    problems = [each for each in report.findings if each.severity != "note"]
    for each in problems:
        print(f"  {each.file}:{each.line}: {each.message} [{each.rule}]")
    print(f"  {sum(gap.blocking for gap in report.unanalysed)} gaps are blocking")
    return Survey(fates, len(problems), len(report.unreadable))


def _fates(paths: list[Path], report: cudabuiltins.Report) -> Counter[str]:
    sites, listed = defaultdict(set), defaultdict(set)
    for table, entries in ((sites, report.sites), (listed, report.unanalysed)):
        for entry in entries:
            table[os.path.realpath(entry.file)].add(entry.line)
    # An operation in a macro is a site wherever the macro is used.
    used = set()
    for file, numbers in sites.items():
        lines = Path(file).read_text("latin-1").split("\n")
        used.update(re.findall(r"\w+", " ".join(lines[number - 1] for number in numbers)))
    fates: Counter[str] = Counter()
    for path in paths:
        for line, _, macro in search(path.read_text("latin-1")):
            file = os.path.realpath(path)
            is_site = line in sites[file] or (macro in used and line not in listed[file])
            fate = "site" if is_site else "listed" if line in listed[file] else "lost"
            fates[fate] += 1
            if fate == "lost":
                print(f"  lost: {path}:{line}")
    return fates


def main(step: int) -> int:
    surveys = [survey(wheel, step) for wheel in (CUTLASS, FLASHINFER)]
    fates = sum((each.fates for each in surveys), Counter())
    share, findings = fates["site"] / fates.total(), sum(each.findings for each in surveys)
    print(f"{share:.2%} of the operations are sites (target: 97%); {findings} findings (target: {FINDINGS})")
    is_whole = not (fates["lost"] or any(each.unreadable for each in surveys))
    return not all([share >= 0.97, is_whole, findings == FINDINGS, plant_faults()])


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1))
