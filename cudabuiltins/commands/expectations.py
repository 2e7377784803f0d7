"""Compares a run's buffers with those that are expected."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cudabuiltins.emulator.arguments import Argument, buffers_among, load_array
from cudabuiltins.emulator.device.memory import Array
from cudabuiltins.model.errors import Error
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime.unexpected_output import unexpected_output

#: The usual tolerance, both relative and absolute, by the type of a buffer. Integers must be equal.
_TOLERANCES = {"bf16": 2e-2, "f2": 2e-3, "f4": 1e-4, "f8": 1e-9}


class _Expected(NamedTuple):
    name: str
    buffer: Array
    is_bf16: bool
    wanted: Array


class Expectations:
    def __init__(
        self, expect: Mapping[str, Any], arguments: list[Argument], rtol: float | None, atol: float | None
    ) -> None:
        if not all(each is None or (isinstance(each, int | float) and each >= 0) for each in (rtol, atol)):
            raise Error("a tolerance is a number of 0 or more")
        if not expect and (rtol, atol) != (None, None):
            raise Error("a tolerance needs an output to expect")
        self._rtol, self._atol = rtol, atol
        buffers = buffers_among(arguments)
        self._expected = [_expected(name, given, buffers) for name, given in expect.items()]

    def unmet(self) -> Iterator[Diagnosis]:
        for name, buffer, is_bf16, wanted in self._expected:
            found = _from_bf16(buffer) if is_bf16 else buffer
            usual = _TOLERANCES.get("bf16" if is_bf16 else buffer.dtype.str[1:], 0)
            rtol, atol = (usual if each is None else each for each in (self._rtol, self._atol))
            agrees = (found == wanted) | (found != found) & (wanted != wanted)
            if rtol or atol:
                agrees |= np.isclose(found.astype(float), wanted.astype(float), rtol, atol)
            differing = np.flatnonzero(~agrees)
            if len(differing):
                first = np.unravel_index(differing[0], found.shape)
                element = name + "".join(f"[{at}]" for at in first)
                yield unexpected_output(element, found[first], wanted[first], len(differing), found.size)


def _expected(name: str, given: Any, buffers: dict[str, Argument]) -> _Expected:
    if name not in buffers:
        raise Error(f"cannot expect '{name}'; the buffers are {', '.join(buffers) or 'none'}")
    buffer, is_bf16 = np.asarray(buffers[name].buffer), buffers[name].kind == "bf16"
    wanted = load_array(os.fsdecode(given)) if isinstance(given, str | os.PathLike) else np.asarray(given)
    if wanted.dtype.kind not in "biufc" or buffer.dtype.kind not in "biufc":
        raise Error(f"'{name}' and what is expected of it must both hold numbers")
    if wanted.size != buffer.size:
        raise Error(f"'{name}' has {buffer.size} elements, and {wanted.size} are expected")
    if min(buffer.ndim, wanted.ndim) > 1 and buffer.shape != wanted.shape:
        raise Error(f"'{name}' has the shape {buffer.shape}, and {wanted.shape} is expected")
    if is_bf16 and wanted.dtype == np.uint16:  # As `--save` writes it.
        wanted = _from_bf16(wanted)
    shape = max(buffer.shape, wanted.shape, key=len) or (1,)
    return _Expected(name, buffer.reshape(shape), is_bf16, np.array(wanted).reshape(shape))


def _from_bf16(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)
