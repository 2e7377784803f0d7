"""Finds the intrinsic that is equivalent to a Site's instruction."""

from functools import cache, lru_cache
from typing import NamedTuple

from cudabuiltins.isa.forms import CTA, MULTICAST, MULTICAST_16, REPORTS
from cudabuiltins.isa.intrinsics import Intrinsic, all_intrinsics
from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.site import Site
from cudabuiltins.ptx.opcodes import match_opcode

_DEFAULTS = frozenset({"tile", "weak", REPORTS[0], "layout::v0"})
_MBARRIER_DEFAULTS = frozenset({"release", "acquire", "cta"})


@lru_cache(maxsize=4096)
def canonical(instruction: str) -> frozenset[str]:
    """An instruction's title and qualifiers, the same for all the ways to write one meaning."""
    form, qualifiers, _, _ = match_opcode(instruction)
    assert form
    words = {MULTICAST if word == MULTICAST_16 else word for word in qualifiers} - _DEFAULTS
    if "mbarrier." in form.name:
        words = {"shared" if word == CTA else word for word in words} - _MBARRIER_DEFAULTS
    if form.name in ("mbarrier.expect_tx", "mbarrier.complete_tx"):
        words.discard("relaxed")
    return frozenset({form.title.replace(CTA, "shared"), *words})


class _Candidate(NamedTuple):
    intrinsic: Intrinsic
    always: frozenset[str]  # the qualifiers that its instruction always has
    at_most: frozenset[str]  # those, and the ones that its arguments can select


@cache
def _released() -> list[_Candidate]:
    table = []
    for intrinsic in all_intrinsics():
        if intrinsic.released:
            always = canonical(intrinsic.instruction([]))
            selectable = [slot.selects for slot in intrinsic.slots]
            table.append(_Candidate(intrinsic, always, always.union(*selectable)))
    return table


def intrinsic_for(site: Site, with_src_size: bool, target: Target) -> Intrinsic | None:
    words = canonical(site.instruction)
    for intrinsic, always, at_most in _released():
        fits = always <= words <= at_most and _takes_operands(intrinsic, site, with_src_size)
        if fits and _is_available(intrinsic, target):
            return intrinsic
    return None


def _takes_operands(intrinsic: Intrinsic, site: Site, with_src_size: bool) -> bool:
    given = {operand.role for operand in site.operands} - {Role.RESULT}
    taken = {slot.role for slot in intrinsic.slots}
    if intrinsic.size:
        if intrinsic.size != site.size or (Role.SRC_SIZE in taken) != with_src_size:
            return False
        taken |= {Role.SIZE, Role.SRC_SIZE}
    return given <= taken and (Role.TIME_HINT in given) == (Role.TIME_HINT in taken)


def _is_available(intrinsic: Intrinsic, target: Target) -> bool:
    features = match_opcode(intrinsic.instruction([])).features
    return all(feature.requires.met_by(target) for feature in features)
