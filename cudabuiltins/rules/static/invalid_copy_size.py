from collections.abc import Iterator

from cudabuiltins.isa.operations import COPY_SIZES, Kind, Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import value_of


@rule(Severity.ERROR, Stage.VALUES, Role.SIZE)
def invalid_copy_size(site: Site, _: Target) -> Iterator[Fault]:
    """A non-bulk copy's size is not 4, 8 or 16, or it is not 16 with `.cg`.

    To read fewer bytes, keep the size and pass a `src_size`.

    ```cuda bad
    asm volatile("cp.async.cg.shared.global [%0], [%1], 8;" ::"r"(to), "l"(from));
    ```
    ```cuda good
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(to), "l"(from));
    ```
    """
    value, size = value_of(site, Role.SIZE), site.size
    if site.kind is not Kind.COPY or value is None or size is None:
        return
    if size not in COPY_SIZES:
        cure = (
            "split it into several copies"
            if size > 16
            else "round it up and pass a `src_size`, or copy it with a load and a store"
        )
        yield Fault(f"the copy's size is {size}, but must be 4, 8 or 16 bytes", cure, value)
    elif size != 16 and site.has("cg"):
        yield Fault(
            f"the copy's size is {size}, but a `.cg` copy moves 16 bytes only",
            "use `.ca`, or copy 16 bytes",
            value,
        )
