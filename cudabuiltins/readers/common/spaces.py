"""The test of which memory an address points into."""

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.address import place_of
from cudabuiltins.model.expr import Expr, const, in_space

#: The space that each of LLVM's `isspacep` intrinsics tests for.
SPACE_TESTS = {
    "nvvm.isspacep.global": Space.GLOBAL,
    "nvvm.isspacep.shared": Space.SHARED,
    "nvvm.isspacep.shared.cluster": Space.CLUSTER,
    "nvvm.isspacep.const": Space.CONSTANT,
    "nvvm.isspacep.local": Space.LOCAL,
}


def isspacep(address: Expr, space: Space) -> Expr:
    if space is Space.CLUSTER:  # A block's own shared memory is part of its cluster's.
        space = Space.SHARED
    place = place_of(address)
    if place and place.space:
        return const(int(place.space is space))
    return in_space(address, space)
