"""Encoding tensor maps."""

from cudabuiltins.emulator.operations import MAP_SIZE
from cudabuiltins.emulator.tensor_maps import MOST_AXES, Map, kind_of_driver
from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import Failure, serves
from cudabuiltins.rules.runtime import invalid_tensor_map

#: The driver's swizzles past that of 128 bytes tell its atomicity.
_WIDEST = 3


@serves("cuTensorMapEncodeTiled", needs_device=False)
def encode(c: Context, result: int, kind: int, rank: int, address: int, *more: int) -> None:
    sizes, strides, box, steps, interleave, swizzle, _promotion, fill = more
    if not 1 <= rank <= MOST_AXES or not (sizes and box and steps and (strides or rank == 1)):
        raise _refused(c, f"it has a rank of {rank}, which must be 1 to {MOST_AXES}, or lacks an array")
    arrays = ((sizes, f"{rank}Q"), (strides, f"{rank - 1}Q"), (box, f"{rank}I"), (steps, f"{rank}I"))
    sizes_, strides_, box_, steps_ = (
        tuple(c.host.read_as(*each)) if each[1][0] != "0" else () for each in arrays
    )
    modes = (min(swizzle, _WIDEST) if swizzle <= 6 else 255, max(swizzle - _WIDEST, 0), interleave, fill)
    _put(c, result, Map(address, kind_of_driver(kind), sizes_, strides_, box_, steps_, *modes))


@serves("cuTensorMapReplaceAddress", needs_device=False)
def replace_address(c: Context, result: int, address: int) -> None:
    if not result:
        raise _refused(c, "the pointer to it is null")
    _put(c, result, Map.unpacked(c.host.read(result, MAP_SIZE))._replace(address=address))


def _put(c: Context, result: int, found: Map) -> None:
    if c.arch.number < 90:
        raise Failure("NotSupported", f"tensor maps need sm_90, and the device is {c.arch}")
    if problem := "it is not aligned to 64 bytes" if result % 64 else found.problem():
        raise _refused(c, problem)
    c.put_bytes(result, found.packed())


def _refused(c: Context, problem: str) -> Failure:
    c.report(invalid_tensor_map.invalid_tensor_map(problem))
    return Failure("InvalidValue")
