from collections.abc import Iterator

from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.advice import as_shared
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import declared, misplaced, swapped, whereabouts


@rule(Severity.ERROR, Stage.VALUES)
def wrong_memory_space(site: Site, _: Target) -> Iterator[Fault]:
    """An address is converted to a space that its object does not live in.

    A cast changes a pointer's type and moves nothing. Clang does not compare it with the object: older
    releases crash in the back end, and Clang 22 emits a copy through registers that nothing wrote.

    ```cuda bad
    float4 tile[4];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, src);
    ```
    ```cuda good
    __shared__ float4 tile[4];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, src);
    ```
    """
    if swapped(site):
        return
    for operand in site.operands:
        if operand.role is not Role.BARRIER and (place := misplaced(site, operand)):
            if operand.space is Space.GLOBAL:
                cure = "it reaches global memory only; use ordinary loads and stores for other memory"
            elif operand.space is Space.CONSTANT:
                cure = "leave out `.const`, and pass a generic address"
            else:
                cure = f"use a buffer that is declared {as_shared(site)}"
            yield Fault(
                f"`{operand.role}` must be in {operand.space} memory, but {whereabouts(place)}",
                cure,
                operand.value,
                declared(place),
            )
