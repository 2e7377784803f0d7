from collections.abc import Iterator

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import breach, value_of


@rule(Severity.WARNING, Stage.VALUES, Role.PENDING)
def negative_wait_count(site: Site, _: Target) -> Iterator[Fault]:
    """A `wait_group` count is below zero, so the wait does not wait.

    Clang and ptxas both accept it. ptxas encodes it as 63, which lets 63 groups stay in flight. The usual
    cause is `stages - 2` in a pipeline with one stage.

    ```cuda bad
    constexpr int stages = 1;
    __nvvm_cp_async_wait_group(stages - 2);
    ```
    ```cuda good
    constexpr int stages = 1;
    __nvvm_cp_async_wait_group(stages > 2 ? stages - 2 : 0);
    ```
    """
    value = value_of(site, Role.PENDING)
    if value and (found := breach(site, value.int32, low=0)):
        yield Fault(
            f"the number of groups left in flight {found.phrase}, so this does not wait at all",
            "pass 0 or more; 0 waits for every committed group",
            value,
        )
