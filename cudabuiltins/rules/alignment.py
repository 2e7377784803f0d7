"""Proofs that a number or an address is no multiple of what an operation needs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cudabuiltins.isa.operations import COPY_SIZES, Kind, Role, Space
from cudabuiltins.model.address import Place, place_of
from cudabuiltins.model.cases import Case, cases
from cudabuiltins.model.expr import Expr, Storage
from cudabuiltins.model.feasibility import is_feasible
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.residues import residue
from cudabuiltins.model.site import Operand, Site
from cudabuiltins.model.witness import describe, is_varying, witnesses
from cudabuiltins.rules.proofs import misplaced, reading_guards

ADDRESSES = (Role.DST, Role.SRC, Role.BARRIER)
#: Dynamic shared memory starts at a multiple of this, however it is declared.
_DYNAMIC_ALIGNMENT = 16
#: After this many witnesses that leave a remainder open, it is taken to depend on something unknown.
_MOST_UNDECIDED = 4


class Remainder(NamedTuple):
    value: int
    whole: int | None  # the number itself, if that is known
    where: str  # such as " for thread 4"


class Access(NamedTuple):
    """One way in which an operand addresses a known object."""

    operand: Operand
    place: Place
    case: Case


def accesses(site: Site, is_suspect: Callable[[Operand], bool]) -> Iterator[Access]:
    """Each way in which a suspect operand addresses a known object. A source counts only where read."""
    for operand in site.operands:
        if operand.role in ADDRESSES and is_suspect(operand) and not misplaced(site, operand):
            guards = reading_guards(site) if operand.role is Role.SRC else site.guards
            for case in cases(operand.value.expr, guards):
                if place := place_of(case.expr):
                    yield Access(operand, place, case)


def needed_alignment(site: Site, operand: Operand) -> int:
    if operand.role is Role.BARRIER:
        return 8
    if site.kind is Kind.COPY:
        return site.size if site.size and site.size in COPY_SIZES else 1
    if site.kind is Kind.MEMCPY:
        promised = (site.library and site.library.promised_alignment) or 1
        return promised if promised.bit_count() == 1 else 1
    return 128 if site.has("tensor") else 16


def known_alignment(storage: Storage) -> int | None:
    dynamic = storage.space is Space.SHARED and storage.size is None
    return max(storage.align, _DYNAMIC_ALIGNMENT) if dynamic and storage.align else storage.align


def remainders(site: Site, expr: Expr, guards: Guards, modulus: int) -> Iterator[Remainder]:
    """Each remainder that the number certainly takes when the operation runs."""
    always = residue(expr, {})
    if (remainder := always.modulo(modulus)) is not None:
        if remainder == 0 or is_feasible(guards):
            yield Remainder(remainder, always.exact, "")
    elif any(map(is_varying, expr.atoms)):
        yield from _witnessed_remainders(site, expr, guards, modulus)


def _witnessed_remainders(site: Site, expr: Expr, guards: Guards, modulus: int) -> Iterator[Remainder]:
    seen, undecided = set(), 0
    for witness in witnesses(expr, guards, site.outermost.block, large_problem=True):
        found = residue(expr, witness)
        remainder = found.modulo(modulus)
        if remainder is None:
            undecided += 1
            if undecided == _MOST_UNDECIDED:
                return
        elif remainder not in seen:
            if remainder and not is_feasible(guards):
                return
            seen.add(remainder)
            yield Remainder(remainder, found.exact, describe(witness, expr))


def is_placeholder(case: Case, found: Remainder) -> bool:
    """Whether a value is a variable's negative default, which other code keeps from being used."""
    return case.merged and (found.whole or 0) < 0


def not_multiple(site: Site, expr: Expr, modulus: int) -> str | None:
    """Words such as "is 24", if the number is provably no multiple of `modulus`."""
    for case in cases(expr, site.guards):
        for found in remainders(site, case.expr, case.conditions, modulus):
            if found.value and not is_placeholder(case, found):
                amount = f"{found.value} past a multiple of {modulus}" if found.whole is None else found.whole
                return f"{'can be' if case.choices else 'is'} {amount}{found.where}"
    return None
