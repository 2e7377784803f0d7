"""Chooses the compilers that a file is read as: the usual one first, the rest from what that skipped."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cudabuiltins.isa.targets import ARCHES, Arch, Target
from cudabuiltins.readers.cuda.passes.branches import Inactive
from cudabuiltins.readers.cuda.scan.includes import Includes

USUAL_ARCHES = (Arch(80), Arch(90), Arch(90, "a"), Arch(100, "a"), Arch(120, "a"), Arch(75))
_OLD_ARCHES = (Arch(70), Arch(50))

#: The byte ranges of the inactive branches in each file.
Skipped = dict[str, list[tuple[int, int]]]


class Compiler(NamedTuple):
    """What decides the predefined macros."""

    arch: Arch
    nvcc: bool


def first_compiler(includes: Includes, target: Target) -> Compiler:
    """The build's compiler if that is known. Else the builtins need Clang, and other code is for nvcc."""
    nvcc = includes.dialect.nvcc
    if nvcc is None:
        nvcc = not includes.uses_builtins
    return Compiler(target.arch or USUAL_ARCHES[0], nvcc)


class Probes:
    """Tells which compiler takes a branch, by running only the preprocessor."""

    def __init__(self, preprocess: Callable[[Compiler], Skipped], either_vendor: bool) -> None:
        """`either_vendor` is false where the build says whether its compiler is nvcc or Clang."""
        self._preprocess = preprocess
        self._either_vendor = either_vendor
        self._skipped: dict[Compiler, Skipped] = {}

    def enabling(self, code: Inactive, current: Compiler, target: Target) -> Compiler | None:
        """A compiler that takes the branch which the current one skipped."""
        if not code.may_depend_on_arch:
            return None
        arches = _arches_to_try(code.condition, target)
        if not code.certain:  # What merely might lead to an operation does not, on a chip that has none.
            arches = [arch for arch in arches if arch >= USUAL_ARCHES[0]]
        candidates = [current._replace(arch=arch) for arch in arches if arch != current.arch]
        if self._either_vendor:
            position = 0 if "__CUDA__" in code.condition else len(candidates)
            candidates.insert(position, current._replace(nvcc=not current.nvcc))
        return next((each for each in candidates if self.is_active(code, each)), None)

    def is_active(self, code: Inactive, compiler: Compiler) -> bool:
        if compiler not in self._skipped:
            self._skipped[compiler] = self._preprocess(compiler)
        skipped = self._skipped[compiler].get(code.path)
        return skipped is not None and not any(start <= code.offset < end for start, end in skipped)


def _arches_to_try(condition: str, target: Target) -> Iterable[Arch]:
    numbers = {int(number) // 10 for number in re.findall(r"\b\d{3,4}\b", condition)}
    numbers |= set(map(int, re.findall(r"SM_?(\d+)", condition)))
    named = [arch for arch in ARCHES if arch.number in numbers and arch.suffix != "f"]
    if target.arch:  # The message should name the architecture that the condition does.
        return dict.fromkeys([*named, *USUAL_ARCHES, *_OLD_ARCHES])
    # One architecture that enables everything spares a reading for each of several.
    usual = [arch for arch in USUAL_ARCHES if arch != Arch(90)]
    return dict.fromkeys([*usual, *named, *_OLD_ARCHES])
