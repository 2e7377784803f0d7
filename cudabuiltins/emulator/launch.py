"""A launch: its sizes, checked and completed from the kernel itself."""

import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from cudabuiltins.emulator.decode.specials import position
from cudabuiltins.isa.chips import MAX_BLOCK, MAX_GRID, MAX_THREADS
from cudabuiltins.model.errors import Error
from cudabuiltins.ptx.syntax import Function

MAX_INSTRUCTIONS = 200_000_000
_USUAL_BLOCK = 128
Size = int | str | Sequence[int] | None


class Launch(NamedTuple):
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    smem: int
    #: What nobody stated, as `block=128 (assumed)`.
    assumed: tuple[str, ...] = ()
    #: Whether its blocks may synchronise as a grid.
    is_cooperative: bool = True
    #: The blocks of a cluster, if it has clusters.
    cluster: tuple[int, int, int] | None = None

    @property
    def cluster_size(self) -> int:
        return prod(self.cluster or ())

    def with_clusters_of(self, kernel: Function) -> "Launch":
        """With the clusters that a kernel requires, unless it states its own."""
        required = required_cluster(kernel)
        if required and "blocksareclusters" in kernel.directives:  # Its grid is given in clusters.
            x, y, z = (length * each for length, each in zip(self.grid, required, strict=True))
            return self._replace(grid=(x, y, z), cluster=required)
        return self if self.cluster or not required else self._replace(cluster=required)

    def block_at(self, cluster: int, rank: int) -> tuple[int, int, int]:
        """A block's place in the grid, given the number of its cluster and its rank there."""
        size = self.cluster or (1, 1, 1)
        width, height = self.grid[0] // size[0], self.grid[1] // size[1]
        outer, inner = position(cluster, (width, height, 1)), position(rank, size)
        x, y, z = (first * length + own for first, length, own in zip(outer, size, inner, strict=True))
        return x, y, z

    def thread_name(self, cluster: int, thread: int) -> str:
        block = self.block_at(cluster, thread >> 10)
        return f"thread {thread & 1023} of block {block if any(block[1:]) else block[0]}"


def required_cluster(kernel: Function) -> tuple[int, int, int] | None:
    required = kernel.directives.get("reqnctapercluster")
    x, y, z = (*(required or ()), 1, 1, 1)[:3]
    return (x, y, z) if required else None


class Effort(NamedTuple):
    """How a launch is run, which does not change what it is."""

    jobs: int = 1
    #: How many instructions its warps may issue before the next block ends.
    max_instructions: int = MAX_INSTRUCTIONS
    #: It shuffles the order of the warps. With 0 they run in step.
    seed: int = 0
    #: Without this, only what stops the launch is looked for.
    finds_races: bool = True


def _dimensions(name: str, given: Size, limit: int, most_y: int, most_z: int) -> tuple[int, int, int]:
    parts = given if isinstance(given, Sequence) and not isinstance(given, str) else str(given).split(",")
    if not 1 <= len(parts) <= 3 or not all(
        re.fullmatch(r"\s*0*[1-9][0-9]{0,18}\s*", str(part)) for part in parts
    ):
        raise Error(f"bad {name} '{given}'; write X, X,Y or X,Y,Z with whole numbers of 1 or more")
    x, y, z = (*map(int, parts), 1, 1)[:3]
    if prod((x, y, z)) > limit:
        raise Error(f"the {name} has a size of {x * y * z}, past the limit of {limit}")
    if y > most_y or z > most_z:
        raise Error(f"the {name} {x},{y},{z} is past the limit of {most_y} for Y or {most_z} for Z")
    return x, y, z


def complete_launch(
    kernel: Function, grid: Size, block: Size, cluster: Size, smem: int | str | None, room: int | None
) -> Launch:
    """`room` is the dynamic shared memory that the target has room for, if the kernel uses any."""
    assumed = []
    required, most = (kernel.directives.get(name) for name in ("reqntid", "maxntid"))
    if grid is None:
        grid = cluster or ("blocksareclusters" not in kernel.directives and required_cluster(kernel)) or (1,)
        assumed.append(f"grid={grid if isinstance(grid, int | str) else ','.join(map(str, grid))}")
    if block is None:
        block = required or most or (_USUAL_BLOCK,)
        assumed.append(f"block={','.join(map(str, block))}" + " (from the kernel)" * bool(required or most))
    if smem is None:
        smem = room or 0
        assumed += [] if room is None else [f"smem={smem} (the most that a block can have on its target)"]
    if not re.fullmatch(r"[0-9]{1,18}", str(smem)):
        raise Error(f"bad smem '{smem}'; write a number of bytes")
    launch = Launch(
        _dimensions("grid", grid, *MAX_GRID),
        _dimensions("block", block, MAX_THREADS, *MAX_BLOCK[1:]),
        int(smem),
        tuple(assumed),
        cluster=None if cluster is None else _dimensions("cluster", cluster, *MAX_GRID),
    ).with_clusters_of(kernel)
    if needed := block_needed(kernel, launch.block):
        raise Error(f"the kernel needs a block of {needed}")
    return launch


def block_needed(kernel: Function, block: tuple[int, int, int]) -> str | None:
    """What the kernel's launch bounds ask of a block, if this one does not meet them."""
    required, most = (kernel.directives.get(name) for name in ("reqntid", "maxntid"))
    if required and block != (*required, 1, 1)[:3]:
        return ",".join(map(str, required))
    return f"at most {prod(most)} threads" if most and prod(block) > prod(most) else None
