"""Launching kernels, and their attributes and occupancy."""

import struct
from functools import partial
from math import prod

from cudabuiltins.emulator.decode.unit import aligned
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.parameters import parameter_offsets
from cudabuiltins.host.journal import Ended
from cudabuiltins.host.kernels import Kernel
from cudabuiltins.host.runtime.api import Record
from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import Failure, serves
from cudabuiltins.host.runtime.queues import Work
from cudabuiltins.isa.chips import ASSUMED_REGISTERS, most_in_cluster
from cudabuiltins.rules.runtime.trap import ASSERTION

_SIZE = struct.Struct("3I")
#: The error after each fault that stops a kernel. Any other gives `cudaErrorLaunchFailure`.
_ERRORS = {
    "buffer-overrun": "IllegalAddress",
    "misaligned-address": "MisalignedAddress",
    "wrong-memory-space": "InvalidAddressSpace",
    "deadlock": "LaunchTimeout",
    "invalid-tensor-map": "IllegalInstruction",
}
_CLUSTER_AXES = [f"cudaFuncAttributeRequiredCluster{axis}" for axis in ("Width", "Height", "Depth")]
#: In the list `extra`, the key of a buffer that holds all parameters.
_BUFFER_POINTER = 1


def launching(
    c: Context, function: int, launch: Launch, arguments: int, extra: int = 0, *, is_plain: bool = False
) -> Work:
    """Take a launch's arguments now, as a GPU does, and return the work of running it.

    A plain call has the arguments of `cudaLaunchKernel`.
    """
    kernel = c.binaries.kernel(function)
    launch = kernel.with_clusters(launch)
    if refused := c.launcher.refuse(kernel, launch, c.arch, c.call_site):
        raise Failure(refused.error)
    if arguments or not kernel.sizes:
        values = (c.host.gather_ahead if is_plain else c.host.gather)(arguments, kernel.sizes)
        parameters = kernel.padded(values)
    else:
        parameters = _parameters_in(c, kernel, extra)
    return partial(_run, c, kernel, launch, c.memory.registered.translated(parameters))


def _parameters_in(c: Context, kernel: Kernel, extra: int) -> bytes:
    keys_and_values = c.host.read_as(extra, "4Q") if extra else ()
    if _BUFFER_POINTER not in keys_and_values[::2]:
        raise Failure("InvalidValue", f"`{kernel.name}` takes arguments, and is given none")
    buffer = keys_and_values[1 if keys_and_values[0] == _BUFFER_POINTER else 3]
    return c.host.read(buffer, parameter_offsets(kernel.function)[1])


def _run(c: Context, kernel: Kernel, launch: Launch, parameters: bytes) -> None:
    if c.pending_error not in ("", "NotSupported"):
        return  # After a fault, a GPU runs nothing more.
    c.print_output()
    c.memory.registered.fill_mirrors()
    entry, c.output, halting_rule = c.launcher.launch(kernel, launch, parameters)
    c.memory.registered.write_back()
    c.pending_error = _error_after(entry, halting_rule) or c.pending_error


def _error_after(entry: Ended, halting_rule: str | None) -> str:
    if entry.halt is None:
        return "NotSupported" if entry.gap else ""
    is_assertion = entry.halt.message.startswith(ASSERTION)
    return "Assert" if is_assertion else _ERRORS.get(halting_rule or "", "LaunchFailure")


def _launch(c: Context, is_cooperative: bool, function: int, grid: bytes, block: bytes, *more: int) -> None:
    arguments, smem, stream = more
    launch = Launch(_SIZE.unpack(grid), _SIZE.unpack(block), smem, (), is_cooperative)
    c.queues.submit(stream, launching(c, function, launch, arguments, is_plain=True))


@serves("__cudaLaunchKernel cudaLaunchKernel")
def launch_plainly(c: Context, function: int, grid: bytes, block: bytes, *more: int) -> None:
    _launch(c, False, function, grid, block, *more)


@serves("cudaLaunchCooperativeKernel")
def launch_cooperatively(c: Context, function: int, grid: bytes, block: bytes, *more: int) -> None:
    _launch(c, True, function, grid, block, *more)


@serves("cudaLaunchKernelExC")
def launch_with_attributes(c: Context, address: int, function: int, arguments: int) -> None:
    given = c.record_at(address, "cudaLaunchConfig_t")
    c.queues.submit(given["stream"], launching(c, function, configured(c, given), arguments))


def configured(c: Context, given: Record) -> Launch:
    launch = Launch(given.size_at("gridDim"), given.size_at("blockDim"), given["dynamicSmemBytes"])
    return with_attributes(c, launch, given["attrs"], given["numAttrs"])


