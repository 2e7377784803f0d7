"""Launches one compiled Triton kernel: it turns Python's arguments into the kernel's parameters."""

import inspect
import os
import re
import struct
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from triton.backends import driver
from triton.runtime import _allocation

from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.parameters import packed
from cudabuiltins.emulator.tensor_maps import KINDS, Map
from cudabuiltins.host.kernels import Kernel, Module
from cudabuiltins.host.python.gpu import gpu

_FLOATS = {"fp16": "f2", "fp32": "f4", "f32": "f4", "fp64": "f8"}
_TF32 = [each.name for each in KINDS].index("tf32")
#: A parameter's name, its type as Triton spells it, and its value.
Argument = tuple[str, str, Any]


class TritonLauncher:
    def __init__(self, source: Any, metadata: Any, ptx_file: Callable[[], str | None]) -> None:
        self._source, self._metadata, self._ptx_file = source, metadata, ptx_file

    @cached_property
    def _kernel(self) -> Kernel:
        path = self._ptx_file()
        if path is None:
            raise gpu().not_modelled("a kernel whose PTX Triton has not kept")
        ptx = Path(path).read_bytes()
        module = Module(gpu().device, ptx, path.removesuffix(".ptx"))
        # Triton's cache may hold the same kernel from a file that lay elsewhere.
        if (first := re.search(rb"\.loc\s+(\d+)", ptx)) and hasattr(self._source, "fn"):
            own = os.path.abspath(inspect.getfile(self._source.fn.fn))
            module.syntax.files[int(first[1])] = os.fsencode(own).decode("latin-1")
        kernel = module.kernel(self._metadata.name)
        assert kernel
        kernel.opted_in, kernel.allows_large_clusters = self._metadata.shared, True
        return kernel

    def __call__(self, x: int, y: int, z: int, stream: Any, _function: Any, _packed: Any, *more: Any) -> None:
        about, on_entry, on_exit, *values = more
        if on_entry:
            on_entry(about)
        if x * y * z > 0:
            self._launch((int(x), int(y), int(z)), stream, values)
        if on_exit:
            on_exit(about)

    def _launch(self, grid: tuple[int, int, int], stream: Any, values: list[Any]) -> None:
        metadata, kernel = self._metadata, self._kernel
        maps = iter(getattr(metadata, "tensordesc_meta", None) or ())
        named = zip(self._source.signature.items(), values, strict=True)
        arguments = [
            each for (name, kind), value in named for each in _flattened(str(name), kind, value, maps)
        ]
        blocks = grid[0] * grid[1] * grid[2] * metadata.num_ctas
        scratch = None
        if size := metadata.global_scratch_size:
            scratch = _allocation._allocator.get()(blocks * size, metadata.global_scratch_align, stream)
        if metadata.profile_scratch_size:
            raise gpu().not_modelled("a kernel that is instrumented for profiling")
        arguments += [("scratch memory", "*i8", scratch), ("", "*i8", None)]
        declared = kernel.function.params
        parameters = (
            _encoded(each, place.size or 0) for each, place in zip(arguments, declared, strict=True)
        )
        grid, block = (grid[0] * metadata.num_ctas, *grid[1:]), (kernel.most_threads, 1, 1)
        launch = Launch(grid, block, metadata.shared, (), metadata.launch_cooperative_grid)
        if metadata.num_ctas > 1:
            launch = launch._replace(cluster=(metadata.num_ctas, 1, 1))
        gpu().launch(kernel, kernel.with_clusters(launch), packed(kernel.function, parameters))


def _flattened(name: str, kind: Any, value: Any, maps: Iterator[Any]) -> Iterator[Argument]:
    """`maps` has what the compiler chose for each tensor descriptor, if the GPU has tensor maps."""
    if isinstance(kind, tuple):
        for at, part in enumerate(kind):
            yield from _flattened(f"{name}[{at}]", part, value[at], maps)
    elif kind.startswith("tensordesc") and (chosen := next(maps, None)):
        yield name, "map", _map_of(name, value, chosen)
        yield from ((name, "i32", each) for each in value.shape)
        yield from ((name, "i64", each) for each in value.strides)
    elif kind.startswith("tensordesc"):
        if not hasattr(driver, "decompose_descriptor"):
            raise gpu().not_modelled("a tensor descriptor of this version of Triton")
        parts = zip(
            driver.expand_signature([kind], None, ""), driver.decompose_descriptor(value), strict=True
        )
        yield from ((name, *part) for part in parts)
    elif kind != "constexpr":
        yield name, kind, value


def _map_of(name: str, descriptor: Any, chosen: dict[str, Any]) -> bytes:
    if chosen.get("is_im2col"):
        raise gpu().not_modelled("an im2col tensor map")
    *outer, innermost = descriptor.shape
    sizes = (innermost * (2 if chosen["fp4_padded"] else 1), *outer[::-1])
    strides = tuple(each * chosen["elem_size"] for each in descriptor.strides[-2::-1])
    kind = _TF32 if getattr(descriptor, "round_f32_to_tf32", False) else chosen["elem_type"]
    box, steps = tuple(chosen["block_size"][::-1]), (1,) * len(sizes)
    fills_nan = getattr(descriptor, "padding", "") == "nan"
    found = Map(
        _pointer(name, descriptor.base),
        kind,
        sizes,
        strides,
        box,
        steps,
        chosen["swizzle"],
        fills_nan=fills_nan,
    )
    if problem := found.problem():
        raise RuntimeError(
            f"Triton Error [CUDA]: invalid argument, as for the tensor map of `{name}` {problem}"
        )
    return found.packed()


def _encoded(argument: Argument, size: int) -> bytes:
    name, kind, value = argument
    if kind == "map":
        return bytes(value)
    if kind == "bf16":  # Triton's own launcher drops the low bits.
        return struct.pack("f", value)[2:]
    if kind in _FLOATS:
        with np.errstate(over="ignore"):
            return np.array(value, _FLOATS[kind]).tobytes()
    number: int = _pointer(name, value) if kind.startswith("*") else int(value)
    return (number % (1 << 8 * size)).to_bytes(size, "little")


def _pointer(name: str, value: Any) -> int:
    if value is None or isinstance(value, int):
        return value or 0
    tensor: Any = value if hasattr(value, "untyped_storage") else getattr(value, "base", None)
    if not hasattr(tensor, "untyped_storage"):
        return int(value.data_ptr())
    from cudabuiltins.host.python.placement import Place, address_for_kernels, place_of

    if place_of(tensor) is Place.HOST and tensor.numel():
        raise ValueError(f"Pointer argument `{name}` cannot be accessed from Triton (cpu tensor?)")
    address = address_for_kernels(tensor)
    if buffer := gpu().device.buffer_at(address):
        buffer.name = name
    return address
