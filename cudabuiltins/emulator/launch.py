"""A launch: its sizes, checked and completed from the kernel itself."""

import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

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
    #: How many blocks the launch itself asks to have in a cluster.
    cluster: int = 1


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
    kernel: Function, grid: Size, block: Size, smem: int | str | None, room: int | None
) -> Launch:
    """`room` is the dynamic shared memory that the target has room for, if the kernel uses any."""
    assumed = []
    required, most = (kernel.directives.get(name) for name in ("reqntid", "maxntid"))
    if grid is None:
        grid = 1
        assumed.append("grid=1")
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
    )
    if needed := block_needed(kernel, launch.block):
        raise Error(f"the kernel needs a block of {needed}")
    return launch


def block_needed(kernel: Function, block: tuple[int, int, int]) -> str | None:
    """What the kernel's launch bounds ask of a block, if this one does not meet them."""
    required, most = (kernel.directives.get(name) for name in ("reqntid", "maxntid"))
    if required and block != (*required, 1, 1)[:3]:
        return ",".join(map(str, required))
    return f"at most {prod(most)} threads" if most and prod(block) > prod(most) else None
