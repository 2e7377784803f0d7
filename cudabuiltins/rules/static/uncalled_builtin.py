from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def uncalled_builtin(site: Site, _: Target) -> Iterator[Fault]:
    """A builtin is named but not called.

    A builtin has no address, so it cannot be stored or passed. Without its parentheses it does nothing.

    ```cuda bad
    __nvvm_cp_async_wait_all;
    ```
    ```cuda good
    __nvvm_cp_async_wait_all();
    ```
    """
    if site.call and site.call.builtin and not site.call.called:
        yield Fault(
            "builtin functions must be directly called",
            f"call it as `{site.call.builtin.usage}`, inside a lambda if you need a value to pass",
        )
