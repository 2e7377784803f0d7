"""Gives a decoded kernel the addresses and the sizes of one launch."""

from array import array
from math import prod

import numpy as np

from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.decode.provenance import provenance_of
from cudabuiltins.emulator.decode.registers import Preset, Symbol
from cudabuiltins.emulator.decode.specials import OF_BLOCKS, OF_THREADS, Setting, position
from cudabuiltins.emulator.decode.unit import aligned
from cudabuiltins.emulator.device.memory import Device
from cudabuiltins.emulator.device.printing import Printer
from cudabuiltins.emulator.device.shared_layout import Extent, lay_out, static_size
from cudabuiltins.emulator.device.variables import Variables, source_name
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.native.loading import Grid, Region
from cudabuiltins.emulator.operations import RESERVED_SHARED, Space, window
from cudabuiltins.ptx.syntax import Variable

_WORKSPACE_SIZE = 64


class Linked:
    def __init__(
        self, device: Device, variables: Variables, program: Program, launch: Launch, parameters: list[bytes]
    ) -> None:
        self.device, self.program, self.launch = device, program, launch
        self.threads, self.blocks = prod(launch.block), prod(launch.grid)
        self._variables = variables
        presets, used = program.registers.presets, program.variables()
        provenance = provenance_of(program)
        self._shared = lay_out(used, launch.smem, provenance.examined)
        self.extents = list(dict.fromkeys(self._shared.values()))
        #: Cooperative groups keep their barriers in the system's part of shared memory.
        self.uses_reserved = "%reserved_smem_offset_1" in presets.values()
        if self.uses_reserved:
            self.extents.append(Extent("reserved shared memory", 0, RESERVED_SHARED))
        self._parameters, self._parameter_memory = _lay_out_parameters(program.kernel.params, parameters)
        workspace = 0
        if "%envreg1" in presets.values():
            workspace = device.allocate("the grid's barrier", np.zeros(_WORKSPACE_SIZE, np.uint8)).base
        self._setting = Setting(
            launch.grid, launch.block, launch.smem, static_size(used) + launch.smem, workspace
        )
        self.presets = self._presets()
        self._axes = [(register, OF_BLOCKS[each]) for register, each in presets.items() if each in OF_BLOCKS]
        for op, home in provenance.homes:
            op.home = Space.SHARED if home.space == "shared" else Space.CONST
            op.low, op.high = self._bounds(home)

    def new_grid(self, printer: Printer) -> Grid:
        regions = list(self.device.regions)
        regions[Space.PARAM] = self._parameter_memory
        regions[Space.CONST] = self._variables.constant_memory()
        return Grid(self.program, self.threads, self.extents, regions, printer)

    def specials_of(self, block: int) -> list[tuple[int, int]]:
        """The registers that tell a block from the others, with their values."""
        coordinates = position(block, self.launch.grid)
        return [(register, coordinates[axis]) for register, axis in self._axes]

    def extents_in(self, region: Region) -> list[Extent]:
        """The variables of a region, or else the region itself."""
        found = self.extents if region.space == Space.SHARED else []
        if region.space == Space.CONST:
            constants = (each for each in self._variables.places if each.space == "const")
            found = [Extent(source_name(each.name), *self._bounds(each)) for each in constants]
        return found or [Extent(region.name, 0, region.size)]

    def _bounds(self, variable: Variable) -> tuple[int, int]:
        if variable.space == "shared":
            return self._shared[variable].start, self._shared[variable].end
        start, size = self._variables.places[variable]
        return start, start + size

    def _address_of(self, variable: Variable) -> int:
        if variable.space == "shared":
            return self._shared[variable].start
        return (
            self._parameters[variable] if variable.space == "param" else self._variables.address_of(variable)
        )

    def _presets(self) -> list[dict[int, bytes]]:
        """For each warp, the lanes of each register that is not zero at the start."""
        presets = self.program.registers.presets
        common = {
            register: self._lanes(each, 0) for register, each in presets.items() if each not in OF_BLOCKS
        }
        own = {register: each for register, each in presets.items() if each in OF_THREADS}
        starts = range(0, self.threads, 32)
        return [
            common | {register: self._lanes(each, start) for register, each in own.items()}
            for start in starts
        ]

    def _lanes(self, preset: Preset, first_thread: int) -> bytes:
        if isinstance(preset, str):
            values = [OF_THREADS[preset](self._setting, first_thread + lane) for lane in range(32)]
        elif isinstance(preset, Symbol):
            values = [(self._address_of(preset.variable) + preset.offset) % 2**64] * 32
        else:
            values = [preset] * 32 if isinstance(preset, int) else list(preset)
        return array("Q", values).tobytes()


def _lay_out_parameters(declared: list[Variable], values: list[bytes]) -> tuple[dict[Variable, int], Region]:
    addresses, content = {}, b""
    for variable, value in zip(declared, values, strict=True):
        content = content.ljust(aligned(len(content), variable.align), b"\0")
        addresses[variable] = window(Space.PARAM) + len(content)
        content += value
    data = np.frombuffer(content + bytes(1), np.uint8)
    return addresses, Region("the parameters", Space.PARAM, window(Space.PARAM), len(content), data)
