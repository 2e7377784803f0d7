"""Shows that an operation's alignment and its size are right, which is more than that no rule faults them."""

from typing import NamedTuple

from cudabuiltins.isa.operations import BULK_LIMIT, COPY_SIZES, Kind, Role
from cudabuiltins.model.address import bases
from cudabuiltins.model.expr import Expr
from cudabuiltins.model.ranges import facts_of
from cudabuiltins.model.residues import residue
from cudabuiltins.model.site import Operand, Site
from cudabuiltins.rules.alignment import ADDRESSES, known_alignment, needed_alignment
from cudabuiltins.rules.proofs import value_of


class Assurance(NamedTuple):
    """True for proved, False for undecided, and None where there is nothing to prove."""

    alignment: bool | None = None
    size: bool | None = None

    def joined(self, other: "Assurance") -> "Assurance":
        """What holds for two ways to reach one operation."""
        return Assurance(_both(self.alignment, other.alignment), _both(self.size, other.size))


def _both(first: bool | None, second: bool | None) -> bool | None:
    verdicts = [each for each in (first, second) if each is not None]
    return all(verdicts) if verdicts else None


def assurance_of(view: Site) -> Assurance:
    addresses = [each for each in view.operands if each.role in ADDRESSES]
    if not addresses or (view.kind is Kind.MEMCPY and needed_alignment(view, addresses[0]) == 1):
        return Assurance()
    return Assurance(all(is_aligned(view, each) for each in addresses), _has_right_size(view, addresses[0]))


def is_aligned(view: Site, operand: Operand) -> bool:
    if operand.role is Role.BARRIER and operand.value.indexed:  # MLIR lays its groups of barriers out itself.
        return True
    need, starts = needed_alignment(view, operand), bases(operand.value.expr)
    if need == 1 or not all(_starts_aligned(each, need) for each in starts):
        return False
    return residue(operand.value.expr, dict.fromkeys(starts, 0)).modulo(need) == 0


def _starts_aligned(base: Expr, need: int) -> bool:
    """A kernel's pointer is taken to be aligned, as one from `cudaMalloc` is."""
    return base.op == "input" or (known_alignment(base.data) or 1) >= need


def _has_right_size(view: Site, first: Operand) -> bool | None:
    if view.kind is Kind.COPY:
        read = value_of(view, Role.SRC_SIZE)
        return view.size in COPY_SIZES and (read is None or _is_within(view, read.int32, view.size or 0))
    if view.has("tensor"):
        return view.box_bytes > 0
    size = value_of(view, Role.SIZE)
    if size is None:
        return None
    is_multiple = residue(size.expr, {}).modulo(needed_alignment(view, first)) == 0
    return is_multiple and (view.kind is Kind.MEMCPY or _is_within(view, size.int32, BULK_LIMIT))


def _is_within(view: Site, value: Expr, most: int) -> bool:
    if facts_of(()).range(value).within(0, most):
        return True
    # Memory may have changed since a guard read it.
    reads_memory = any(atom.op == "load" for atom in value.atoms)
    return not reads_memory and facts_of(view.guards).range(value).within(0, most)
