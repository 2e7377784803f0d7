from collections.abc import Iterator

from cudabuiltins.isa.operations import Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.address import storages
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Operand, Site
from cudabuiltins.rules.alignment import ADDRESSES, accesses, known_alignment, needed_alignment
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import declared


@rule(Severity.NOTE, Stage.VALUES, *ADDRESSES)
def under_aligned_buffer(site: Site, _: Target) -> Iterator[Fault]:
    """A buffer is declared with less alignment than its operation needs.

    It is often aligned by luck, since the first shared array starts at a round address. One that follows
    another array may not be.

    ```cuda bad
    __shared__ float tile[128];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, src);
    ```
    ```cuda good
    __shared__ __align__(16) float tile[128];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, src);
    ```
    """

    def is_suspect(operand: Operand) -> bool:
        return any(
            0 < (each.align or 0) < needed_alignment(site, operand) for each in storages(operand.value.expr)
        )

    for operand, place, _case in accesses(site, is_suspect):
        need, storage = needed_alignment(site, operand), place.storage
        known = storage and storage.space is not Space.LOCAL and known_alignment(storage)
        if known and known < need:
            message = (
                f"{place.name} is declared with an alignment of {known}, but `{operand.role}` needs {need}"
            )
            yield Fault(message, f"declare it `__align__({need})`", operand.value, declared(place))
