from collections.abc import Iterator

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import breach, value_of


@rule(Severity.ERROR, Stage.VALUES, Role.SRC_SIZE)
def negative_src_size(site: Site, _: Target) -> Iterator[Fault]:
    """A copy's `src_size` is below zero.

    The hardware reads it as a huge unsigned number, which is undefined. It does not mean "nothing": on an
    H200, -4 of 16 reads 12 bytes.

    ```cuda bad
    __nvvm_cp_async_cg_shared_global_16(dst, src, -4);
    ```
    ```cuda good
    __nvvm_cp_async_cg_shared_global_16(dst, src, 0);
    ```
    """
    value = value_of(site, Role.SRC_SIZE)
    if value and (found := breach(site, value.int32, low=0)):
        yield Fault(
            f"`src_size` {found.phrase}, and a negative count of bytes is undefined",
            "clamp it with `max(..., 0)`; 0 reads nothing and writes zeros",
            value,
        )
