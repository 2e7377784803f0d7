from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def malformed_ptx(site: Site, _: Target) -> Iterator[Fault]:
    """An instruction is not well-formed PTX.

    Clang copies an asm template through unread, so only ptxas would notice. An address is a register or a
    variable, plus at most a constant.

    ```cuda bad
    asm volatile("cp.async.commit_group");
    ```
    ```cuda good
    asm volatile("cp.async.commit_group;");
    ```
    """
    return flaws(site, "malformed-ptx")
