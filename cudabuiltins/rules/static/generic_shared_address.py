from collections.abc import Iterator

from cudabuiltins.isa.operations import Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.address import place_of
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Category, Site, Spelling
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
    for operand in site.operands if site.spelling in (Spelling.ASM, Spelling.PTX) else ():
        if operand.space not in (Space.SHARED, Space.CLUSTER) or misplaced(site, operand):
            continue
        value = operand.value
        place = place_of(value.expr)
        typed = value.type.category is Category.POINTER and value.type.space is Space.GENERIC
        if place and (place.window is Space.GENERIC or (place.window is None and typed)):
            yield Fault(
                f"`{operand.role}` is a generic pointer, not a shared address; it works only by accident",
                "convert it with `__cvta_generic_to_shared`, or in PTX with `cvta.to.shared`",
                value,
            )
