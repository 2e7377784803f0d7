"""Copying and setting memory. Each function makes the work, which a call then does or queues."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cudabuiltins.host.runtime.api import Record
from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import Failure, serves
from cudabuiltins.host.runtime.queues import Work

#: The values of `cudaMemcpyKind`.
_TO_DEVICE, _TO_HOST, _WITHIN_DEVICE, _INFERRED = 1, 2, 3, 4
Maker = Callable[..., Work]


def mirrored(c: Context, work: Work) -> Work:
    def with_mirrors() -> None:
        c.memory.registered.fill_mirrors()
        work()
        c.memory.registered.write_back()

    return with_mirrors


def serves_both(waiting: str, queued: str) -> Callable[[Maker], Maker]:
    """Serve the calls that wait for some work, and those that take a stream as their last argument."""

    def register(make: Maker) -> Maker:
        @serves(waiting)
        def now(c: Context, *arguments: Any) -> None:
            if any(graph.is_of_blocking_stream for graph in c.queues.global_captures):
                c.queues.refuse_during_capture()
            c.synchronise()
            mirrored(c, make(c, *arguments))()

        @serves(queued)
        def in_stream(c: Context, *arguments: Any) -> None:
            c.queues.submit(arguments[-1], mirrored(c, make(c, *arguments[:-1])))

        return make

    return register


def _move(c: Context, target: int, source: int, size: int, kind: int) -> None:
    """As on a GPU, device memory is known by its address even where `kind` calls it the host's."""
    if not size:
        return
    to_host = kind not in (_TO_DEVICE, _WITHIN_DEVICE) and c.memory.is_the_hosts(target)
    from_host = kind not in (_TO_HOST, _WITHIN_DEVICE) and c.memory.is_the_hosts(source)
    if to_host:
        c.host.write(target, c.host.read(source, size) if from_host else c.memory.bytes_at(source, size).data)
    elif from_host:
        c.host.read_into(source, c.memory.bytes_at(target, size, writes=True).data)
    else:
        c.memory.bytes_at(target, size, writes=True)[:] = c.memory.bytes_at(source, size)


def _check_kind(kind: int, *allowed: int) -> None:
    if kind not in (allowed or range(_INFERRED + 1)):
        raise Failure("InvalidMemcpyDirection", f"{kind} is no direction that it can copy in")


@serves_both("cudaMemcpy", "cudaMemcpyAsync")
@serves_both(
    "cuMemcpy cuMemcpyHtoD cuMemcpyDtoH cuMemcpyDtoD",
    "cuMemcpyAsync cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync",
)
def copy(c: Context, target: int, source: int, size: int, kind: int = _INFERRED) -> Work:
    _check_kind(kind)
    return lambda: _move(c, target, source, size, kind)


@serves_both("cudaMemcpyPeer", "cudaMemcpyPeerAsync")
def copy_peer(c: Context, target: int, _device: int, source: int, _other: int, size: int) -> Work:
    return copy(c, target, source, size, _WITHIN_DEVICE)


@serves_both("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")
def to_symbol(c: Context, symbol: int, source: int, size: int, offset: int, kind: int) -> Work:
    _check_kind(kind, _TO_DEVICE, _WITHIN_DEVICE, _INFERRED)
    return copy(c, c.binaries.buffer(symbol).base + offset, source, size, kind)


@serves_both("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync")
def from_symbol(c: Context, target: int, symbol: int, size: int, offset: int, kind: int) -> Work:
    _check_kind(kind, _TO_HOST, _WITHIN_DEVICE, _INFERRED)
    return copy(c, target, c.binaries.buffer(symbol).base + offset, size, kind)


class _Pitched(NamedTuple):
    start: int
    pitch: int
    #: How many rows there are from one slice to the next.
    rows: int = 0

    def row_starts(self, size: tuple[int, int, int]) -> Iterator[int]:
        width, height, depth = size
        if width > self.pitch:
            raise Failure("InvalidPitchValue", f"rows of {width} bytes do not fit a pitch of {self.pitch}")
        return (
            self.start + self.pitch * (z * self.rows + y) for z, y in product(range(depth), range(height))
        )


def _copy_rows(c: Context, target: _Pitched, source: _Pitched, size: tuple[int, int, int], kind: int) -> Work:
    _check_kind(kind)
    rows = list(zip(target.row_starts(size), source.row_starts(size), strict=True))

    def work() -> None:
        for to, start in rows:
            _move(c, to, start, size[0], kind)

    return work


@serves_both("cudaMemcpy2D", "cudaMemcpy2DAsync")
def copy_2d(c: Context, target: int, target_pitch: int, source: int, source_pitch: int, *more: int) -> Work:
    width, height, kind = more
    return _copy_rows(
        c, _Pitched(target, target_pitch), _Pitched(source, source_pitch), (width, height, 1), kind
    )


@serves_both("cudaMemcpy3D", "cudaMemcpy3DAsync")
def copy_3d(c: Context, address: int) -> Work:
    given = c.record_at(address, "cudaMemcpy3DParms")
    size = given["extent.width"], given["extent.height"], given["extent.depth"]
    return _copy_rows(c, _side(given, "dst"), _side(given, "src"), size, given["kind"])


def _side(given: Record, side: str) -> _Pitched:
    pitch, rows = given[f"{side}Ptr.pitch"], given[f"{side}Ptr.ysize"]
    x, y, z = given.size_at(f"{side}Pos")
    return _Pitched(given[f"{side}Ptr.ptr"] + x + pitch * (y + rows * z), pitch, rows)


def _fill_rows(c: Context, target: _Pitched, value: int, size: tuple[int, int, int], width: int = 1) -> Work:
    """`width` is that of the value, in bytes."""
    starts = list(target.row_starts(size)) if size[0] else []

    def work() -> None:
        for start in starts:
            c.memory.bytes_at(start, size[0], writes=True).view(np.dtype(f"u{width}"))[:] = value % 256**width

    return work


@serves_both("cudaMemset cuMemsetD8", "cudaMemsetAsync cuMemsetD8Async")
def fill(c: Context, target: int, value: int, count: int) -> Work:
    return _fill_rows(c, _Pitched(target, count), value, (count, 1, 1))


@serves_both("cuMemsetD32", "cuMemsetD32Async")
def fill_words(c: Context, target: int, value: int, count: int) -> Work:
    return _fill_rows(c, _Pitched(target, 4 * count), value, (4 * count, 1, 1), width=4)


@serves_both("cudaMemset2D", "cudaMemset2DAsync")
def fill_2d(c: Context, target: int, pitch: int, value: int, width: int, height: int) -> Work:
    return _fill_rows(c, _Pitched(target, pitch), value, (width, height, 1))


@serves_both("cudaMemset3D", "cudaMemset3DAsync")
def fill_3d(c: Context, pointer: bytes, value: int, size: bytes) -> Work:
    target, extent = c.api.record("cudaPitchedPtr", pointer), c.api.record("cudaExtent", size)
    pitched = _Pitched(target["ptr"], target["pitch"], target["ysize"])
    return _fill_rows(c, pitched, value, (extent["width"], extent["height"], extent["depth"]))


def fill_node(c: Context, address: int) -> Work:
    given = c.record_at(address, "cudaMemsetParams")
    width = given["elementSize"]
    if width not in (1, 2, 4):
        raise Failure("InvalidValue", f"its elements have {width} bytes, and can have 1, 2 or 4")
    size = (width * given["width"], given["height"], 1)
    return _fill_rows(c, _Pitched(given["dst"], max(given["pitch"], size[0])), given["value"], size, width)
