"""Plants one fault at a time in copies of real files, and counts those that are found at their line."""

import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from wheels import CUTLASS, FLASHINFER, search

import cudabuiltins

EACH = 30
#: How many of the planted faults are found today. It may only rise.
FOUND = 178
_ADDRESS = r"\[%\d+\]"


class Plant(NamedTuple):
    """An edit that starts at an operation's text and stays within its statement."""

    pattern: str
    replacement: str
    arch: tuple[str, ...] = ()


PLANTS = {
    "size": [
        Plant(rf"(cp\.async\.c[ag]\S* {_ADDRESS}, {_ADDRESS}, )(?:4|8|16|%\d)\b", r"\g<1>12"),
        Plant(rf"(cp\.async\.bulk\.(?:shared|global)\S*[\s\"]+{_ADDRESS}, {_ADDRESS}, )%\d", r"\g<1>24"),
    ],
    "qualifier": [
        Plant(r"(cp\.async)\.c[ag]", r"\1.cs"),
        Plant(r"(cp\.async\.bulk[\w.]*\.shared)::(?:cta|cluster)", r"\1"),
        Plant(r"(mbarrier\.[\w.:]+)\.b64", r"\1.b32"),
    ],
    "operand order": [
        Plant(
            rf"(cp\.async\.(?:c[ag]|bulk\.\S*global)\S*[\s\"]+)({_ADDRESS}), ({_ADDRESS})",
            r"\1\3, \2",
        )
    ],
    "constraint": [
        Plant(
            r'(cp\.async\.(?:c[ag]|bulk\.(?:shared\S+global|global|tensor))(?:[^;]|;[^"]*")*?:[^;]*?)"l"',
            r'\1"r"',
        )
    ],
    "alignment": [Plant(r"(cp\.async\.(?:c[ag]|bulk\.shared)\S*[\s\"]+\[%\d+)\]", r"\1+2]")],
    "target": [
        Plant(r"(cp\.async\.bulk)", r"\1", ("sm_80",)),
        Plant(r"(cp\.async\.c[ag])", r"\1", ("sm_75",)),
    ],
}


@contextmanager
def _beside(path: Path, text: str) -> Iterator[Path]:
    """A copy in the same folder, so that its includes are found."""
    copy = path.with_name(f"planted-{path.name}")
    copy.write_text(text, "latin-1")
    try:
        yield copy
    finally:
        copy.unlink()


def _trial(path: Path, plant: Plant, rng: random.Random) -> bool | None:
    """Whether the fault was found. None if the file has no place for it."""
    text = path.read_text("latin-1")
    pattern = re.compile(plant.pattern)
    places = [(found, match) for found in search(text) if (match := pattern.match(text, found.offset))]
    if not places:
        return None
    found, match = rng.choice(places)
    with _beside(path, text) as copy:
        before = cudabuiltins.check(copy, arch=plant.arch or ())
    # Only code that is compiled can be at fault, and for a target only code that the target would emit.
    compiled = found.macro or any(site.line == found.line and site.file == str(copy) for site in before.sites)
    if not compiled or (plant.arch and not _is_in_kernel(text, found.offset)):
        return None
    with _beside(path, text[: match.start()] + match.expand(plant.replacement) + text[match.end() :]) as copy:
        after = cudabuiltins.check(copy, arch=plant.arch)
    fresh = set(after.findings) - set(() if plant.arch else before.findings)
    lines = range(found.line, found.line + match[0].count("\n") + 1)
    places = (place for each in fresh if each.severity != "note" for place in (each, *each.related))
    hit = any(place.file == str(copy) and place.line in lines for place in places)
    if not hit:
        print(f"  missed: {path}:{found.line} {plant.replacement}")
    return hit


def _is_in_kernel(text: str, offset: int) -> bool:
    start = text.rfind("__global__", 0, offset)
    return start > text.rfind("__device__", 0, offset) and "template" not in text[start - 200 : start]


def plant_faults() -> bool:
    """Whether as many were found as before."""
    paths = [
        path
        for wheel in (CUTLASS, FLASHINFER)
        for path in wheel.sources()
        if b'"cp.async' in path.read_bytes()
    ]
    total: Counter[bool] = Counter()
    for kind, plants in PLANTS.items():
        rng = random.Random(kind)
        results: Counter[bool] = Counter()
        for path in rng.sample(paths, len(paths)):
            if results.total() < EACH and (hit := _trial(path, rng.choice(plants), rng)) is not None:
                results[hit] += 1
        print(f"{kind}: {results[True]} of {results.total()} found")
        total += results
    print(f"{total[True]} of {total.total()} planted faults are found (target: {FOUND})")
    return total[True] >= FOUND


if __name__ == "__main__":
    sys.exit(not plant_faults())
