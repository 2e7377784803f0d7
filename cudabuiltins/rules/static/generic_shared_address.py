from collections.abc import Iterator

from cudabuiltins.isa.operations import Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.address import place_of
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Category, Operand, Site, Spelling, Value
from cudabuiltins.rules.advice import is_in_source
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import misplaced


@rule(Severity.WARNING, Stage.VALUES)
def generic_shared_address(site: Site, _: Target) -> Iterator[Fault]:
    """A generic pointer is used where an address within shared memory belongs.

    `.shared` instructions take an offset into shared memory. A generic pointer works by accident on today's
    chips, where its low 32 bits are that offset. Nothing promises so.

    ```cuda bad
    __shared__ float4 tile[32];
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 ::"l"(tile), "l"(from));
    ```
    ```cuda good
    __shared__ float4 tile[32];
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 ::"l"(__cvta_generic_to_shared(tile)), "l"(from));
    ```
    """
    if site.spelling not in (Spelling.ASM, Spelling.PTX):
        return
    conversion = "`__cvta_generic_to_shared`" if is_in_source(site) else "`cvta.to.shared`"
    for operand in site.operands:
        if (
            operand.space in (Space.SHARED, Space.CLUSTER)
            and _is_generic(operand.value)
            and not misplaced(site, operand)
        ):
            yield Fault(
                f"`{operand.role}` is a generic pointer, not a shared address; it works only by accident",
                f"convert it with {conversion}",
                operand.value,
                replacement=_converted(site.origin.operand(operand.role)),
            )


def _converted(operand: Operand | None) -> str | None:
    """The cure, for a pointer that is into a shared array for every caller, and has no other use."""
    if operand is None or operand.space is not Space.SHARED or operand.bits != 64:
        return None
    value, place = operand.value, place_of(operand.value.expr)
    is_plain_pointer = value.type.space is Space.GENERIC and not value.type.volatile
    if place and place.space is Space.SHARED and is_plain_pointer and value.is_used_once:
        return f"__cvta_generic_to_shared({value.text})"
    return None


def _is_generic(address: Value) -> bool:
    place = place_of(address.expr)
    if place is None or place.window is not None:
        return place is not None and place.window is Space.GENERIC
    return address.type.category is Category.POINTER and address.type.space is Space.GENERIC
