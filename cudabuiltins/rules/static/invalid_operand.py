from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def invalid_operand(site: Site, _: Target) -> Iterator[Fault]:
    """An operand has the wrong shape or width, or names nothing.

    Data operands must have exactly the right width. With `.L2::cache_hint`, a copy's last operand is the
    64-bit policy.

    ```cuda bad
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "l"((long)n));
    ```
    ```cuda good
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(n));
    ```
    """
    return flaws(site, "invalid-operand")
