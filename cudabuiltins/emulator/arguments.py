"""A kernel's arguments, from their specifications or from NumPy's own values."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from cudabuiltins.emulator.device.memory import MAX_BUFFER, Array
from cudabuiltins.model.errors import Error
from cudabuiltins.ptx.syntax import Function, Variable

MAX_SWEEP = 1024
_CHUNK = 1 << 16
_TYPES = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind in "iuf"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("f", 8)
}
_TYPES["bf16"] = np.dtype(np.uint16)
_SPECIFICATION = re.compile(r"(\w+)(?::(\w+)(?:\[([0-9,x ]+)\])?)?=(.+)")
_HOW = "write n:i32=1000, in:f32[4096]=iota (or zeros, or random), a=@a.npy or p=null"


class Argument(NamedTuple):
    """A buffer, or the values that a scalar takes in turn. A Python number takes its parameter's width."""

    name: str
    buffer: Array | None = None
    values: tuple[Any, ...] = ()
    kind: str = ""


def parse_arguments(given: Mapping[str, Any] | Iterable[Any] | str) -> list[Argument]:
    if isinstance(given, Mapping):
        return [_from_value(str(name), value) for name, value in given.items()]
    if not isinstance(given, Iterable):
        raise Error(f"`args` is a list or a mapping; {_HOW}")
    items = given.split() if isinstance(given, str) else given
    arguments = [
        _from_text(each, at) if isinstance(each, str) else _from_value(f"arg{at}", each)
        for at, each in enumerate(items)
    ]
    names = [each.name for each in arguments]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise Error(f"two arguments are named '{repeated}'")
    return arguments


def _from_value(name: str, value: Any) -> Argument:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        _check_size(name, value.nbytes)
        return Argument(name, value.astype(value.dtype.newbyteorder("="), order="C"))
    if value is None or isinstance(value, int | float | bytes | np.generic):
        return Argument(name, values=(value,))
    raise Error(f"the argument '{name}' is a {type(value).__name__}; pass a NumPy array, a number or None")


def _check_size(name: str, size: int) -> None:
    if size > MAX_BUFFER:
        raise Error(f"the buffer '{name}' has {size} bytes, past the limit of 1 GiB")


def _from_text(text: str, position: int) -> Argument:
    match = _SPECIFICATION.fullmatch(text.strip())
    name, kind, lengths, value = match.groups() if match else ("", "", "", "")
    if match and kind is None and (value == "null" or value.startswith("@")):
        return _from_value(name, None if value == "null" else _load(value[1:]))
    if kind not in _TYPES:
        raise Error(f"bad argument '{text}'; {_HOW}. The types are {', '.join(_TYPES)}")
    if lengths is None:
        return Argument(name, values=tuple(_number(text, each, kind) for each in value.split(",")), kind=kind)
    shape = tuple(int(length[:30]) for length in re.findall(r"\d+", lengths))
    _check_size(name, prod(shape) * _TYPES[kind].itemsize)
    if value == "random":
        generator = np.random.default_rng(position)
        values = generator.uniform(-1, 1, shape) if "f" in kind else generator.integers(0, 100, shape)
        return Argument(name, _as_kind(values, kind))
    buffer = np.zeros(prod(shape), _TYPES[kind])
    if value == "iota":
        for start in range(0, len(buffer), _CHUNK):
            buffer[start : start + _CHUNK] = _as_kind(
                np.arange(start, min(start + _CHUNK, len(buffer))), kind
            )
    elif value != "zeros":
        buffer[:] = _as_kind(np.array(_number(text, value, kind)), kind)
    return Argument(name, buffer.reshape(shape))


def _as_kind(values: Array, kind: str) -> Array:
    """NumPy has no `bf16`, so its values are rounded here and kept as their bits."""
    with np.errstate(all="ignore"):
        if kind != "bf16":
            return values.astype(_TYPES[kind])
        step = np.ldexp(1.0, np.maximum(np.frexp(values)[1], -125) - 8)
        rounded = np.asarray(np.rint(values / step) * step, np.float32)
    return np.asarray(rounded.view(np.uint32) >> 16, np.uint16)


def _load(path: str) -> Any:
    try:
        return np.load(path, mmap_mode="r").view(np.ndarray)
    except (OSError, ValueError, EOFError, AttributeError) as error:
        raise Error(
            f"{path}: {str(getattr(error, 'strerror', None) or 'not a .npy file of numbers').lower()}"
        ) from None


def _number(specification: str, text: str, kind: str) -> Any:
    try:
        return float(text) if "f" in kind else _TYPES[kind].type(int(text, 0)).item()
    except (ValueError, OverflowError):
        raise Error(f"bad argument '{specification}': '{text}' is no value of type {kind}") from None


def sweep(arguments: list[Argument]) -> Iterator[dict[str, Any]]:
    """The scalars of each run."""
    scalars = [each for each in arguments if each.buffer is None]
    if prod(len(each.values) for each in scalars) > MAX_SWEEP:
        raise Error(f"the sweep has more than the limit of {MAX_SWEEP} runs")
    for values in product(*(each.values for each in scalars)):
        yield {each.name: value for each, value in zip(scalars, values, strict=True)}


def parameters_of(kernel: Function, arguments: list[Argument], values: dict[str, Any]) -> list[bytes]:
    """The bytes of each parameter, given the value of each scalar and the address of each buffer."""
    if len(arguments) != len(kernel.params):
        sizes = ", ".join(f"{8 * (each.size or 0)} bits" for each in kernel.params)
        raise Error(
            f"the kernel takes {len(kernel.params)} arguments ({sizes}), not {len(arguments)}; {_HOW}"
        )
    encoded = []
    for argument, parameter in zip(arguments, kernel.params, strict=True):
        value = values[argument.name]
        is_pointer = argument.buffer is not None or value is None
        encoded.append(
            _encoded(argument, np.uint64(value or 0) if is_pointer else value, parameter, is_pointer)
        )
    return encoded


def _encoded(argument: Argument, value: Any, parameter: Variable, pointer: bool) -> bytes:
    kind, wants_float = argument.kind, parameter.type[0] == "f"
    if isinstance(value, int | float) and not isinstance(value, np.generic):
        family = "f" if wants_float or isinstance(value, float) else "i" if value < 0 else "u"
        kind = kind or f"{family}{parameter.bits}"
        if kind not in _TYPES or (
            kind[0] in "iu" and not np.iinfo(_TYPES[kind]).min <= value <= np.iinfo(_TYPES[kind]).max
        ):
            raise Error(f"the argument '{argument.name}' is {value}, which its parameter cannot hold")
        value = _as_kind(np.array(float(value) if "f" in kind else value), kind)[()]
    data = value if isinstance(value, bytes) else value.tobytes()
    is_float = isinstance(value, np.floating)
    mismatch = parameter.type[0] in "fsu" and parameter.bits > 16 and is_float != wants_float
    if len(data) != parameter.size or mismatch or (parameter.pointer and not pointer):
        given = (
            "a pointer" if pointer else f"{'a float' if is_float else 'an integer'} of {8 * len(data)} bits"
        )
        wanted = (
            "a pointer" if parameter.pointer else f"a `.{parameter.type}` of {8 * (parameter.size or 0)} bits"
        )
        raise Error(f"the argument '{argument.name}' is {given}, but its parameter is {wanted}")
    return bytes(data)
