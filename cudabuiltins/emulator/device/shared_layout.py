"""Lays shared variables out as ptxas does: in the order declared, each with only its own alignment."""

from typing import NamedTuple

from cudabuiltins.emulator.decode.unit import aligned
from cudabuiltins.emulator.device.variables import source_name
from cudabuiltins.emulator.operations import RESERVED_SHARED
from cudabuiltins.ptx.syntax import Variable

#: No access needs more alignment than the first, and dynamic shared memory starts with at least the second.
_FULL, _DYNAMIC = 128, 16


class Extent(NamedTuple):
    name: str
    start: int
    end: int
    #: The alignment that it is declared with, and the one that it has in whatever order ptxas puts the
    #: variables.
    declared: int = _FULL
    assured: int = _FULL
    #: Where it is declared.
    variable: Variable | None = None


def static_size(variables: list[Variable]) -> int:
    """What the variables of a stated size take, with the padding before dynamic shared memory."""
    extents = lay_out(variables, 0, set()).values()
    return max((each.end for each in extents), default=RESERVED_SHARED) - RESERVED_SHARED


def lay_out(variables: list[Variable], dynamic_size: int, examined: set[Variable]) -> dict[Variable, Extent]:
    """Code that has examined a variable's address is taken to have seen to its alignment."""
    shared = [each for each in variables if each.space == "shared"]
    sizes = {each: each.size for each in shared if each.size}
    extents, end = {}, RESERVED_SHARED
    for variable, size in sizes.items():
        start = aligned(end, variable.align)
        end = start + size
        declared = _FULL if variable in examined else variable.align
        by_others = min(
            (each & -each for other, each in sizes.items() if other is not variable), default=_FULL
        )
        extents[variable] = Extent(
            source_name(variable.name), start, end, declared, max(declared, by_others), variable
        )
    if dynamic := [each for each in shared if not each.size]:  # All `extern` arrays are the same memory.
        declared = max(_DYNAMIC, *(each.align for each in dynamic))
        start = aligned(end, declared)
        if not sizes or not examined.isdisjoint(dynamic):  # Alone, it starts where the system's part ends.
            declared = _FULL
        extent = Extent(source_name(dynamic[0].name), start, start + dynamic_size, declared, declared)
        extents |= dict.fromkeys(dynamic, extent)
    return extents
