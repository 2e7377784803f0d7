from collections.abc import Iterator

from cudabuiltins.isa.operations import MBARRIER_LIMIT, Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import breach, value_of


@rule(Severity.ERROR, Stage.VALUES, Role.EXPECTED, Role.COUNT)
def barrier_count_out_of_range(site: Site, _: Target) -> Iterator[Fault]:
    """An mbarrier's arrival count is not within 1 to 2^20 - 1.

    That holds for the count that `init` expects of each phase, and for the count of one arrive. With
    `.layout::v1` the limit is 511.

    ```cuda bad
    __nvvm_mbarrier_init_shared(bar, 0);
    ```
    ```cuda good
    __nvvm_mbarrier_init_shared(bar, 128);
    ```
    """
    for role, what, cure in (
        (Role.EXPECTED, "the barrier's expected count", "pass the number of arrivals that complete a phase"),
        (
            Role.COUNT,
            "the arrive's count",
            "pass the number of arrivals that it stands for, or skip the arrive",
        ),
    ):
        value = value_of(site, role)
        limit = 511 if site.has("layout::v1") else MBARRIER_LIMIT
        if value and (found := breach(site, value.int32, 1, limit)):
            yield Fault(f"{what} {found.phrase}, outside the range 1 to {limit}", cure, value)
