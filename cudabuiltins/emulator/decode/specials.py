"""The special registers that keep their values while a thread runs."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from cudabuiltins.emulator.operations import RESERVED_SHARED

Dimensions = tuple[int, int, int]


class Setting(NamedTuple):
    """What the special registers tell of a launch."""

    grid: Dimensions
    block: Dimensions
    dynamic_shared: int
    total_shared: int
    #: The address of the counter with which cooperative groups synchronise a grid.
    workspace: int
    #: The blocks of a cluster if the launch has clusters, and a block's rank among them.
    explicit_cluster: Dimensions | None
    rank: int = 0

    @property
    def cluster(self) -> Dimensions:
        return self.explicit_cluster or (1, 1, 1)


def position(number: int, size: Dimensions) -> Dimensions:
    """The coordinates of a thread in its block, or of a block in its grid."""
    return number % size[0], number // size[0] % size[1], number // (size[0] * size[1])


Special = Callable[[Setting, int], int]


def _on_axis(axis: int) -> dict[str, Special]:
    return {
        "tid": lambda setting, thread: position(thread, setting.block)[axis],
        "ntid": lambda setting, _: setting.block[axis],
        "nctaid": lambda setting, _: setting.grid[axis],
        "nclusterid": lambda setting, _: setting.grid[axis] // setting.cluster[axis],
        "cluster_ctaid": lambda setting, _: position(setting.rank, setting.cluster)[axis],
        "cluster_nctaid": lambda setting, _: setting.cluster[axis],
    }


#: Each one's value, given the number of a thread in its block.
OF_THREADS: dict[str, Special] = {
    **{f"%{name}.{axis}": each for at, axis in enumerate("xyz") for name, each in _on_axis(at).items()},
    "%laneid": lambda _, thread: thread & 31,
    "%warpid": lambda _, thread: thread >> 5,
    "%lanemask_eq": lambda _, thread: 1 << (thread & 31),
    "%lanemask_lt": lambda _, thread: (1 << (thread & 31)) - 1,
    "%lanemask_le": lambda _, thread: (2 << (thread & 31)) - 1,
    "%lanemask_ge": lambda _, thread: 2**32 - (1 << (thread & 31)),
    "%lanemask_gt": lambda _, thread: 2**32 - (2 << (thread & 31)),
    "%dynamic_smem_size": lambda setting, _: setting.dynamic_shared,
    "%total_smem_size": lambda setting, _: setting.total_shared,
    "%cluster_ctarank": lambda setting, _: setting.rank,
    "%cluster_nctarank": lambda setting, _: prod(setting.cluster),
    "%is_explicit_cluster": lambda setting, _: setting.explicit_cluster is not None,
    "%envreg1": lambda setting, _: setting.workspace >> 32,
    "%envreg2": lambda setting, _: setting.workspace % 2**32,
    "%reserved_smem_offset_1": lambda *_: RESERVED_SHARED // 4,
}
#: Those that tell clusters apart: each one's axis, and whether it counts blocks.
OF_BLOCKS = {
    f"%{name}.{axis}": (at, name == "ctaid")
    for at, axis in enumerate("xyz")
    for name in ("ctaid", "clusterid")
}
CLOCKS = ("%clock", "%clock64", "%globaltimer", "%globaltimer_lo")
