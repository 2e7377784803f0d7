"""MLIR's verifier rules for the memrefs of `nvgpu` copies."""

import re
from collections.abc import Iterator
from math import prod

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.site import Flaw
from cudabuiltins.readers.mlir.types import MemRef, memref, parameters


def copy_flaws(src: MemRef, dst: MemRef, indices: tuple[int, int], elements: int) -> Iterator[Flaw]:
    """The flaws of a copy's memrefs. Spaces and sizes are left to the rules that every spelling shares."""
    yield from _side_flaws("source", src, indices[0])
    yield from _side_flaws("destination", dst, indices[1])
    if src.element != dst.element:
        types = f"`{src.element}` and `{dst.element}`"
        message = f"source and destination must have the same element type, not {types}"
        yield Flaw("invalid-memref", message, "a copy converts nothing; view one buffer as the other's type")
    elif not src.bits:
        message = f"the element type `{src.element}` is no integer or float, and crashes mlir-opt"
        yield Flaw("invalid-memref", message, "use a memref of scalars with a fixed width")
    elif elements * src.bits % 8:
        message = f"{elements} x `{src.element}` is {elements * src.bits} bits, no whole number of bytes"
        yield Flaw("fractional-copy-size", message, "copy 32, 64 or 128 bits")


def _side_flaws(side: str, buffer: MemRef, indices: int) -> Iterator[Flaw]:
    if buffer.strides and buffer.strides[-1] != 1:
        cure = "a copy moves adjacent elements; transpose the buffer, or copy with loads and stores"
        yield Flaw("invalid-memref", f"{side} memref most minor dim must have unit stride", cure)
    if indices != len(buffer.shape):
        message = f"expected {len(buffer.shape)} {side} indices, got {indices}"
        yield Flaw("invalid-memref", message, "give one index a dimension")


def _map_flaw(message: str, cure: str) -> Flaw:
    return Flaw("invalid-tensor-map", message, cure)


def box_of(descriptor: str) -> MemRef | None:
    return memref(parameters(descriptor).get("tensor", ""))


def descriptor_flaws(descriptor: str) -> Iterator[Flaw]:
    given, box = parameters(descriptor), box_of(descriptor)
    if box is None:
        yield _map_flaw("the descriptor has no `tensor`", "give it one")
        return
    if given.get("interleave", "none") != "none":
        yield _map_flaw("interleave options are not supported yet", "use `interleave = none`")
    if box.space is not Space.SHARED:
        message = "the tensor map descriptor has incorrect address space"
        yield _map_flaw(message, "its `tensor` is the box in shared memory")
    if None in box.shape:
        yield _map_flaw("the tensor map descriptor must be static shaped", "replace each `?` with a size")
    else:
        yield from _box_flaws([length or 0 for length in box.shape], box.bits, given.get("swizzle", ""))


def tensor_flaws(descriptor: str, buffer: MemRef, coordinates: int) -> Iterator[Flaw]:
    yield from descriptor_flaws(descriptor)
    box = box_of(descriptor)
    if None in buffer.shape:
        yield _map_flaw("the memref must be static shaped", "replace each `?` with a size")
    elif box and None not in box.shape:
        yield from _mismatches(box, buffer, coordinates)


def encoding_flaws(descriptor: str, lengths: list[int | None], is_used: bool) -> Iterator[Flaw]:
    """The flaws of a descriptor that is made with a box of these lengths, which is what a copy then moves."""
    yield from descriptor_flaws(descriptor)
    if len(lengths) > 5:
        yield _map_flaw("maximum 5 coordinates are supported", "give the box up to 5 dimensions")
    box = box_of(descriptor)
    if not (is_used and box and box.size and lengths) or None in lengths:
        return
    encoded = prod(length or 0 for length in lengths) * box.step
    if encoded != box.size:
        message = (
            f"the map is encoded with a box of {encoded} bytes, but its type and its buffers have {box.size}"
        )
        yield _map_flaw(message, f"pass the lengths of `{box.text}`")


def _box_flaws(lengths: list[int], element_bits: int, swizzle: str) -> Iterator[Flaw]:
    if wrong := [length for length in lengths if not 1 <= length <= 256]:
        message = f"the tensor map descriptor must have dimensions between 1 and 256 but it is {wrong[0]}"
        yield _map_flaw(message, "split the box")
    row = lengths[-1] * element_bits // 8 if lengths else 0
    width = re.search(r"\d+", swizzle)
    if width and len(lengths) > 1 and row != int(width[0]):
        message = f"the tensormap descriptor must have last dimension of {width[0]} bytes"
        yield _map_flaw(f"{message} but it is {row} bytes", "make a row as wide as the swizzle")
    if row % 16:
        message = f"the bytes in the last dimension of the tensor map must be a multiple of 16, not {row}"
        yield _map_flaw(message, "pad the row")


def _mismatches(box: MemRef, buffer: MemRef, coordinates: int) -> Iterator[Flaw]:
    if box.element != buffer.element:
        message = "the element type of tensor map descriptor and memref must be same"
        yield _map_flaw(message, "use one type for both")
    if box.shape != buffer.shape:
        message = f"memref and tensor map shapes mismatch: `{buffer.text}` and `{box.text}`"
        yield _map_flaw(message, "give the buffer the box's shape")
    cure = "give one for each of up to 5 dimensions"
    if coordinates > 5:
        yield _map_flaw("maximum 5 coordinates are supported", cure)
    elif coordinates != len(box.shape):
        message = f"number of coordinates ({coordinates}) is not the tensor map's rank ({len(box.shape)})"
        yield _map_flaw(message, cure)
