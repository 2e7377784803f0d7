"""Takes an address apart: which object it points into, how far, and through which window."""

from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import ZERO, Expr, Storage, binary


class Place(NamedTuple):
    base: Expr  # an `object`, a pointer parameter, or whatever could not be taken apart
    offset: Expr
    window: Space | None  # the space that the number is an address in, if that is known

    @property
    def storage(self) -> Storage | None:
        return self.base.data if self.base.op == "object" else None

    @property
    def space(self) -> Space | None:
        """Where the memory really is. The host can hand a kernel no pointer but a global one."""
        if self.storage:
            return self.storage.space
        return Space.GLOBAL if self.base.op == "input" and self.base.data.pointer else None

    @property
    def name(self) -> str:
        return f"`{self.base.data.name}`"


def storages(address: Expr) -> list[Storage]:
    """The objects that an address may point into."""
    return [atom.data for atom in address.atoms if atom.op == "object"]


def bases(address: Expr) -> list[Expr]:
    """The objects and the kernel's pointers that an address may point into."""
    return [atom for atom in address.atoms if atom.is_base]


@lru_cache(maxsize=8192)
def place_of(address: Expr) -> Place | None:
    """Take an address apart. A plain number has no place, nor has the result of more than addition."""
    match address.op, address.args:
        case "object", _:
            return Place(address, ZERO, Space.GENERIC)
        case "input" | "param" | "capture", _ if address.data.pointer:
            return Place(address, ZERO, Space.GENERIC if address.op == "input" else None)
        case "wrap", (inner,) if address.data[0] >= 32:
            return place_of(inner)
        case "convert", (inner,):
            place = place_of(inner) or Place(inner, ZERO, None)
            return place._replace(window=address.data)
        case "add" | "sub", (left, right):
            return _moved(address.op, left, right)
    return None


def _moved(op: str, left: Expr, right: Expr) -> Place | None:
    """The place of a sum or a difference, if exactly one side is an address."""
    first, second = place_of(left), place_of(right)
    if first and not second:
        return first._replace(offset=binary(op, first.offset, right))
    if second and not first and op == "add":
        return second._replace(offset=binary("add", second.offset, left))
    return None
