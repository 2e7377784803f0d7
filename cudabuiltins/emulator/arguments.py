"""A kernel's arguments, from their specifications or from NumPy's own values."""

import ctypes
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from cudabuiltins.emulator.device.memory import MAX_BUFFER, Array
from cudabuiltins.emulator.map_arguments import map_from_text, map_of
from cudabuiltins.emulator.tensor_maps import Map
from cudabuiltins.model.errors import Error
from cudabuiltins.model.tensor_map import TensorMap

MAX_SWEEP = 1024
_CHUNK = 1 << 16
TYPES = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind in "iuf"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("f", 8)
}
TYPES["bf16"] = np.dtype(np.uint16)
_SPECIFICATION = re.compile(r"(\w*)(?::(\w+)(?:\[([0-9,x ]+)\])?)?\s*=\s*(.+)", re.DOTALL)
_DEEPEST = 32
HOW = "write n:i32=1000, in:f32[4096]=iota (or zeros, or random), a=@a.npy or p=null"


class Argument(NamedTuple):
    """A buffer, a struct, or the values that a scalar takes in turn. With no `kind`, its parameter tells."""

    name: str
    buffer: Array | None = None
    values: tuple[Any, ...] = ()
    kind: str = ""
    #: Those of a struct or a vector. Each is named like `outer.inner`, or by its place like `outer.0`.
    members: "tuple[Argument, ...] | None" = None
    #: If the kernel takes a tensor map of the buffer, and not its address.
    map: Map | None = None

    def parts(self) -> "Iterator[Argument]":
        """It and all its members."""
        yield self
        yield from (part for member in self.members or () for part in member.parts())


def buffers_among(arguments: Iterable[Argument]) -> dict[str, Argument]:
    return {each.name: each for argument in arguments for each in argument.parts() if each.buffer is not None}


def parse_arguments(given: Mapping[str, Any] | Iterable[Any] | str) -> list[Argument]:
    if isinstance(given, Mapping):
        return [_from_value(str(name), value) for name, value in given.items()]
    if not isinstance(given, Iterable):
        raise Error(f"`args` is a list or a mapping; {HOW}")
    items = _split(given, " \t\n") if isinstance(given, str) else given
    return _distinct(
        _from_text(each, at) if isinstance(each, str) else _from_value(f"arg{at}", each)
        for at, each in enumerate(items)
    )


def _distinct(given: Iterable[Argument]) -> list[Argument]:
    arguments = list(given)
    if repeated := [name for name, count in Counter(each.name for each in arguments).items() if count > 1]:
        raise Error(f"two arguments are named '{repeated[0]}'")
    return arguments


