from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule
from cudabuiltins.rules.conversions import builtin_call


@rule(Severity.ERROR, Stage.WRITTEN)
def too_few_arguments(site: Site, _: Target) -> Iterator[Fault]:
    """A builtin or an instruction is given fewer arguments than it needs.

    A copy needs a destination and a source. Only its third argument, `src_size`, may be left out.

    ```cuda bad
    __nvvm_cp_async_ca_shared_global_16(dst);
    ```
    ```cuda good
    __nvvm_cp_async_ca_shared_global_16(dst, src);
    ```
    """
    yield from flaws(site, "too-few-arguments")
    if not (call := builtin_call(site)):
        return
    builtin, given = call
    least = builtin.required
    if len(given) < least:
        expected = f"at least {least}" if least < len(builtin.params) else least
        yield Fault(
            f"too few arguments to function call, expected {expected}, have {len(given)}",
            f"call it as `{builtin.usage}`",
        )
