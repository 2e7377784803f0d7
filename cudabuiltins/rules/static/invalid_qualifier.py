from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def invalid_qualifier(site: Site, _: Target) -> Iterator[Fault]:
    """An instruction's qualifiers are unknown, missing or at odds with each other.

    They may come in any order, except that the destination's state space comes before the source's. Bulk
    copies take `.shared::cta` or `.shared::cluster`, and never a bare `.shared`.

    ```cuda bad
    asm volatile("cp.async.cg.global.shared [%0], [%1], 16;" ::"r"(to), "l"(from));
    ```
    ```cuda good
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
    ```
    """
    return flaws(site, "invalid-qualifier")
