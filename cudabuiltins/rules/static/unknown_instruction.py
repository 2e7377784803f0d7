from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def unknown_instruction(site: Site, _: Target) -> Iterator[Fault]:
    """There is no PTX instruction, LLVM intrinsic or MLIR op by that name.

    There is no `cp.async.bulk.wait_all`, for one.

    ```cuda bad
    asm volatile("cp.async.bulk.wait_all;");
    ```
    ```cuda good
    asm volatile("cp.async.bulk.wait_group 0;");
    ```
    """
    return flaws(site, "unknown-instruction")
