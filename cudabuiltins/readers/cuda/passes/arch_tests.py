"""Finds the later targets for which a function runs operations that are compiled here and never reached.

Such a function returns or traps on an older chip, or chooses by `if constexpr` or by `NV_IF_TARGET`.
"""

import re
from collections.abc import Iterator

from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.expr import ZERO
from cudabuiltins.model.source import Source, once_per_source
from cudabuiltins.readers.cuda.passes.compilers import USUAL_ARCHES
from cudabuiltins.readers.cuda.scan.includes import Includes
from cudabuiltins.readers.cuda.sites.program import Program
from cudabuiltins.readers.cuda.text.lexing import code_of
from cudabuiltins.readers.cuda.values.routine import Routine

_ARCH = b"__CUDA_ARCH__"
#: A constant or a macro that stands for the architecture's number.
_ALIAS = re.compile(
    rb"(\w++)\s*+=[\s(]*+__CUDA_ARCH__[\s)]*;|define[ \t]++(\w++)[ \t(]++__CUDA_ARCH__[ \t)]*[\r\n]"
)
_COMPARISON = rb"\b(?:%s)\b[\s)]*(?P<operator>[<>=!]=?)\s*(?P<number>\d{3,4})\b"
_NV_TARGET = re.compile(rb"\bNV_(?:PROVIDES|IS_EXACTLY|HAS_FEATURE)_SM_(\d+)")
#: The ways to choose that leave no trace of the other arm in the tree.
_DROPS_CODE = re.compile(rb"if\s+constexpr\s*\([^;{}]*?\b\d{3,4}\b|NV_\w+_TARGET")


def later_arches(program: Program, includes: Includes) -> frozenset[Arch]:
    """The targets after this one that the checked code and the headers near it test for."""
    files, graph = program.files, program.graph
    aliases = [_ARCH, *(alias for source in files.own.values() for alias in _aliases(source))]
    comparison = re.compile(_COMPARISON % b"|".join(aliases))
    wanted: set[Arch] = set()
    for routine in graph.used:
        file, start, end = routine.range
        if file not in files.checked and (
            file not in files.own or includes.is_library_header(files.real[file])
        ):
            continue
        text = code_of(files.source(file))[start:end]
        numbers = [each for each in _thresholds(text, comparison) if each > program.setup.arch.number]
        if numbers and _hides_operation(program, routine, text):
            wanted.update(filter(None, map(_first_arch_from, numbers)))
    return frozenset(wanted)


@once_per_source
def _aliases(source: Source) -> list[bytes]:
    return list(map(b"".join, _ALIAS.findall(code_of(source)))) if _ARCH in source.data else []


def _thresholds(text: bytes, comparison: re.Pattern[bytes]) -> Iterator[int]:
    """The architectures at which the result of a test in this text changes."""
    for test in comparison.finditer(text):
        yield int(test["number"]) // 10 + (test["operator"] in (b">", b"<="))
    yield from map(int, _NV_TARGET.findall(text))


def _hides_operation(program: Program, routine: Routine, text: bytes) -> bool:
    summary = program.summaries.get(routine)
    if summary and (summary.returns_if == ZERO or any(ZERO in view.guards for view in summary.views)):
        return True
    return _DROPS_CODE.search(text) is not None and program.graph.leads_on(routine.range)


def _first_arch_from(number: int) -> Arch | None:
    return next((arch for arch in USUAL_ARCHES if arch.suffix and arch.number >= number), None)
