from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.conversions import Mismatch, arguments


@rule(Severity.ERROR, Stage.WRITTEN)
def discarded_qualifier(site: Site, _: Target) -> Iterator[Fault]:
    """A pointer to `const` is passed where the builtin writes, or a pointer to `volatile` anywhere.

    C++ refuses the call. C only warns, so there this is a warning.

    ```cuda bad
    __nvvm_cp_async_cg_shared_global_16((const SHARED void *)dst, src);
    ```
    ```cuda good
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)dst, src);
    ```
    """
    for argument in arguments(site):
        if argument.mismatch is Mismatch.QUALIFIER:
            if argument.value.type.const and not argument.param.const:
                cure = f"the builtin writes through `{argument.param.role}`; drop the `const`"
            else:
                cure = f"cast the `volatile` away: `({argument.wanted})`"
            fault = Fault(argument.refusal, cure, argument.value, replacement=argument.cast)
            if argument.plain_c:
                fault = fault._replace(
                    message=f"{argument.passing} discards qualifiers", severity=Severity.WARNING
                )
            yield fault
