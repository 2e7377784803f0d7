from collections.abc import Iterator

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.address import storages
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.alignment import ADDRESSES, Access, accesses
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import breach, declared, reading_guards


@rule(Severity.ERROR, Stage.VALUES, *ADDRESSES)
def buffer_overrun(site: Site, _: Target) -> Iterator[Fault]:
    """An operation reaches outside a declared array.

    A copy always writes its whole size, whatever its `src_size`. It reads only `src_size` bytes. In MLIR,
    each index must also lie within its own dimension.

    ```cuda bad
    __shared__ __align__(16) float tile[32][16];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x][16], src);
    ```
    ```cuda good
    __shared__ __align__(16) float tile[32][16];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x][12], src);
    ```
    """
    if fault := _index_out_of_bounds(site):
        yield fault
        return
    for access in accesses(site, lambda operand: any(each.size for each in storages(operand.value.expr))):
        if fault := _overrun(site, access):
            yield fault


def _index_out_of_bounds(site: Site) -> Fault | None:
    for role, index, limit in site.bounds:
        guards = reading_guards(site) if role is Role.SRC else None
        if found := breach(site, index.expr, 0, limit - 1, guards):
            message = f"an index of `{role}` {found.phrase}, outside its dimension of {limit}"
            return Fault(message, "mend the index, or guard the operation", index)
    return None


def _overrun(site: Site, access: Access) -> Fault | None:
    operand, place, case = access
    length, size = _length(site, operand.role), place.storage and place.storage.size
    if not (size and length):
        return None
    found = breach(site, place.offset, 0, size - length, case.conditions)
    if found is None or (case.merged and found.value < 0):
        return None
    return Fault(
        f"`{operand.role}` overruns {place.name}, which has {size} bytes: "
        f"the offset {found.phrase}, and {length} bytes are accessed",
        "enlarge the array, or mend the index",
        operand.value,
        declared(place),
    )


def _length(site: Site, role: Role) -> int | None:
    """The fewest bytes that are accessed."""
    if role is Role.BARRIER:
        return 8
    shortened = site.operand(Role.SRC_SIZE) if role is Role.SRC else None
    if site.has("ignore_oob") and role is Role.SRC:
        return None
    if shortened:
        return min(max(shortened.value.int32.constant or 1, 1), site.size or 1)
    return max(site.box_bytes, 1) if site.has("tensor") else max(site.size or 0, 0)
