"""MLIR's verifier rules for the memrefs of `nvgpu` copies."""

import re
from collections.abc import Iterator

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.site import Flaw
from cudabuiltins.readers.mlir.types import MemRef, memref, parameters


def copy_flaws(src: MemRef, dst: MemRef, indices: tuple[int, int], elements: int) -> Iterator[Flaw]:
    """Spaces and sizes are left to the rules that every spelling shares."""
    rule = "invalid-memref"
    for side, each, count in (("source", src, indices[0]), ("destination", dst, indices[1])):
        if each.strides[-1:] not in ((), (1,)):
            cure = "a copy moves adjacent elements; transpose the buffer, or copy with loads and stores"
            yield Flaw(rule, f"{side} memref most minor dim must have unit stride", cure)
        if count != len(each.shape):
            yield Flaw(
                rule, f"expected {len(each.shape)} {side} indices, got {count}", "give one index a dimension"
            )
    if src.element != dst.element:
        message = (
            f"source and destination must have the same element type, not `{src.element}` and `{dst.element}`"
        )
        yield Flaw(rule, message, "a copy converts nothing; view one buffer as the other's type")
    elif not src.bits:
        message = f"the element type `{src.element}` is no integer or float, and crashes mlir-opt"
        yield Flaw(rule, message, "use a memref of scalars with a fixed width")
    elif elements * src.bits % 8:
        message = f"{elements} x `{src.element}` is {elements * src.bits} bits, no whole number of bytes"
        yield Flaw("fractional-copy-size", message, "copy 32, 64 or 128 bits")


def tensor_flaws(descriptor: str, buffer: MemRef, coordinates: int) -> Iterator[Flaw]:
    given = parameters(descriptor)
    box = memref(given.get("tensor", ""))
    faults = (
        _tensor_faults(box, given, buffer, coordinates)
        if box
        else [("the descriptor has no `tensor`", "give it one")]
    )
    return (Flaw("invalid-tensor-map", message, cure) for message, cure in faults)


def _tensor_faults(
    box: MemRef, given: dict[str, str], buffer: MemRef, coordinates: int
) -> Iterator[tuple[str, str]]:
    if given.get("interleave", "none") != "none":
        yield "interleave options are not supported yet", "use `interleave = none`"
    if box.space is not Space.SHARED:
        yield (
            "the tensor map descriptor has incorrect address space",
            "its `tensor` is the box in shared memory",
        )
    lengths = [length for length in box.shape if length is not None]
    if None in box.shape or None in buffer.shape:
        yield "the tensor map descriptor and the memref must be static shaped", "replace each `?` with a size"
        return
    if wrong := [length for length in lengths if not 1 <= length <= 256]:
        yield (
            f"the tensor map descriptor must have dimensions between 1 and 256 but it is {wrong[0]}",
            "split the box",
        )
    row = lengths[-1] * box.bits // 8 if lengths else 0
    swizzle = re.search(r"\d+", given.get("swizzle", ""))
    if swizzle and len(lengths) > 1 and row != int(swizzle[0]):
        message = (
            f"the tensormap descriptor must have last dimension of {swizzle[0]} bytes but it is {row} bytes"
        )
        yield message, "make a row as wide as the swizzle"
    if row % 16:
        yield (
            f"the bytes in the last dimension of the tensor map must be a multiple of 16, not {row}",
            "pad the row",
        )
    if box.element != buffer.element:
        yield "the element type of tensor map descriptor and memref must be same", "use one type for both"
    if box.shape != buffer.shape:
        yield (
            f"memref and tensor map shapes mismatch: `{buffer.text}` and `{box.text}`",
            "give the buffer the box's shape",
        )
    if coordinates > 5 or coordinates != len(lengths):
        message = f"number of coordinates ({coordinates}) is not the tensor map's rank ({len(lengths)})"
        yield (
            message if coordinates <= 5 else "maximum 5 coordinates are supported",
            "give one for each of up to 5 dimensions",
        )
