"""What the checks of all blocks of a launch have in common."""

from cudabuiltins.emulator.checks.flag_table import FlagTable
from cudabuiltins.emulator.checks.footprints import Footprint
from cudabuiltins.emulator.core.c import bint, cclass, declare, final
from cudabuiltins.emulator.core.regions import Region
from cudabuiltins.emulator.core.state import Grid
from cudabuiltins.emulator.operations import Space


@final
@cclass
class History:
    flags: FlagTable
    #: Blocks matter to each other only through copies, so a kernel with none needs no links between them.
    links_blocks: bint
    has_atomics = declare(bint, visibility="readonly")

    def __init__(self, grid: Grid, has_copies: bint, shadowed: set[Region]) -> None:
        self.flags, self.links_blocks = FlagTable(), has_copies
        region: Region
        for region in grid.regions:
            if region is not None and region.space == Space.GLOBAL:
                region.watch = Footprint(region.size, region in shadowed)
