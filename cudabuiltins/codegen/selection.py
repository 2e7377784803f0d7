"""Finds the intrinsic that is equivalent to a Site's instruction."""

from functools import cache, lru_cache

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


@cache
def _released() -> list[tuple[Intrinsic, frozenset[str], frozenset[str]]]:
    """Each intrinsic, with the qualifiers that it always has and those that it may have."""
    table = []
    for intrinsic in (each for each in all_intrinsics() if each.released):
        least = canonical(intrinsic.instruction([]))
        table.append((intrinsic, least, least.union(*(slot.selects for slot in intrinsic.slots))))
    return table


def intrinsic_for(site: Site, with_src_size: bool, target: Target) -> Intrinsic | None:
    words = canonical(site.instruction)
    roles = {operand.role for operand in site.operands} - {Role.RESULT}
    for intrinsic, least, most in _released():
        if not least <= words <= most:
            continue
        taken = {slot.role for slot in intrinsic.slots}
        if intrinsic.size:
            if intrinsic.size != site.size or (Role.SRC_SIZE in taken) != with_src_size:
                continue
            taken |= {Role.SIZE, Role.SRC_SIZE}
        if roles <= taken and (Role.TIME_HINT in roles) == (Role.TIME_HINT in taken):
            features = match_opcode(intrinsic.instruction([])).features
            if all(feature.requires.met_by(target) for feature in features):
                return intrinsic
    return None
