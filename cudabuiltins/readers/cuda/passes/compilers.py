"""Chooses the compilers that a file is read as: the first from its text, the rest from what that skipped."""

import re
from collections.abc import Callable
from typing import NamedTuple

from cudabuiltins.isa.targets import ARCHES, Arch, Target
from cudabuiltins.model.source import LARGE_SOURCE
from cudabuiltins.readers.cuda.markers import without_inert_text
from cudabuiltins.readers.cuda.passes.branches import Branch
from cudabuiltins.readers.cuda.scan.includes import Reach

USUAL_ARCHES = (Arch(80), Arch(90), Arch(90, "a"), Arch(100, "a"), Arch(120, "a"), Arch(75))
_TAG = re.compile(rb"arch::Sm(\d{2,3})\b")
#: A chip's generation in a name. CuTe's atoms, such as `SM80_16x8x16`, serve later chips too.
_GENERATION = re.compile(rb"(?<![A-Za-z])(?:sm_?|Sm|SM(?![78]))([789]|10|12)[\dx](?!\d)")
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*"[^"]*')

#: The byte ranges of the inactive branches in each file.
Skipped = dict[str, list[tuple[int, int]]]


class Compiler(NamedTuple):
    """What decides the predefined macros."""

    arch: Arch
    nvcc: bool


def first_compilers(reach: Reach, target: Target) -> list[Compiler]:
    """The builtins need Clang, and all other code is written for nvcc first."""
    arches = [target.arch] if target.arch else _tagged(reach) or [_mentioned(reach)]
    return [Compiler(arch, nvcc=not reach.builtins) for arch in arches]


def _tagged(reach: Reach) -> list[Arch]:
    """A CUTLASS kernel for Hopper or later needs the target of its tag."""
    data = reach.source.data
    if not (reach.source.path.lower().endswith(".cu") and _TAG.search(data)):
        return []
    arches = (Arch(int(number), "a") for number in _TAG.findall(without_inert_text(data)[0]))
    return sorted({arch if arch in ARCHES else USUAL_ARCHES[0] for arch in arches})


def _mentioned(reach: Reach) -> Arch:
    """A parse of large source can take a minute, and one for a chip that is too old would be wasted."""
    data = reach.source.data if reach.size >= LARGE_SOURCE else b""
    names = b" ".join([without_inert_text(data)[0], *_INCLUDE.findall(data)])
    generations = set(map(int, _GENERATION.findall(names)))
    return Arch(10 * max(generations), "a") if min(generations, default=0) >= 9 else USUAL_ARCHES[0]


class Probes:
    """Tells which compiler takes a branch, by running only the preprocessor."""

    def __init__(self, preprocess: Callable[[Compiler], Skipped]) -> None:
        self._preprocess = preprocess
        self._skipped: dict[Compiler, Skipped] = {}

    def enabling(self, branch: Branch, current: Compiler, target: Target) -> Compiler | None:
        numbers = {int(n) // 10 for n in re.findall(r"\b\d{3,4}\b", branch.condition)}
        numbers |= set(map(int, re.findall(r"SM_?(\d+)", branch.condition)))
        named = [arch for arch in ARCHES if arch.number in numbers and arch.suffix != "f"]
        # One architecture that enables everything spares a reading for each of several.
        usual = USUAL_ARCHES if target.arch else [arch for arch in USUAL_ARCHES if arch != Arch(90)]
        arches = (*named, *usual, Arch(70), Arch(50)) if target.arch else (*usual, *named, Arch(70), Arch(50))
        candidates = [current._replace(arch=arch) for arch in dict.fromkeys(arches) if arch != current.arch]
        candidates.insert(
            0 if "__CUDA__" in branch.condition else len(candidates),
            current._replace(nvcc=not current.nvcc),
        )
        return next((each for each in candidates if self.is_active(branch, each)), None)

    def is_active(self, branch: Branch, compiler: Compiler) -> bool:
        if compiler not in self._skipped:
            self._skipped[compiler] = self._preprocess(compiler)
        skipped = self._skipped[compiler].get(branch.path)
        return skipped is not None and not any(start <= branch.offset < end for start, end in skipped)
