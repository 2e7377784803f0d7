"""Spreads each buffer over the parameters that MLIR makes of a memref: pointers, an offset and a shape."""

from collections.abc import Iterator
from math import prod

from cudabuiltins.emulator.arguments import Argument
from cudabuiltins.model.errors import Error
from cudabuiltins.readers.common.lists import closing, split_list
from cudabuiltins.readers.mlir.buffers import first_memref
from cudabuiltins.readers.mlir.types import MemRef
from cudabuiltins.toolchain.mlir import kernel_headers


def with_descriptors(text: str, kernel: str, arguments: list[Argument]) -> list[Argument]:
    """The arguments of a compiled kernel, given one for each parameter that it is written with."""
    start = f" @{kernel}("
    header = next((each for each in kernel_headers(text) if start in each), None)
    if header is None:
        return arguments
    opened = header.index(start) + len(start) - 1
    buffers = [
        first_memref(each) if "nvgpu." not in each else None
        for each in split_list(header[opened + 1 : closing(header, opened)])
    ]
    if len(buffers) != len(arguments):
        raise Error(
            f"the kernel takes {len(buffers)} arguments, one for each memref and number, not {len(arguments)}"
        )
    pairs = zip(arguments, buffers, strict=True)
    return [each for given, buffer in pairs for each in (_descriptor(given, buffer) if buffer else [given])]


def _descriptor(given: Argument, buffer: MemRef) -> Iterator[Argument]:
    shape = _shape(given, buffer)
    dense = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    strides = [stated or usual for stated, usual in zip(buffer.strides, dense, strict=True)]
    yield from (Argument(f"{given.name}.allocated", values=(None,)), given)
    numbers = {"offset": buffer.offset or 0}
    numbers |= {f"size{axis}": length for axis, length in enumerate(shape)}
    numbers |= {f"stride{axis}": stride for axis, stride in enumerate(strides)}
    yield from (
        Argument(f"{given.name}.{name}", values=(number,), kind="i64") for name, number in numbers.items()
    )


def _shape(given: Argument, buffer: MemRef) -> list[int]:
    """The memref's lengths. A dynamic one is the array's, or what is left of its elements."""
    if given.buffer is None:
        return [length or 0 for length in buffer.shape]
    if given.buffer.ndim == len(buffer.shape) and given.buffer.itemsize == buffer.step:
        return [stated or own for stated, own in zip(buffer.shape, given.buffer.shape, strict=True)]
    if buffer.shape.count(None) > 1:
        how = f"give it {len(buffer.shape)} dimensions, as in `{given.name}:f32[32,64]`"
        raise Error(f"the shape of '{given.name}' does not tell that of its `{buffer.text}`; {how}")
    rest = given.buffer.nbytes // buffer.step // prod(length or 1 for length in buffer.shape)
    return [length or rest for length in buffer.shape]
