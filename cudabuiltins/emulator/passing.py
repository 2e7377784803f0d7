"""Turns a kernel's arguments into the bytes of its parameters."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cudabuiltins.emulator.arguments import TYPES, Argument, as_kind
from cudabuiltins.emulator.decode.unit import aligned
from cudabuiltins.emulator.operations import MAP_SIZE
from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.model.layouts import Layout
from cudabuiltins.ptx.syntax import Function, Variable

#: It gives the parameters as the source has them, if that can be read. It is asked only when that matters.
Layouts = Callable[[], Sequence[Layout] | None]


class _Plain(NamedTuple):
    """A value that is laid out as C would, with nothing known of its declaration."""

    data: bytes
    alignment: int


class Passing:
    def __init__(self, kernel: Function, layouts: Layouts, addresses: Mapping[str, int]) -> None:
        """`addresses` has that of each buffer."""
        self._kernel, self._layouts, self._addresses = kernel, layouts, addresses

    def parameters(self, arguments: list[Argument], scalars: Mapping[str, Any]) -> list[bytes]:
        declared = self._kernel.params
        if len(arguments) != len(declared):
            raise Error(f"the kernel takes {len(declared)} arguments, not {len(arguments)}")
        chosen = (each._replace(values=(scalars[each.name],)) if each.values else each for each in arguments)
        return [self._parameter(each, at, declared[at]) for at, each in enumerate(chosen)]

    def _parameter(self, argument: Argument, at: int, parameter: Variable) -> bytes:
        if argument.map:
            return self._map_for(argument, parameter.size or 0)
        is_aggregate = parameter.size != parameter.bits // 8
        is_untyped = argument.values and not argument.kind and type(argument.values[0]) is int
        if argument.members is not None or is_aggregate or (is_untyped and parameter.type[0] == "b"):
            layouts = self._layouts()
            if layouts and layouts[at].size == parameter.size:
                return self._as_declared(argument, layouts[at])
        if argument.members is not None:
            data = self._plain(argument).data
            if len(data) > (parameter.size or 0) or aligned(len(data), parameter.align) != parameter.size:
                raise _mismatch(argument, f"{len(data)} bytes long", f"one of {parameter.size} bytes")
            return data.ljust(parameter.size, b"\0")
        if argument.buffer is not None and argument.buffer.nbytes == parameter.size != 8 and is_aggregate:
            return argument.buffer.tobytes()
        return self._as_in_ptx(argument, parameter)

    def _map_for(self, argument: Argument, size: int) -> bytes:
        assert argument.map
        if size != MAP_SIZE:
            raise _mismatch(
                argument, "a tensor map", f"one of {size} bytes, and no `CUtensorMap` taken by value"
            )
        return argument.map._replace(address=self._addresses[argument.name]).packed()

    def _value_of(self, argument: Argument) -> Any:
        """For a pointer, its address."""
        if argument.buffer is not None:
            return np.uint64(self._addresses[argument.name])
        return np.uint64(0) if argument.values[0] is None else argument.values[0]

    def _as_in_ptx(self, argument: Argument, parameter: Variable) -> bytes:
        value, wants_float = self._value_of(argument), parameter.type[0] == "f"
        if isinstance(value, int | float) and not isinstance(value, np.generic):
            family = "f" if wants_float or isinstance(value, float) else "i" if value < 0 else "u"
            value = _typed(argument, value, argument.kind or f"{family}{8 * (parameter.size or 0)}")
        data = value if isinstance(value, bytes) else value.tobytes()
        is_float = isinstance(value, np.floating)
        mismatch = parameter.type[0] in "fsu" and parameter.bits > 16 and is_float != wants_float
        if len(data) != parameter.size or mismatch or (parameter.pointer and not _is_pointer(argument)):
            number = f"{'a float' if is_float else 'an integer'} of {8 * len(data)} bits"
            wanted = (
                "a pointer"
                if parameter.pointer
                else f"a `.{parameter.type}` of {8 * (parameter.size or 0)} bits"
            )
            raise _mismatch(argument, "a pointer" if _is_pointer(argument) else number, wanted)
        return bytes(data)

    def _as_declared(self, argument: Argument, layout: Layout) -> bytes:
        if argument.map:
            return self._map_for(argument, layout.size)
        if argument.members is not None:
            return self._struct(argument, layout)
        if argument.buffer is not None and layout.kind != "pointer" and argument.buffer.nbytes == layout.size:
            return argument.buffer.tobytes()
        value, is_pointer = self._value_of(argument), _is_pointer(argument)
        if not isinstance(value, bytes):
            fits = is_pointer == (layout.kind == "pointer") or layout.kind not in (*TYPES, "pointer")
            kind = layout.kind if layout.kind in TYPES else argument.kind
            if not fits or (isinstance(value, int | float) and not kind):
                raise _mismatch(argument, "a pointer" if is_pointer else "a number", f"`{layout.type}`")
            if kind and not is_pointer:
                value = _typed(argument, value.item() if isinstance(value, np.generic) else value, kind)
            value = value.tobytes()
        if len(value) != layout.size:
            raise _mismatch(argument, f"{len(value)} bytes long", f"`{layout.type}`, of {layout.size} bytes")
        return bytes(value)

    def _struct(self, argument: Argument, layout: Layout) -> bytes:
        """The members that are not given are zero."""
        if layout.kind not in ("struct", "array"):
            raise _mismatch(argument, "a struct", f"`{layout.type}`")
        data = bytearray(layout.size)
        for member in argument.members or ():
            declared = _member_of(layout, member.name)
            data[declared.offset : declared.offset + declared.size] = self._as_declared(member, declared)
        return bytes(data)

    def _plain(self, argument: Argument) -> _Plain:
        if argument.map:
            return _Plain(self._map_for(argument, MAP_SIZE), 64)
        if argument.members is None:
            value = self._value_of(argument)
            if isinstance(value, int | float) and not isinstance(value, np.generic):
                if not argument.kind:
                    raise Error(f"give '{argument.name}' a type, as in `n:i32=4` or `numpy.int32(4)`")
                value = _typed(argument, value, argument.kind)
            return (
                _Plain(value, 1)
                if isinstance(value, bytes)
                else _Plain(value.tobytes(), value.dtype.alignment)
            )
        data, alignment = b"", 1
        for member in map(self._plain, argument.members):
            data = data.ljust(aligned(len(data), member.alignment), b"\0") + member.data
            alignment = max(alignment, member.alignment)
        return _Plain(data.ljust(aligned(len(data), alignment), b"\0"), alignment)


def _member_of(layout: Layout, path: str) -> Layout:
    name, members = path.rpartition(".")[2], layout.members
    if layout.kind == "array":
        element = members[0]
        if name.isdecimal() and (int(name) + 1) * element.size <= layout.size:
            return element._replace(offset=int(name) * element.size)
    elif name.isdecimal() and int(name) < len(members):
        return members[int(name)]
    elif named := [each for each in members if each.name == name]:
        return named[0]
    hint = suggestion(name, (each.name for each in members))
    raise Error(f"`{layout.type}` has no member for '{path}'" + (f"; {hint}" if hint else ""))


def _is_pointer(argument: Argument) -> bool:
    return argument.buffer is not None or argument.values[0] is None


def _typed(argument: Argument, value: Any, kind: str) -> Any:
    if kind in TYPES and "f" in kind:
        return as_kind(np.array(float(value)), kind)[()]
    if (
        kind in TYPES
        and isinstance(value, int)
        and np.iinfo(TYPES[kind]).min <= value <= np.iinfo(TYPES[kind]).max
    ):
        return TYPES[kind].type(value)
    raise Error(f"the argument '{argument.name}' is {value}, which its parameter cannot hold")


def _mismatch(argument: Argument, given: str, wanted: str) -> Error:
    return Error(f"the argument '{argument.name}' is {given}, but its parameter is {wanted}")
