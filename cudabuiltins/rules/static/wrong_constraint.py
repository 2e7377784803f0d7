from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def wrong_constraint(site: Site, _: Target) -> Iterator[Fault]:
    """An asm constraint's width is not that of its C operand.

    nvcc refuses it. Clang says nothing, and cuts or widens the value: a pointer under `"r"` loses its upper
    half.

    ```cuda bad
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "r"(from));
    ```
    ```cuda good
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
    ```
    """
    return flaws(site, "wrong-constraint")
