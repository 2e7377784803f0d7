"""Puts a module's `.global` and `.const` variables on a device, with their initial values."""

import re
import struct

import numpy as np

from cudabuiltins.emulator.decode.unit import FIRST_FUNCTION, aligned
from cudabuiltins.emulator.device.memory import MAX_BUFFER, Device, content_of
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.emulator.operations import Space, window
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Float, Module, Name, Variable
from cudabuiltins.ptx.terms import BadTerm, parse_term

#: One byte of an address, as in `0xFF00(table)`, and a generic address.
_BYTE_OF = re.compile(r"0[xX][fF]{2}((?:00)*)\s*\((.*)\)", re.DOTALL)
_GENERIC = re.compile(r"generic\s*\(\s*([\w$]+)\s*\)")
_MAX_CONSTANT = 1 << 20


def source_name(symbol: str) -> str:
    """The last name in a mangled symbol, which for a function's variable is its own."""
    names, at = [symbol], 0
    while symbol.startswith("_Z") and (length := re.compile(r"[1-9]\d{0,3}").search(symbol, at)):
        at = length.end() + int(length[0])
        names += [symbol[length.end() : at]] if at <= len(symbol) else []
    return names[-1]


class Variables:
    """Each is placed when it is first asked for, and keeps its contents from launch to launch."""

    def __init__(self, device: Device, module: Module) -> None:
        self._device, self._module = device, module
        self._constants = np.zeros(_MAX_CONSTANT, np.uint8)
        self._constant_size = 0
        self._region: Region | None = None
        self._buffers: dict[Variable, Region] = {}
        #: Each variable's address within its own space, and its size.
        self.places: dict[Variable, tuple[int, int]] = {}

    def constant_memory(self) -> Region:
        if self._region is None or self._region.size != self._constant_size:
            start = window(Space.CONST)
            self._region = Region("constant memory", Space.CONST, start, self._constant_size, self._constants)
        return self._region

    @property
    def constants(self) -> bytes:
        return self._constants[: self._constant_size].tobytes()

    def buffer_of(self, variable: Variable) -> Region:
        """A variable as the host sees it. A constant's buffer is another view of its bytes."""
        start = self.address_of(variable)
        if variable not in self._buffers:
            data = self._constants[start:][: self.places[variable][1]]
            self._buffers[variable] = self._device.allocate(source_name(variable.name), data)
        return self._buffers[variable]

    def put_in(self, variable: Variable, buffer: Region) -> None:
        """Place a `.global` variable in memory that the caller has made."""
        self._buffers[variable] = buffer
        self._place(variable)

    def address_of(self, variable: Variable) -> int:
        if variable not in self.places:
            self._place(variable)
        return self.places[variable][0]

    def _place(self, variable: Variable) -> None:
        texts = list(filter(str.strip, re.sub(r"[{}]", "", variable.initial).split(",")))
        size = max(variable.size or 0, len(texts) * (variable.bits // 8))
        start = aligned(self._constant_size, variable.align)
        if size > (MAX_BUFFER if variable.space == "global" else _MAX_CONSTANT - start):
            raise Unsupported(f"`{variable.name}` is larger than the limit of its state space")
        if variable.space == "global":
            if variable not in self._buffers:
                name = source_name(variable.name)
                self._buffers[variable] = self._device.allocate(name, np.zeros(size, np.uint8))
            data, start = content_of(self._buffers[variable]), self._buffers[variable].base
        else:
            data, self._constant_size = self._constants[start:], start + size
        self.places[variable] = start, size
        initial = b"".join(self._encoded(variable, text.strip()) for text in texts)
        data[: len(initial)] = np.frombuffer(initial, np.uint8)

    def _encoded(self, variable: Variable, text: str) -> bytes:
        width = variable.bits // 8
        try:
            value = self._value(text)
            if isinstance(value, int) and variable.type not in ("f32", "f64"):
                return (value % (1 << 8 * width)).to_bytes(width, "little")
            if isinstance(value, Float) and value.bits is not None and value.width == 8 * width:
                return value.bits.to_bytes(width, "little")
            if width in (4, 8):
                return struct.pack(
                    "<f" if width == 4 else "<d", value if isinstance(value, int) else value.value
                )
        except (BadTerm, OverflowError):
            pass
        raise Unsupported(f"the initial value of `{variable.name}` is not modelled")

    def _value(self, text: str) -> int | Float:
        if (byte := _BYTE_OF.fullmatch(text)) and isinstance(whole := self._value(byte[2]), int):
            return whole >> 4 * len(byte[1]) & 255
        term = parse_term(_GENERIC.sub(r"\1", text))
        if isinstance(term, int | Float):
            return term
        if isinstance(term, Name) and term.text in self._module.functions:
            return FIRST_FUNCTION + list(self._module.functions).index(term.text)
        if not isinstance(term, Name) or not (target := self._module.scope.find(term.text)):
            return 0  # An external function, which a call then finds to be none.
        if target.space not in ("global", "const"):
            raise BadTerm
        is_windowed = target.space == "const" and _GENERIC.search(text)
        return self.address_of(target) + term.offset + (window(Space.CONST) if is_windowed else 0)
