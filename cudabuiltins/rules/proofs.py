"""Proofs about operands, which several rules share."""

from functools import lru_cache
from math import inf
from typing import NamedTuple

from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.model.address import Place, bases, place_of
from cudabuiltins.model.cases import cases
from cudabuiltins.model.expr import ZERO, Expr, negate, truth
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
def _breach(expr: Expr, given: Guards, block: Block | None, low: float, high: float) -> Breach | None:
    for case in cases(expr, given):
        guards = case.conditions
        known = facts_of(guards).range(case.expr)
        # `int n = -1; if (...) n = ...;` marks a value that other code keeps from being used.
        if known.within(low, high) or (case.merged and known.high < min(low, 1)):
            continue
        if known.low > high or known.high < low:
            value = int(known.low if known.low > high else known.high)
            bound = "" if known.low == known.high else "at least " if value > high else "at most "
            return Breach(value, f"{'can be' if case.choices else 'is'} {bound}{value}")
        if is_opaque(case.expr) or not is_decided(case.expr, block):
            continue
        if facts_of((*guards, *thread_limits(block))).range(case.expr).within(low, high):
            continue
        for witness in witnesses(case.expr, guards, block):
            exact = residue(case.expr, witness).exact
            if exact is not None and not low <= exact <= high:
                return Breach(exact, f"is {exact}{describe(witness, expr)}")
    return None


def value_of(site: Site, role: Role) -> Value | None:
    """The operand with this role, if it is written out."""
    operand = site.operand(role)
    return operand.value if operand and not operand.implicit else None


def whereabouts(place: Place) -> str:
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
    needed = Space.SHARED if operand.role is Role.BARRIER or operand.space is Space.CLUSTER else operand.space
    if needed in (None, Space.GENERIC) or _spaces(operand.value.expr) <= {None, needed}:
        return None
    found = [place_of(case.expr) for case in cases(operand.value.expr, site.guards)]
    wrong = [place for place in found if place and place.space not in (None, needed)]
    if operand.role is Role.SRC and not facts_of(reading_guards(site)).possible:
        return None
    # One arm of a choice may be a dummy that goes with a `src_size` of 0.
    excused = len(wrong) < len(found) and operand.role is Role.SRC and reading_guards(site) != site.guards
    return wrong[0] if wrong and not excused else None


def swapped(site: Site) -> tuple[Place, Place] | None:
    """The destination and the source, if each is where the other should be."""
    dst, src = site.operand(Role.DST), site.operand(Role.SRC)
    first, second = dst and misplaced(site, dst), src and misplaced(site, src)
    if dst and second and not first and dst.space is second.space:  # PTX does not say what is a pointer.
        base = dst.value.expr
        if any(
            term.op == "input" and factor == 1 for term, factor in linear(base).terms.items()
        ) and not place_of(base):
            return Place(base, ZERO, Space.GLOBAL), second
    if dst and src and first and second and first.space is src.space:
        return (first, second) if second.space is dst.space or dst.space is Space.CLUSTER else None
    return None


def reading_guards(site: Site) -> Guards:
    """The conditions under which a copy reads its source at all."""
    if ignore := value_of(site, Role.IGNORE_SRC):
        return (*site.guards, negate(ignore.expr))
    size = value_of(site, Role.SRC_SIZE)
    return site.guards if size is None or size.expr.constant else (*site.guards, truth(size.int32))
