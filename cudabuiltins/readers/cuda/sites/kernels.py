"""Tells each kernel its block size, and the kinds of operation that it reaches."""

from bisect import bisect_left
from functools import partial
from math import prod

from cudabuiltins.isa.operations import Kind
from cudabuiltins.readers.cuda.sites.launches import block_of
from cudabuiltins.readers.cuda.sites.program import Position, Program
from cudabuiltins.readers.cuda.values.routine import Routine


def describe_kernels(program: Program, missed: list[Position]) -> None:
    """Describe the analysed kernels. `missed` holds the places of operations that are no sites, in order."""
    summaries = program.summaries.items()
    kernels = {each: summary.function for each, summary in summaries if summary and each.is_kernel}
    reached = program.graph.gathered(kernels, partial(_own_kinds, program, missed))
    for routine, function in kernels.items():
        assert function
        blocks = filter(None, (block_of(launch, program.files) for launch in routine.launches))
        function.block = max(blocks, key=prod, default=None)
        if None not in reached[routine]:
            function.operations = frozenset(filter(None, reached[routine]))


def _own_kinds(program: Program, missed: list[Position], routine: Routine) -> set[Kind | None]:
    """The kinds of a function's own operations. None stands for whatever cannot be seen."""
    file, start, end = routine.range
    has_missed = bisect_left(missed, (file, start)) != bisect_left(missed, (file, end))
    if routine.calls_unseen or has_missed or program.files.errors_in(routine.cursor):
        return {None}
    return program.kinds_in(routine)