def with_attributes(c: Context, launch: Launch, start: int, count: int) -> Launch:
    """Those that are passed over bear on speed, or let work overlap that here runs in order."""
    size = c.api.records["cudaLaunchAttribute"].size
    records = (c.record_at(start + at * size, "cudaLaunchAttribute") for at in range(count))
    named = {c.api.name_of("cudaLaunchAttributeID", each["id"]): each for each in records}
    cooperative, cluster = (
        named.get(f"cudaLaunchAttribute{name}") for name in ("Cooperative", "ClusterDimension")
    )
    return launch._replace(
        is_cooperative=bool(cooperative and cooperative["val.cooperative"]),
        cluster=cluster.size_at("val.clusterDim") if cluster else None,
    )


@serves("cudaGetKernel cudaGetFuncBySymbol cuKernelGetFunction")
def handle_of(c: Context, result: int, function: int) -> None:
    c.binaries.kernel(function)
    c.put(result, "Q", function)


@serves("cudaFuncGetAttributes")
def get_attributes(c: Context, result: int, function: int) -> None:
    kernel = c.binaries.kernel(function)
    values = {
        "sharedSizeBytes": kernel.decoded.static_shared,
        "maxDynamicSharedSizeBytes": kernel.dynamic_limit,
        "maxThreadsPerBlock": kernel.most_threads,
        "numRegs": ASSUMED_REGISTERS,
        "ptxVersion": (kernel.module.syntax.arch or c.arch).number,
        "binaryVersion": c.arch.number,
        "preferredShmemCarveout": -1,
    }
    c.put_bytes(result, c.api.record("cudaFuncAttributes").filled(values))


@serves("cudaFuncSetAttribute cuFuncSetAttribute")
def set_attribute(c: Context, function: int, attribute: int, value: int) -> None:
    kernel, name = c.binaries.kernel(function), c.api.name_of("cudaFuncAttribute", attribute)
    if name in _CLUSTER_AXES:
        kernel.required_cluster[_CLUSTER_AXES.index(name)] = value
    if name == "cudaFuncAttributeNonPortableClusterSizeAllowed":
        kernel.allows_large_clusters = bool(value)
    if name == "cudaFuncAttributeMaxDynamicSharedMemorySize":
        room = c.chip.most_shared - kernel.decoded.static_shared
        if not 0 <= value <= room:
            raise Failure(
                "InvalidValue", f"it asks for {value} bytes, and on {c.arch} a block has room for {room}"
            )
        kernel.opted_in = value


@serves("cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig cuFuncSetCacheConfig")
def hint(c: Context, function: int, _preference: int) -> None:
    c.binaries.kernel(function)


@serves(
    "cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
)
@serves("cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
def occupancy(c: Context, result: int, function: int, threads: int, smem: int, *_flags: int) -> None:
    kernel = c.binaries.kernel(function)
    if threads <= 0:
        raise Failure("InvalidValue", f"a block of {threads} threads is empty")
    fits = threads <= kernel.most_threads and smem <= kernel.dynamic_limit
    c.put(result, "i", c.chip.resident_blocks(threads, kernel.decoded.static_shared + smem) if fits else 0)


@serves("cudaOccupancyAvailableDynamicSMemPerBlock cuOccupancyAvailableDynamicSMemPerBlock")
def available_shared(c: Context, result: int, function: int, blocks: int, _threads: int) -> None:
    kernel = c.binaries.kernel(function)
    each = c.chip.processor_shared // max(blocks, 1) - (c.chip.reserved_kib << 10)
    room = each - aligned(kernel.decoded.static_shared, 16)
    c.put(result, "Q", max(min(room, kernel.dynamic_limit), 0))


@serves("cudaOccupancyMaxPotentialClusterSize")
def largest_cluster(c: Context, result: int, function: int, _launch: int) -> None:
    c.put(result, "i", most_in_cluster(c.arch, c.binaries.kernel(function).allows_large_clusters))


@serves("cudaOccupancyMaxActiveClusters")
def resident_clusters(c: Context, result: int, function: int, address: int) -> None:
    kernel = c.binaries.kernel(function)
    launch = kernel.with_clusters(configured(c, c.record_at(address, "cudaLaunchConfig_t")))
    blocks = c.chip.resident_blocks(max(prod(launch.block), 1), kernel.decoded.static_shared + launch.smem)
    c.put(result, "i", c.chip.processors // max(launch.cluster_size, 1) * blocks)
