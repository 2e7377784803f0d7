from collections.abc import Iterator
from itertools import islice

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.address import Place, bases
from cudabuiltins.model.residues import residue
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Operand, Site
from cudabuiltins.rules.alignment import (
    ADDRESSES,
    Access,
    Remainder,
    accesses,
    is_placeholder,
    known_alignment,
    needed_alignment,
    remainders,
)
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import declared


@rule(Severity.ERROR, Stage.VALUES, *ADDRESSES)
def misaligned_address(site: Site, _: Target) -> Iterator[Fault]:
    """An address is not aligned as its operation needs.

    A non-bulk copy needs both addresses aligned to its size, a bulk copy to 16, a tensor copy's buffer to 128
    and a barrier to 8. The usual cause is a row that is padded by one element. The GPU faults, or with a
    `src_size` reads the wrong bytes. If the array itself is under-aligned, so that luck could still make the
    address right, this is a warning.

    ```cuda bad
    __shared__ __align__(16) float tile[32][17];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x][0], src);
    ```
    ```cuda good
    __shared__ __align__(16) float tile[32][20];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x][0], src);
    ```
    """

    def is_suspect(operand: Operand) -> bool:
        aligned = dict.fromkeys(bases(operand.value.expr), 0)
        return (
            bool(aligned)
            and residue(operand.value.expr, aligned).modulo(needed_alignment(site, operand)) != 0
        )

    for access in accesses(site, is_suspect):
        if fault := _judge(site, access, needed_alignment(site, access.operand)):
            yield fault


def _judge(site: Site, access: Access, need: int) -> Fault | None:
    operand, place, case = access
    if place.base.op not in ("object", "input"):
        return None
    found = list(islice(remainders(site, place.offset, case.conditions, need), 2))
    wrong = next((each for each in found if each.value), None)
    if wrong is None or is_placeholder(case, wrong):
        return None
    # Whatever the base is, it cannot mend two different remainders.
    is_proved = len(found) > 1 or wrong.value % min(_base_alignment(place), need) != 0
    if not (is_proved or place.storage):
        return None
    return Fault(
        f"`{operand.role}` must be aligned to {need} bytes, "
        f"but is {_amount(wrong, need)} into {place.name}{wrong.where}",
        f"make every pitch, offset and padding on the way to it a multiple of {need} bytes",
        operand.value,
        declared(place),
        None if is_proved else Severity.WARNING,
    )


def _base_alignment(place: Place) -> int:
    return (place.storage and known_alignment(place.storage)) or 1


def _amount(offset: Remainder, need: int) -> str:
    return (
        f"{offset.value} bytes past a multiple of {need}" if offset.whole is None else f"{offset.whole} bytes"
    )
