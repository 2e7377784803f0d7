"""What a kernel's attributes say of the blocks that it can be launched with."""

from math import prod
from typing import NamedTuple

from cudabuiltins.model.expr import binary, const, special
from cudabuiltins.model.ranges import Guards, at_most_threads
from cudabuiltins.model.witness import Block

_MOST_THREADS = 1024


class LaunchBounds(NamedTuple):
    """Each field has up to three sizes, or none if it is not stated."""

    most: tuple[int, ...] = ()  # `maxntid`, which bounds only their product
    exact: tuple[int, ...] = ()  # `reqntid`

    @property
    def block(self) -> Block | None:
        if not _is_possible(self.exact):
            return None
        x, y, z = (*self.exact, 1, 1)[:3]
        return x, y, z

    @property
    def guards(self) -> Guards:
        if block := self.block:
            sizes = zip("xyz", block, strict=True)
            return tuple(binary("eq", special(f"ntid.{axis}"), const(size)) for axis, size in sizes)
        return (at_most_threads(prod(self.most)),) if _is_possible(self.most) else ()


def _is_possible(sizes: tuple[int, ...]) -> bool:
    return bool(sizes) and min(sizes) > 0 and prod(sizes) <= _MOST_THREADS
