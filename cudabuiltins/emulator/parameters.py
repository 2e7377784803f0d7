"""A kernel's parameters as the one block of bytes that it reads them from."""

from collections.abc import Iterable

from cudabuiltins.emulator.decode.unit import aligned
from cudabuiltins.ptx.syntax import Function, Variable


def parameter_offsets(kernel: Function) -> tuple[dict[Variable, int], int]:
    """Where each starts, and where the last ends."""
    offsets, end = {}, 0
    for variable in kernel.params:
        offsets[variable] = aligned(end, variable.align)
        end = offsets[variable] + (variable.size or 0)
    return offsets, end


def packed(kernel: Function, values: Iterable[bytes]) -> bytes:
    block = b""
    for variable, value in zip(kernel.params, values, strict=True):
        block = block.ljust(aligned(len(block), variable.align), b"\0") + value
    return block
