"""The one device, its settings, and the last error."""

from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import Failure, serves
from cudabuiltins.host.runtime.memory import Kind
from cudabuiltins.host.runtime.properties import attributes_of, properties_of

_LIMITS = {"cudaLimitStackSize": 1024, "cudaLimitPrintfFifoSize": 1 << 20, "cudaLimitMallocHeapSize": 8 << 20}


@serves("cudaSetDevice cudaInitDevice", needs_device=False)
def check_device(_c: Context, device: int, *_flags: int) -> None:
    if device:
        raise Failure("InvalidDevice", f"it names device {device}, and there is only device 0")


@serves("cudaGetDeviceCount cuDeviceGetCount", needs_device=False)
def count(c: Context, result: int) -> None:
    c.put(result, "i", 1)


@serves("cudaGetDevice cudaChooseDevice cuCtxGetDevice", needs_device=False)
def current(c: Context, result: int, *_: int) -> None:
    c.put(result, "i", 0)


@serves("cudaDriverGetVersion cudaRuntimeGetVersion cuDriverGetVersion", needs_device=False)
def version(c: Context, result: int) -> None:
    c.put(result, "i", c.api.version)


@serves("cudaGetDeviceProperties", needs_device=False)
def properties(c: Context, result: int, device: int) -> None:
    check_device(c, device)
    c.put_bytes(result, c.api.record("cudaDeviceProp").filled(properties_of(c.arch)))


@serves("cudaDeviceGetAttribute cuDeviceGetAttribute", needs_device=False)
def attribute(c: Context, result: int, which: int, device: int) -> None:
    """The driver numbers them as the runtime does."""
    check_device(c, device)
    if not c.api.name_of("CUdevice_attribute_enum", which):
        raise Failure("InvalidValue", f"no attribute has the number {which}")
    c.put(result, "i", attributes_of(c.arch).get(c.api.name_of("cudaDeviceAttr", which), 0))


@serves("cudaDeviceCanAccessPeer cuDeviceCanAccessPeer")
def peer(c: Context, result: int, *devices: int) -> None:
    check_device(c, max(devices))
    c.put(result, "i", 0)


@serves("cudaDeviceGetStreamPriorityRange cuCtxGetStreamPriorityRange")
def priorities(c: Context, *results: int) -> None:
    for result, priority in zip(results, (0, -5), strict=True):
        if result:
            c.put(result, "i", priority)


@serves("cudaDeviceSetLimit cuCtxSetLimit")
def set_limit(c: Context, limit: int, value: int) -> None:
    c.settings[limit] = value


@serves("cudaDeviceGetLimit cuCtxGetLimit")
def get_limit(c: Context, result: int, limit: int) -> None:
    c.put(result, "Q", c.settings.get(limit, _LIMITS.get(c.api.name_of("cudaLimit", limit), 0)))


@serves("cudaSetDeviceFlags")
def set_flags(c: Context, flags: int) -> None:
    c.settings["flags"] = flags


@serves("cudaGetDeviceFlags")
def get_flags(c: Context, result: int) -> None:
    c.put(result, "I", c.settings.get("flags", 0))


@serves("cudaDeviceSetCacheConfig cudaDeviceSetSharedMemConfig cudaCtxResetPersistingL2Cache")
@serves("cudaProfilerStart cudaProfilerStop")
def hint(*_: object) -> None:
    """These bear only on speed."""


@serves("cudaDeviceSynchronize cuCtxSynchronize")
def synchronise(c: Context, *_: int) -> None:
    c.synchronise_device()


@serves("cudaDeviceReset", needs_device=False)
def reset(c: Context) -> None:
    c.print_output()
    for address in list(c.memory.allocations):
        c.memory.free(address, *Kind)
    for address in list(c.memory.registered.sizes):
        c.memory.registered.remove(address)
    c.binaries.unload()
    c.handles.clear()
    c.settings.clear()
    c.pending_error = c.fatal_error = ""
    c.last_errors.clear()


@serves("cudaPeekAtLastError", needs_device=False)
def peek_at_error(c: Context) -> int:
    error = c.fatal_error or c.last_errors.get(c.thread)
    return c.api.error(error) if error else 0


@serves("cudaGetLastError", needs_device=False)
def take_error(c: Context) -> int:
    code = peek_at_error(c)
    c.last_errors.pop(c.thread, None)
    return code


@serves("cudaDeviceGetPCIBusId cuDeviceGetPCIBusId", needs_device=False)
def bus(c: Context, result: int, room: int, device: int) -> None:
    check_device(c, device)
    c.put_bytes(result, b"0000:00:00.0"[: max(room - 1, 0)] + b"\0")
