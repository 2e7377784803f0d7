"""What only the driver has: contexts, modules, and its entry points. Other families hold its other calls."""

import os

from cudabuiltins.emulator.launch import Launch
from cudabuiltins.host.kernels import Module
from cudabuiltins.host.runtime.api import STATIC_RUNTIME
from cudabuiltins.host.runtime.calls.devices import check_device
from cudabuiltins.host.runtime.calls.functions import launching, with_attributes
from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import Failure, NotModelled, serves
from cudabuiltins.host.runtime.properties import properties_of
from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import decode, read_bytes
from cudabuiltins.toolchain import fatbins

#: Every context is the primary one.
_CONTEXT = 0x200


@serves("cuInit cuCtxSetCurrent cuCtxPushCurrent cuCtxDestroy cuDevicePrimaryCtxRelease", needs_device=False)
def accept(*_: object) -> None:
    """There is one context, which is always current."""


@serves("cuCtxCreate cuCtxGetCurrent cuCtxPopCurrent cuDevicePrimaryCtxRetain", needs_device=False)
def context(c: Context, result: int, *_: int) -> None:
    if result:
        c.put(result, "Q", _CONTEXT)


@serves("cuStreamGetCtx")
def stream_context(c: Context, _stream: int, result: int, green: int = 0) -> None:
    context(c, result)
    if green:
        c.put(green, "Q", 0)


@serves("cuDevicePrimaryCtxGetState", needs_device=False)
def context_state(c: Context, _device: int, flags: int, is_active: int) -> None:
    c.put(flags, "I", 0)
    c.put(is_active, "i", 1)


@serves("cuDeviceGet", needs_device=False)
def device(c: Context, result: int, number: int) -> None:
    check_device(c, number)
    c.put(result, "i", 0)


@serves("cuDeviceGetName", needs_device=False)
def name(c: Context, result: int, room: int, _device: int) -> None:
    c.put_bytes(result, properties_of(c.arch)["name"][: max(room - 1, 0)] + b"\0")


@serves("cuDeviceTotalMem", needs_device=False)
def total_memory(c: Context, result: int, _device: int) -> None:
    c.put(result, "Q", c.chip.memory)


@serves("cuGetProcAddress cudaGetDriverEntryPoint cudaGetDriverEntryPointByVersion", needs_device=False)
def entry_point(c: Context, symbol: int, result: int, *more: int) -> None:
    """It gives a function's newest version. The last argument is for whether one was found."""
    wanted = decode(c.host.read_text(symbol))
    versions = [each.name for each in c.api.functions if each.name.startswith(f"{wanted}_v")]
    address = c.host.find(max(versions, default=wanted))
    c.put(result, "Q", address)
    if more[-1]:
        c.put(more[-1], "i", not address)


@serves("cuGetExportTable", needs_device=False)
def export_table(c: Context, *_: int) -> None:
    """Only NVIDIA's own code asks for these tables, which no header declares."""
    callers = (file for file, _ in c.host.callers() if not c.is_stand_in(file))
    caller = os.path.basename(next(callers, c.host.program))
    if caller.startswith("libnvrtc"):  # It looks for a cache, and compiles without one.
        raise Failure("NotSupported")
    is_nvidias = caller.startswith(("libcu", "libnpp", "libnv", "libnccl"))
    raise NotModelled(f"`{caller}` {'is a library that is not modelled' if is_nvidias else STATIC_RUNTIME}")


@serves("cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuLibraryLoadData cudaLibraryLoadData")
def load_data(c: Context, result: int, image: int, *_options: int) -> None:
    if c.host.read(image, len(fatbins.MAGIC)) == fatbins.MAGIC:
        texts = c.binaries.texts_in(image)
    else:
        texts = fatbins.by_target([c.host.read_text(image)])
    c.put(result, "Q", c.handles.add(c.binaries.load([texts])))


@serves("cuModuleLoad cuLibraryLoadFromFile cudaLibraryLoadFromFile")
def load_file(c: Context, result: int, name: int, *_options: int) -> None:
    path = os.path.join(c.host.folder(), os.fsdecode(c.host.read_text(name)))
    try:
        image = read_bytes(path)
    except Error as error:
        raise Failure("FileNotFound", str(error)) from None
    texts = fatbins.modules_in(image) if image.startswith(fatbins.MAGIC) else fatbins.by_target([image])
    c.put(result, "Q", c.handles.add(c.binaries.load([texts])))


@serves("cuModuleUnload cuLibraryUnload cudaLibraryUnload")
def unload(c: Context, module: int) -> None:
    c.handles.remove(module, Module)


@serves("cuModuleGetFunction cuLibraryGetKernel cudaLibraryGetKernel")
def function(c: Context, result: int, module: int, symbol: int) -> None:
    kernel = c.handles.get(module, Module).kernel(wanted := decode(c.host.read_text(symbol)))
    if kernel is None:
        raise Failure("SymbolNotFound", f"the module has no kernel `{wanted}`")
    handle = c.handles.add(kernel)
    c.binaries.kernels[handle] = kernel
    c.put(result, "Q", handle)


@serves("cuModuleGetGlobal cuLibraryGetGlobal cudaLibraryGetGlobal")
def variable(c: Context, address: int, size: int, handle: int, symbol: int) -> None:
    module, wanted = c.handles.get(handle, Module), decode(c.host.read_text(symbol))
    found = module.syntax.scope.find(wanted)
    if found is None or found.space not in ("global", "const"):
        raise Failure("SymbolNotFound", f"the module has no variable `{wanted}`")
    buffer = module.variables.buffer_of(found)
    for result, value in ((address, buffer.base), (size, buffer.size)):
        if result:
            c.put(result, "Q", value)


def _launch(c: Context, is_cooperative: bool, handle: int, *more: int) -> None:
    x, y, z, width, height, depth, smem, stream, *arguments = more
    launch = Launch((x, y, z), (width, height, depth), smem, (), is_cooperative)
    c.queues.submit(stream, launching(c, handle, launch, *arguments))


@serves("cuLaunchKernel")
def launch_plainly(c: Context, *arguments: int) -> None:
    _launch(c, False, *arguments)


@serves("cuLaunchCooperativeKernel")
def launch_cooperatively(c: Context, *arguments: int) -> None:
    _launch(c, True, *arguments)


@serves("cuLaunchKernelEx")
def launch_with_attributes(c: Context, address: int, handle: int, *arguments: int) -> None:
    """The driver's attributes are laid out as the runtime's."""
    given = c.record_at(address, "CUlaunchConfig")
    x, y, z, width, height, depth = (
        given[f"{part}Dim{axis}"] for part in ("grid", "block") for axis in "XYZ"
    )
    launch = Launch((x, y, z), (width, height, depth), given["sharedMemBytes"])
    launch = with_attributes(c, launch, given["attrs"], given["numAttrs"])
    c.queues.submit(given["hStream"], launching(c, handle, launch, *arguments))
