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

from planted_faults import plant_faults
from wheels import CUTLASS, FLASHINFER, Wheel, has_operations, search

import cudabuiltins


def survey(wheel: Wheel, step: int) -> Counter[str]:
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
    for each in report.findings:
        if each.severity != "note":
            print(f"  {each.file}:{each.line}: {each.message} [{each.rule}]")
    return fates + Counter(unreadable=len(report.unreadable))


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
    fates = survey(CUTLASS, step) + survey(FLASHINFER, step)
    share = fates["site"] / fates.total()
    print(f"{share:.2%} of the operations are sites (target: 97%)")
    found = plant_faults()
    return 0 if share >= 0.97 and not (fates["lost"] or fates["unreadable"]) and found >= 0.95 else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1))
