from collections.abc import Iterator

from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import declared, swapped, value_of


@rule(Severity.ERROR, Stage.VALUES, Role.DST)
def swapped_operands(site: Site, _: Target) -> Iterator[Fault]:
    """A copy's destination and source are the wrong way round.

    The destination comes first, as in `memcpy`. `cp.async` only ever copies from global to shared memory.

    ```cuda bad
    __global__ void kernel(float4 *in) {
      __shared__ float4 tile[32];
      __nvvm_cp_async_cg_shared_global_16((SHARED void *)in, (GLOBAL void *)tile);
      __nvvm_cp_async_wait_all();
    }
    ```
    ```cuda good
    __global__ void kernel(float4 *in) {
      __shared__ float4 tile[32];
      __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, (GLOBAL void *)in);
      __nvvm_cp_async_wait_all();
    }
    ```
    """
    if pair := swapped(site):
        dst, src = pair
        other = Space.GLOBAL if src.space is Space.SHARED else Space.SHARED
        yield Fault(
            "the destination and the source are swapped: "
            f"`dst` is in {other} memory and `src` in {src.space} memory",
            f"pass the {src.space} address first, as the destination",
            value_of(site, Role.DST),
            declared(dst) + declared(src),
        )
