"""Allocating memory, and asking about it."""

from cudabuiltins.emulator.decode.unit import aligned
from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import Failure, serves
from cudabuiltins.host.runtime.memory import Kind
from cudabuiltins.host.runtime.queues import Stream

_PITCH = 512
_DEFAULT_POOL = 0x100


def _allocate(c: Context, result: int, kind: Kind, size: int) -> None:
    c.put(result, "Q", 0)
    c.put(result, "Q", c.memory.allocate(kind, size, c.chip.memory))


@serves("cudaMalloc cuMemAlloc")
def on_device(c: Context, result: int, size: int) -> None:
    c.queues.refuse_during_capture()
    _allocate(c, result, Kind.DEVICE, size)


@serves("cudaMallocManaged cuMemAllocManaged")
def managed(c: Context, result: int, size: int, _flags: int) -> None:
    _allocate(c, result, Kind.MANAGED, size)


@serves("cudaMallocHost cudaHostAlloc cuMemAllocHost cuMemHostAlloc")
def pinned(c: Context, result: int, size: int, *_flags: int) -> None:
    _allocate(c, result, Kind.PINNED, size)


@serves("cudaMallocPitch cuMemAllocPitch")
def pitched(c: Context, result: int, pitch: int, width: int, height: int, *_: int) -> None:
    c.put(pitch, "Q", aligned(width, _PITCH))
    on_device(c, result, aligned(width, _PITCH) * height)


@serves("cudaMalloc3D")
def pitched_3d(c: Context, result: int, size: bytes) -> None:
    extent = c.api.record("cudaExtent", size)
    width, height, pitch = extent["width"], extent["height"], aligned(extent["width"], _PITCH)
    address = c.memory.allocate(Kind.DEVICE, pitch * height * extent["depth"], c.chip.memory)
    values = {"ptr": address, "pitch": pitch, "xsize": width, "ysize": height}
    c.put_bytes(result, c.api.record("cudaPitchedPtr").filled(values))


@serves("cudaFree cuMemFree")
def free(c: Context, address: int) -> None:
    c.synchronise_device()
    c.memory.free(address, Kind.DEVICE, Kind.MANAGED)


@serves("cudaFreeHost cuMemFreeHost")
def free_pinned(c: Context, address: int) -> None:
    c.synchronise_device()
    c.memory.free(address, Kind.PINNED)


@serves("cudaMallocAsync cudaMallocFromPoolAsync cuMemAllocAsync cuMemAllocFromPoolAsync")
def in_stream(c: Context, result: int, size: int, *pool_and_stream: int) -> None:
    c.handles.get(pool_and_stream[-1], Stream)
    _allocate(c, result, Kind.DEVICE, size)


@serves("cudaFreeAsync cuMemFreeAsync")
def free_in_stream(c: Context, address: int, stream: int) -> None:
    """What a graph allocates stays, for each of its launches."""
    if not c.handles.get(stream, Stream).capture:
        c.memory.free(address, Kind.DEVICE, Kind.MANAGED)


@serves("cudaDeviceGetDefaultMemPool cudaDeviceGetMemPool cuDeviceGetDefaultMemPool cuDeviceGetMemPool")
def default_pool(c: Context, result: int, _device: int) -> None:
    c.put(result, "Q", _DEFAULT_POOL)


@serves("cudaMemPoolSetAttribute cudaMemPoolTrimTo cuMemPoolSetAttribute cuMemPoolTrimTo")
def pool_hint(*_: object) -> None:
    """These say when a pool gives memory back, which it here does at once."""


@serves("cudaMemPrefetchAsync cudaMemAdvise cuMemPrefetchAsync cuMemAdvise")
def placement_hint(c: Context, address: int, size: int, *_: object) -> None:
    if size:
        c.memory.bytes_at(address, size)


@serves("cudaStreamAttachMemAsync")
def attach(c: Context, _stream: int, address: int, size: int, _flags: int) -> None:
    c.memory.bytes_at(address, size)


@serves("cudaMemGetInfo cuMemGetInfo")
def room(c: Context, free_bytes: int, total: int) -> None:
    c.put(free_bytes, "Q", c.chip.memory - c.memory.used)
    c.put(total, "Q", c.chip.memory)


@serves("cudaHostRegister cuMemHostRegister")
def register(c: Context, address: int, size: int, _flags: int) -> None:
    if not (size and c.memory.is_the_hosts(address)):
        raise Failure("InvalidValue", "it is given no ordinary memory of the host")
    c.memory.registered.add(address, size)


@serves("cudaHostUnregister cuMemHostUnregister")
def unregister(c: Context, address: int) -> None:
    c.memory.registered.remove(address)


@serves("cudaHostGetDevicePointer cuMemHostGetDevicePointer")
def device_pointer(c: Context, result: int, address: int, _flags: int) -> None:
    mirrored = c.memory.registered.device_address(address)
    if mirrored is None:
        c.memory.bytes_at(address, 1)
    c.put(result, "Q", mirrored or address)


@serves("cudaPointerGetAttributes")
def attributes(c: Context, result: int, address: int) -> None:
    values = {"device": -2, "hostPointer": address}
    if region := c.memory.holder_of(address):
        allocation = c.memory.allocations.get(region.base)
        kind = allocation.kind if allocation else Kind.DEVICE
        on_host = 0 if kind is Kind.DEVICE else address
        values = {"type": kind.value, "devicePointer": address, "hostPointer": on_host}
    elif c.memory.registered.start_of(address):
        values = {"type": Kind.PINNED.value, "hostPointer": address}
    c.put_bytes(result, c.api.record("cudaPointerAttributes").filled(values))


@serves("cudaGetSymbolAddress")
def symbol_address(c: Context, result: int, symbol: int) -> None:
    c.put(result, "Q", c.binaries.buffer(symbol).base)


@serves("cudaGetSymbolSize")
def symbol_size(c: Context, result: int, symbol: int) -> None:
    c.put(result, "Q", c.binaries.buffer(symbol).size)
