"""The CUDA API as one toolkit's headers declare it."""

import os
import pickle
import struct
from pathlib import Path
from typing import Any, NamedTuple

#: The types whose members the calls read or write.
RECORDS = (
    *("cudaDeviceProp", "cudaFuncAttributes", "cudaPointerAttributes", "cudaLaunchConfig_t"),
    *("cudaLaunchAttribute", "cudaMemcpy3DParms", "cudaPitchedPtr", "cudaExtent"),
    *("cudaKernelNodeParams", "cudaMemsetParams", "cudaHostNodeParams", "CUlaunchConfig"),
)
STATIC_RUNTIME = (
    "has the CUDA runtime linked statically, which cannot be served; build it with `-cudart shared`, "
    "or in CMake with `-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared`"
)


def library_folder(session_folder: str) -> str:
    return os.path.join(session_folder, "lib")


class Function(NamedTuple):
    name: str
    #: The arguments with no padding, as `struct` spells them. One that is a struct is its bytes.
    format: str
    has_result: bool


class Fields(NamedTuple):
    size: int
    #: The offset and the format of each, under a name such as `extent.width`.
    places: dict[str, tuple[int, str]]


class Api(NamedTuple):
    #: As `CUDART_VERSION` has it.
    version: int
    #: A call names its function by its place here.
    functions: list[Function]
    records: dict[str, Fields]
    #: The constants of each `enum`.
    enums: dict[str, dict[str, int]]

    def save(self, folder: str) -> None:
        """For the servers, whose parent may have started before it was known."""
        Path(folder, "api").write_bytes(pickle.dumps(self))

    @staticmethod
    def load(folder: str) -> "Api":
        api: Api = pickle.loads(Path(folder, "api").read_bytes())
        return api

    def record(self, kind: str, data: bytes | None = None) -> "Record":
        fields = self.records[kind]
        return Record(fields, bytearray(fields.size if data is None else data))

    def name_of(self, enum: str, value: int) -> str:
        """The first constant that has a value, or nothing."""
        return next((name for name, each in self.enums[enum].items() if each == value), "")

    def error(self, name: str) -> int:
        """An error's code, given its name without `cudaError`. The driver's codes are the same."""
        return self.enums["cudaError"][f"cudaError{name}"]


class Record:
    def __init__(self, fields: Fields, data: bytearray) -> None:
        self._places, self.data = fields.places, data

    def __getitem__(self, name: str) -> Any:
        offset, format = self._places[name]
        return struct.unpack_from(format, self.data, offset)[0]

    def size_at(self, name: str) -> tuple[int, int, int]:
        return self[f"{name}.x"], self[f"{name}.y"], self[f"{name}.z"]

    def filled(self, values: dict[str, Any]) -> bytes:
        """Its bytes with these values. One for a member that this toolkit lacks is left out."""
        for name in values.keys() & self._places.keys():
            offset, format = self._places[name]
            value = values[name]
            struct.pack_into(format, self.data, offset, *(value if isinstance(value, tuple) else (value,)))
        return bytes(self.data)
