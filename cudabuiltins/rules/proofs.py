"""Proofs about operands, which several rules share."""

from functools import lru_cache
from math import inf
from typing import NamedTuple

from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.model.address import Place, bases, place_of
from cudabuiltins.model.cases import Case, cases
from cudabuiltins.model.expr import ZERO, Expr, negate, truth
from cudabuiltins.model.feasibility import is_feasible
from cudabuiltins.model.linear import linear
from cudabuiltins.model.ranges import Guards, facts_of
from cudabuiltins.model.residues import residue
from cudabuiltins.model.site import Operand, Site, Value
from cudabuiltins.model.witness import Block, describe, is_decided, is_opaque, thread_limits, witnesses
from cudabuiltins.rules.base import Note


class Breach(NamedTuple):
    value: int
    phrase: str  # such as "is 17", "is at least 32" or "is 20 for thread 5"


def breach(
    site: Site, expr: Expr, low: float = -inf, high: float = inf, guards: Guards | None = None
) -> Breach | None:
    """Proof that the value leaves `low..high` when the operation runs, or else when `guards` hold."""
    if facts_of(()).range(expr).within(low, high):
        return None
    return _breach(expr, site.guards if guards is None else guards, site.outermost.block, low, high)


@lru_cache(maxsize=1024)
def _breach(expr: Expr, guards: Guards, block: Block | None, low: float, high: float) -> Breach | None:
    for case in cases(expr, guards):
        known = facts_of(case.conditions).range(case.expr)
        # `int n = -1; if (...) n = ...;` marks a value that other code keeps from being used.
        is_placeholder = case.merged and known.high < min(low, 1)
        if known.within(low, high) or is_placeholder:
            continue
        if found := _whole_range(case, low, high) or _witnessed(case, expr, block, low, high):
            return found
    return None


def _whole_range(case: Case, low: float, high: float) -> Breach | None:
    """Proof that every value of a case is out of bounds."""
    # Memory may have changed since a guard read it.
    reads_memory = any(atom.op == "load" for atom in case.expr.atoms)
    known = facts_of(() if reads_memory else case.conditions).range(case.expr)
    if (known.low <= high and known.high >= low) or not is_feasible(case.conditions):
        return None
    value, bound = (int(known.low), "at least ") if known.low > high else (int(known.high), "at most ")
    amount = value if known.low == known.high else f"{bound}{value}"
    return Breach(value, f"{'can be' if case.choices else 'is'} {amount}")


def _witnessed(case: Case, whole: Expr, block: Block | None, low: float, high: float) -> Breach | None:
    """Proof that some thread and iteration give a case a value that is out of bounds."""
    if is_opaque(case.expr) or not is_decided(case.expr, block):
        return None
    if facts_of((*case.conditions, *thread_limits(block))).range(case.expr).within(low, high):
        return None
    for witness in witnesses(case.expr, case.conditions, block):
        exact = residue(case.expr, witness).exact
        if exact is not None and not low <= exact <= high:
            return (
                Breach(exact, f"is {exact}{describe(witness, whole)}")
                if is_feasible(case.conditions)
                else None
            )
    return None


def value_of(site: Site, role: Role) -> Value | None:
    """The operand with this role, if it is written out."""
    operand = site.operand(role)
    return operand.value if operand and not operand.implicit else None


def whereabouts(place: Place) -> str:
    if place.storage and place.storage.is_kernel_parameter:
        return f"{place.name} is a kernel's parameter, passed by value"
    if place.storage:
        return f"{place.name} is in {place.space} memory"
    return f"{place.name} is a kernel's parameter, so it points to global memory"


def declared(place: Place) -> tuple[Note, ...]:
    return ((place.storage.span, f"{place.name} is declared here"),) if place.storage else ()


@lru_cache(maxsize=64)
def _spaces(address: Expr) -> set[Space | None]:
    return {place.space for atom in bases(address) if (place := place_of(atom))}


def misplaced(site: Site, operand: Operand) -> Place | None:
    """The object that an address points into, if the operation cannot reach that memory through it."""
    needed = _needed_space(operand)
    if needed in (None, Space.GENERIC) or _spaces(operand.value.expr) <= {None, needed}:
        return None
    places = [(place_of(case.expr), case) for case in cases(operand.value.expr, site.guards)]
    wrong = [
        place
        for place, case in places
        if place and _is_outside(place, needed) and is_feasible(case.conditions)
    ]
    if not wrong or (operand.role is Role.SRC and _may_go_unread(site, only_some=len(wrong) < len(places))):
        return None
    return wrong[0]


def _is_outside(place: Place, space: Space | None) -> bool:
    if space is Space.CONSTANT and place.storage and place.storage.is_kernel_parameter:
        return False
    return place.space not in (None, space)


def _needed_space(operand: Operand) -> Space | None:
    return Space.SHARED if operand.role is Role.BARRIER or operand.space is Space.CLUSTER else operand.space


def _may_go_unread(site: Site, only_some: bool) -> bool:
    """Whether a wrong source is excused. One arm of a choice may be a dummy for a `src_size` of 0."""
    guards = reading_guards(site)
    return not facts_of(guards).possible or (only_some and guards != site.guards)


def swapped(site: Site) -> tuple[Place, Place] | None:
    """The destination and the source, if each is where the other should be."""
    dst, src = site.operand(Role.DST), site.operand(Role.SRC)
    source = misplaced(site, src) if dst and src else None
    if not (dst and src and source):
        return None
    destination = misplaced(site, dst)
    if destination is None:
        is_swapped = dst.space is source.space and _starts_at_parameter(dst.value.expr)
        return (Place(dst.value.expr, ZERO, Space.GLOBAL), source) if is_swapped else None
    fits_destination = source.space is dst.space or dst.space is Space.CLUSTER
    return (destination, source) if fits_destination and destination.space is src.space else None


def _starts_at_parameter(address: Expr) -> bool:
    """Whether a number is a kernel's parameter plus an offset. PTX does not say what is a pointer."""
    terms = linear(address).terms.items()
    return any(term.op == "input" and factor == 1 for term, factor in terms) and not place_of(address)


def reading_guards(site: Site) -> Guards:
    """The conditions under which a copy reads its source at all."""
    if ignore := value_of(site, Role.IGNORE_SRC):
        return (*site.guards, negate(ignore.expr))
    size = value_of(site, Role.SRC_SIZE)
    return site.guards if size is None or size.expr.constant else (*site.guards, truth(size.int32))
