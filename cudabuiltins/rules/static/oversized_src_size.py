from collections.abc import Iterator

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import breach, value_of


@rule(Severity.ERROR, Stage.VALUES, Role.SRC_SIZE)
def oversized_src_size(site: Site, _: Target) -> Iterator[Fault]:
    """A copy is told to read more bytes than it moves.

    `src_size` shortens a copy and fills the rest with zeros. A larger value than the copy's size is
    undefined. ptxas refuses a literal one; in a register it raises no fault, and an H200 takes it modulo
    the size, so that 20 of 16 reads 4 bytes.

    ```cuda bad
    __nvvm_cp_async_ca_shared_global_8(dst, src, 12);
    ```
    ```cuda good
    __nvvm_cp_async_ca_shared_global_8(dst, src, 8);
    ```
    """
    value, size = value_of(site, Role.SRC_SIZE), site.size
    if value and size and (found := breach(site, value.int32, high=size)):
        yield Fault(
            f"`src_size` {found.phrase}, but the copy moves only {size} bytes",
            f"keep it within 0 to {size}; more bytes need a larger copy or several",
            value,
        )
