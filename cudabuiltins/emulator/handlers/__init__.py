"""One small handler an instruction. Importing a module registers its handlers."""

from cudabuiltins.emulator.handlers import (
    accesses,
    barriers,
    control,
    copies,
    floating,
    integer,
    matrices,
    mbarrier,
    warps,
    wmma,
)

__all__ = [
    "accesses",
    "barriers",
    "control",
    "copies",
    "floating",
    "integer",
    "matrices",
    "mbarrier",
    "warps",
    "wmma",
]
