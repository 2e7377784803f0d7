"""Makes the tensor map of an argument."""

import re
from numbers import Integral

from cudabuiltins.emulator.device.memory import Array
from cudabuiltins.emulator.tensor_maps import KINDS, Map, swizzle_of
from cudabuiltins.model.errors import Error
from cudabuiltins.model.tensor_map import TensorMap

_SETTING = re.compile(
    r"(box|element_strides)=([0-9]{1,9}(?:[,x][0-9]{1,9})*)|swizzle=([0-9]{1,9})|fill=(nan|zero)"
)
_HOW = "write a:f16[128,64]=iota|box=64,64|swizzle=128, and if needed |element_strides=2,1 and |fill=nan"
_NUMBERS = {each.name: number for number, each in enumerate(KINDS)}


def map_from_text(name: str, array: Array | None, settings: list[str]) -> TensorMap:
    matches = list(filter(None, (_SETTING.fullmatch(each.strip()) for each in settings)))
    lengths = {each[1]: [*map(int, re.split("[,x]", each[2]))] for each in matches if each[1]}
    names = {each[0].partition("=")[0] for each in matches}
    if array is None or len(names) < len(settings) or "box" not in lengths:
        raise Error(f"bad tensor map '{name}'; {_HOW}")
    swizzle = next((int(each[3]) for each in matches if each[3]), 0)
    fills_nan = any(each[4] == "nan" for each in matches)
    return TensorMap(array, lengths["box"], swizzle, lengths.get("element_strides"), fills_nan)


def map_of(name: str, given: TensorMap, array: Array, kind: str) -> Map:
    """It lacks only its address. `kind` is the type that was stated for the array, if any."""
    steps = [1] * array.ndim if given.element_strides is None else given.element_strides
    for lengths in (given.box, steps):
        if not (
            hasattr(lengths, "__len__")
            and len(lengths) == array.ndim
            and all(isinstance(each, Integral) for each in lengths)
        ):
            raise Error(
                f"the tensor map '{name}' needs a whole number for each of its array's {array.ndim} axes"
            )
    box, steps = (tuple(map(int, each))[::-1] for each in (given.box, steps))
    shape = (array.shape[::-1], array.strides[-2::-1], box, steps)
    found = Map(0, _kind_of(array, kind), *shape, swizzle_of(given.swizzle), fills_nan=bool(given.fills_nan))
    if problem := found.problem():
        raise Error(
            f"the driver would refuse the tensor map '{name}', whose dimension 0 is its last axis: {problem}"
        )
    return found


def _kind_of(array: Array, kind: str) -> int:
    """A type that tensor maps lack travels as an unsigned one."""
    bits = 8 * array.itemsize
    name = (
        "bf16"
        if "bf16" in (kind, array.dtype.name.replace("loat", ""))
        else f"{array.dtype.kind.replace('i', 's')}{bits}"
    )
    return _NUMBERS.get(name, _NUMBERS.get(f"u{bits}", len(KINDS)))
