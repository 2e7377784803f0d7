from collections.abc import Iterator

from cudabuiltins.isa.operations import Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule
from cudabuiltins.rules.conversions import Argument, Mismatch, arguments


@rule(Severity.ERROR, Stage.WRITTEN)
def wrong_address_space(site: Site, _: Target) -> Iterator[Fault]:
    """A pointer's type has the wrong address space.

    The builtins take pointers into address space 3 (shared) and 1 (global). An ordinary pointer is
    generic, even the address of a `__shared__` array, and never converts by itself. Only a C-style cast
    converts it; `static_cast` and `reinterpret_cast` are refused.

    ```cuda bad
    __shared__ float4 tile[32];
    __nvvm_cp_async_cg_shared_global_16(tile, src);
    ```
    ```cuda good
    __shared__ float4 tile[32];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, src);
    ```
    """
    yield from flaws(site, "wrong-address-space")
    wrong = [argument for argument in arguments(site) if argument.mismatch is Mismatch.SPACE]
    if len(wrong) == 2 and [each.value.type.space for each in wrong] == [Space.GLOBAL, Space.SHARED]:
        yield _fault(
            wrong[0], "swap the arguments: the shared destination comes first, then the global source"
        )
        return
    for argument in wrong:
        role, needed, given = argument.param.role, argument.param.space, argument.value.type.space
        if given is Space.GENERIC:
            yield _fault(argument, f"a generic pointer needs a C-style cast here: `({argument.wanted})`")
        else:
            yield _fault(
                argument, f"`{role}` must point to {needed} memory, not {given or 'any other'} memory"
            )


def _fault(argument: Argument, cure: str) -> Fault:
    message = f"{argument.passing} changes address space of pointer" if argument.plain_c else argument.refusal
    return Fault(message, cure, argument.value, replacement=argument.cast)
