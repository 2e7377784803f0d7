"""Gives a decoded kernel the addresses and the sizes of one launch."""

from array import array
from math import prod

import numpy as np

from cudabuiltins.emulator.decode.registers import Preset, Symbol
from cudabuiltins.emulator.decode.specials import OF_BLOCKS, OF_THREADS, Setting
from cudabuiltins.emulator.decoded import Decoded
from cudabuiltins.emulator.device.memory import Device, content_of
from cudabuiltins.emulator.device.printing import Printer
from cudabuiltins.emulator.device.shared_layout import Extent, lay_out
from cudabuiltins.emulator.device.stalls import Stalls
from cudabuiltins.emulator.device.variables import Variables, source_name
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.native.loading import Grid, Region
from cudabuiltins.emulator.operations import PARAMETERS_START, RANK_SHIFT, RESERVED_SHARED, Space, window
from cudabuiltins.emulator.parameters import parameter_offsets
from cudabuiltins.ptx.syntax import Variable

#: So that a kernel's loop over cancelled clusters is tried, each takes over some of the next. They are more
#: than a ring of accumulators has stages.
_RUN = 6


class Linked:
    """It serves any number of launches that differ only in their parameters."""

    def __init__(self, device: Device, variables: Variables, kernel: Decoded, launch: Launch) -> None:
        program, provenance = kernel.program, kernel.provenance
        self.device, self.kernel, self.program, self.launch = device, kernel, program, launch
        self.threads, self.clusters = prod(launch.block), prod(launch.grid) // launch.cluster_size
        #: A cluster may take over the others of its run, so a run is never split.
        self.run = _RUN if program.can_cancel else 1
        self._variables = variables
        presets = program.registers.presets
        self._shared = lay_out(kernel.variables, launch.smem, provenance.examined)
        self.extents = list(dict.fromkeys(self._shared.values()))
        #: Cooperative groups keep their barriers in the system's part of shared memory.
        self.uses_reserved = "%reserved_smem_offset_1" in presets.values()
        if self.uses_reserved:
            self.extents.append(Extent("reserved shared memory", 0, RESERVED_SHARED))
        self._offsets, size = parameter_offsets(kernel.function)
        data = np.zeros(size + 1, np.uint8)
        self._parameters = Region(
            "the parameters", Space.PARAM, window(Space.PARAM) + PARAMETERS_START, size, data
        )
        synchronises = "%envreg1" in presets.values() and launch.is_cooperative
        workspace = device.grid_barrier.base if synchronises else 0
        total_shared = kernel.static_shared + launch.smem
        self._setting = Setting(
            launch.grid, launch.block, launch.smem, total_shared, workspace, launch.cluster
        )
        self.presets = [self._presets(rank) for rank in range(launch.cluster_size)]
        self._axes = [(register, OF_BLOCKS[each]) for register, each in presets.items() if each in OF_BLOCKS]
        for op, home in provenance.homes:
            op.home = Space.SHARED if home.space == "shared" else Space.CONST
            op.low, op.high = self._bounds(home)
        self.stalls = Stalls(program)
        self._packed_ops = program.packed_ops

    def with_kernel(self, kernel: Decoded) -> "Linked":
        return Linked(self.device, self._variables, kernel, self.launch)

    def pass_parameters(self, parameters: bytes) -> None:
        content_of(self._parameters).data[: len(parameters)] = parameters

    def new_grid(self, printer: Printer) -> Grid:
        regions = self.device.regions
        regions[Space.PARAM] = self._parameters
        regions[Space.CONST] = self._variables.constant_memory()
        return Grid(
            self.program,
            self._packed_ops,
            self.threads,
            self.launch.cluster_size,
            self.extents,
            regions,
            printer,
        )

    def specials_of(self, cluster: int) -> list[list[tuple[int, int]]]:
        """For each of its blocks, the registers that tell it from other clusters', with their values."""
        size = self._setting.cluster
        blocks = (self.launch.block_at(cluster, rank) for rank in range(len(self.presets)))
        return [
            [
                (register, block[axis] // (1 if counts_blocks else size[axis]))
                for register, (axis, counts_blocks) in self._axes
            ]
            for block in blocks
        ]

    def end_of_run(self, cluster: int) -> int:
        """The first cluster from this one on that starts a run."""
        return min(cluster + -cluster % self.run, self.clusters)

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

    def _address_of(self, variable: Variable, rank: int) -> int:
        if variable.space == "shared":
            return rank << RANK_SHIFT | self._shared[variable].start
        if variable.space == "param":
            return self._parameters.base + self._offsets[variable]
        return self._variables.address_of(variable)

    def _presets(self, rank: int) -> list[dict[int, bytes]]:
        """For each warp of a block, the lanes of each register that is not zero at the start."""
        presets = self.program.registers.presets
        common = {
            register: self._lanes(each, rank, 0)
            for register, each in presets.items()
            if each not in OF_BLOCKS
        }
        own = {register: each for register, each in presets.items() if each in OF_THREADS}
        starts = range(0, self.threads, 32)
        return [
            common | {register: self._lanes(each, rank, start) for register, each in own.items()}
            for start in starts
        ]

    def _lanes(self, preset: Preset, rank: int, first_thread: int) -> bytes:
        if isinstance(preset, str):
            setting = self._setting._replace(rank=rank)
            values = [OF_THREADS[preset](setting, first_thread + lane) for lane in range(32)]
        elif isinstance(preset, Symbol):
            values = [(self._address_of(preset.variable, rank) + preset.offset) % 2**64] * 32
        else:
            values = [preset] * 32 if isinstance(preset, int) else list(preset)
        return array("Q", values).tobytes()