def _split(text: str, separators: str) -> list[str]:
    """The parts between those separators that are in no brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "{[") - (character in "]}")
        if character in separators and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def _from_value(name: str, value: Any) -> Argument:
    if name.count(".") > _DEEPEST:
        raise Error(f"an argument nests deeper than the limit of {_DEEPEST}")
    if isinstance(value, TensorMap):
        return _as_map(_from_value(name, np.asarray(value.array)), value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        _check_size(name, value.nbytes)
        return Argument(name, value.astype(value.dtype.newbyteorder("="), order="C"))
    if value is None or isinstance(value, int | float | bytes | np.generic):
        return Argument(name, values=(value,))
    if isinstance(value, ctypes.Structure | ctypes.Array):
        return Argument(name, values=(bytes(value),))
    if isinstance(value, Mapping | tuple | list):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        return Argument(name, members=tuple(_from_value(f"{name}.{key}", each) for key, each in items))
    how = "pass a NumPy array, a number, None, or for a struct a dict or a tuple"
    raise Error(f"the argument '{name}' is a {type(value).__name__}; {how}")


def _as_map(argument: Argument, given: TensorMap) -> Argument:
    return argument._replace(map=map_of(argument.name, given, np.asarray(argument.buffer), argument.kind))


def _check_size(name: str, size: int) -> None:
    if size > MAX_BUFFER:
        raise Error(f"the buffer '{name}' has {size} bytes, past the limit of 1 GiB")


def _from_text(text: str, position: int, outer: str = "", outer_kind: str = "") -> Argument:
    """A member needs no name, and takes the type that is given for what holds it."""
    buffer, *settings = _split(text, "|") or [""]
    if settings and "=" in settings[0]:
        argument = _from_text(buffer, position, outer, outer_kind)
        return _as_map(argument, map_from_text(argument.name, argument.buffer, settings))
    return _from_plain_text(text, position, outer, outer_kind)


def _from_plain_text(text: str, position: int, outer: str, outer_kind: str) -> Argument:
    has_name = not outer or re.match(r"\w*(?::[^=]*)?\s*=", text)
    match = _SPECIFICATION.fullmatch(text.strip() if has_name else f"={text}")
    if not (match and (match[1] or outer)) or outer.count(".") > _DEEPEST:
        raise Error(f"bad argument '{text[:200]}'; {HOW}")
    own, kind, lengths, value = match[1], match[2] or outer_kind, match[3], match[4]
    name = f"{outer}.{own or position}" if outer else own
    if kind and kind not in TYPES:
        raise Error(f"bad argument '{text}'; {HOW}. The types are {', '.join(TYPES)}")
    if value.startswith("{") and value.endswith("}") and lengths is None:
        members = (_from_text(each, at, name, kind) for at, each in enumerate(_split(value[1:-1], ",")))
        return Argument(name, members=tuple(_distinct(members)))
    if not match[2] and (value == "null" or value.startswith("@")):
        return _from_value(name, None if value == "null" else load_array(value[1:]))
    if lengths is None:
        return Argument(name, values=tuple(_number(text, each, kind) for each in value.split(",")), kind=kind)
    seed = zlib.crc32(name.encode()) if outer else position
    return _buffer(text, name, kind, lengths, value, seed)


def _buffer(text: str, name: str, kind: str, lengths: str, value: str, seed: int) -> Argument:
    shape = tuple(int(length[:30]) for length in re.findall(r"\d+", lengths))
    _check_size(name, prod(shape) * TYPES[kind].itemsize)
    if value == "random":
        generator = np.random.default_rng(seed)
        values = generator.uniform(-1, 1, shape) if "f" in kind else generator.integers(0, 100, shape)
        return Argument(name, as_kind(values, kind), kind=kind)
    buffer = np.zeros(prod(shape), TYPES[kind])
    if value == "iota":
        for start in range(0, len(buffer), _CHUNK):
            buffer[start : start + _CHUNK] = as_kind(np.arange(start, min(start + _CHUNK, len(buffer))), kind)
    elif value != "zeros":
        buffer[:] = as_kind(np.array(_number(text, value, kind)), kind)
    return Argument(name, buffer.reshape(shape), kind=kind)


def as_kind(values: Array, kind: str) -> Array:
    """NumPy has no `bf16`, so its values are rounded here and kept as their bits."""
    with np.errstate(all="ignore"):
        if kind != "bf16":
            return values.astype(TYPES[kind])
        step = np.ldexp(1.0, np.maximum(np.frexp(values)[1], -125) - 8)
        rounded = np.asarray(np.rint(values / step) * step, np.float32)
    return np.asarray(rounded.view(np.uint32) >> 16, np.uint16)


def load_array(path: str) -> Any:
    try:
        return np.load(path, mmap_mode="r").view(np.ndarray)
    except (OSError, ValueError, EOFError, AttributeError) as error:
        raise Error(
            f"{path}: {str(getattr(error, 'strerror', None) or 'not a .npy file of numbers').lower()}"
        ) from None


def _number(specification: str, text: str, kind: str) -> Any:
    """One with no type is whole if it is written so."""
    if not kind:
        for convert in (partial(int, base=0), float, {"true": 1, "false": 0}.__getitem__):
            with suppress(ValueError, KeyError):
                return convert(text.strip())
        raise Error(f"bad argument '{specification}'; {HOW}")
    try:
        return float(text) if "f" in kind else TYPES[kind].type(int(text, 0)).item()
    except (ValueError, OverflowError):
        raise Error(f"bad argument '{specification}': '{text}' is no value of type {kind}") from None


def sweep(arguments: list[Argument]) -> Iterator[dict[str, Any]]:
    """The scalars of each run."""
    scalars = [each for each in arguments if each.values]
    if prod(len(each.values) for each in scalars) > MAX_SWEEP:
        raise Error(f"the sweep has more than the limit of {MAX_SWEEP} runs")
    for values in product(*(each.values for each in scalars)):
        yield {each.name: value for each, value in zip(scalars, values, strict=True)}
