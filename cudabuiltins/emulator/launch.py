"""A launch: its options and a file's header comments, checked and completed from the kernel itself."""

import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.ptx.syntax import Function, Module

MAX_BLOCKS, MAX_THREADS = (1 << 31) - 1, 1024
MAX_INSTRUCTIONS = 200_000_000
#: The KiB of shared memory that a block can have. Chips from sm_90 on that are not listed have the most.
_SHARED_KIB = {70: 96, 72: 96, 75: 64, 80: 163, 86: 99, 87: 163, 88: 99, 89: 99, 120: 99, 121: 99}
_USUAL_BLOCK = 128
Size = int | str | Sequence[int] | None


class Launch(NamedTuple):
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    smem: int
    #: What nobody stated, as `block=128 (assumed)`.
    assumed: tuple[str, ...] = ()


class Effort(NamedTuple):
    """How a launch is run, which does not change what it is."""

    jobs: int = 1
    #: How many instructions its warps may issue before the next block ends.
    max_instructions: int = MAX_INSTRUCTIONS
    #: It shuffles the order of the warps. With 0 they run in step.
    seed: int = 0


def most_shared(arch: Arch) -> int:
    return _SHARED_KIB.get(arch.number, 227 if arch.number >= 90 else 48) << 10


def header_of(text: str) -> dict[str, str]:
    """`arch` and `args`, and the settings of `launch`, from the comments at the top of a file."""
    top = re.match(r"(?:\s*(?://|;)[^\r\n]*|\s*/\*(?s:.*?)\*/)*", text)
    lines = re.findall(r"(?://|;)\s*(arch|launch|args)\s*:([^\r\n]*)", top[0] if top else "")
    header = {key: " ".join(value.strip() for name, value in lines if name == key) for key, _ in lines}
    for setting in header.pop("launch", "").split():
        name, _, value = setting.partition("=")
        if name not in ("grid", "block", "smem", "kernel"):
            raise Error(f"unknown launch setting '{setting}'; write grid=, block=, smem= or kernel=")
        header[name] = value
    return header


def find_kernel(module: Module, wanted: str | None) -> Function:
    """A C++ kernel is found by its own name too, if only one has that."""
    kernels = {name: function for name, function in module.functions.items() if function.entry}
    found = [name for name in kernels if wanted in (None, name)]
    found = found or [
        name for name in kernels if name.startswith("_Z") and f"{len(wanted or '')}{wanted}" in name
    ]
    if len(found) == 1:
        return kernels[found[0]]
    if not kernels:
        raise Error("it has no kernel; a template needs an instantiation")
    if found:
        raise Error(f"choose a kernel with --kernel: {', '.join(found[:20])}")
    hint = suggestion(str(wanted), kernels) or f"there is {', '.join(kernels)}"
    raise Error(f"no kernel is named '{wanted}'; {hint}")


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
        _dimensions("grid", grid, MAX_BLOCKS, 65535, 65535),
        _dimensions("block", block, MAX_THREADS, MAX_THREADS, 64),
        int(smem),
        tuple(assumed),
    )
    if (required and launch.block != (*required, 1, 1)[:3]) or (most and prod(launch.block) > prod(most)):
        wanted = f"{','.join(map(str, required))}" if required else f"at most {prod(most or ())} threads"
        raise Error(f"the kernel needs a block of {wanted}")
    return launch
