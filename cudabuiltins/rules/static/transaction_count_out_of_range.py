from collections.abc import Iterator

from cudabuiltins.isa.operations import MBARRIER_LIMIT, Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import breach, value_of


@rule(Severity.ERROR, Stage.VALUES, Role.TX_COUNT)
def transaction_count_out_of_range(site: Site, _: Target) -> Iterator[Fault]:
    """An mbarrier's transaction count is not within 0 to 2^20 - 1.

    ptxas does not check it, even as a literal.

    ```cuda bad
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(to), "r"(1 << 20));
    ```
    ```cuda good
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(to), "r"(1 << 10));
    ```
    """
    value = value_of(site, Role.TX_COUNT)
    if value and (found := breach(site, value.int32, 0, MBARRIER_LIMIT)):
        cure = "pass the bytes that this phase's bulk copies move; spread more over several phases"
        yield Fault(
            f"the transaction count {found.phrase}, outside the range 0 to {MBARRIER_LIMIT}", cure, value
        )
