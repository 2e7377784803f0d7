from collections.abc import Iterator

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import breach, value_of


@rule(Severity.ERROR, Stage.VALUES, Role.LEFT, Role.RIGHT)
def ignored_bytes_out_of_range(site: Site, _: Target) -> Iterator[Fault]:
    """A byte count of `.ignore_oob` is not within 0 to 15.

    It excuses only the part of the first and the last 16 bytes that lies outside the source.

    ```cuda bad
    asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob"
                 " [%0], [%1], 64, 0, 16, [%2];" ::"r"(to), "l"(from), "r"(n));
    ```
    ```cuda good
    asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob"
                 " [%0], [%1], 64, 0, 12, [%2];" ::"r"(to), "l"(from), "r"(n));
    ```
    """
    for role in (Role.LEFT, Role.RIGHT):
        value = value_of(site, role)
        if value and (found := breach(site, value.int32, 0, 15)):
            cure = "shorten the copy by whole 16-byte units, and ignore only what is left"
            yield Fault(
                f"the count of bytes ignored on the {role} {found.phrase}, outside the range 0 to 15",
                cure,
                value,
            )
