"""What the checks of all clusters of a launch have in common."""

from cudabuiltins.emulator.checks.flag_table import FlagTable
from cudabuiltins.emulator.checks.footprints import Footprint
from cudabuiltins.emulator.checks.stages import Stages
from cudabuiltins.emulator.checks.suspects import Suspects
from cudabuiltins.emulator.core.c import bint, cast, cclass, cfunc, declare, final, i64
from cudabuiltins.emulator.core.regions import Region


@final
@cclass
class History:
    flags: FlagTable
    #: Clusters matter to each other only through copies, so a kernel with none needs no links between them.
    links_clusters: bint
    has_atomics = declare(bint, visibility="readonly")
    finds_races: bint
    #: The cluster whose stages are followed, if there are any to follow.
    watched: i64
    stages = declare(Stages, visibility="readonly")
    suspects: Suspects | None
    _shadowed: set[Region]

    def __init__(
        self, has_copies: bint, shadowed: set[Region], finds_races: bint, suspects: Suspects | None
    ) -> None:
        self.suspects = suspects
        self.flags, self.links_clusters = FlagTable(), has_copies
        self._shadowed, self.finds_races = shadowed, finds_races

    def follow_stages(self, cluster: i64, stages: Stages) -> None:
        self.watched, self.stages = cluster, stages

    @cfunc
    def footprint_of(self, region: Region) -> Footprint:
        if region.watch is None:
            region.watch = Footprint(region.size, region in self._shadowed, self.finds_races)
            region.touched[region] = None
        return cast(Footprint, region.watch)
