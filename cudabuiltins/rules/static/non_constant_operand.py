from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule
from cudabuiltins.rules.conversions import arguments


@rule(Severity.ERROR, Stage.WRITTEN)
def non_constant_operand(site: Site, _: Target) -> Iterator[Fault]:
    """An operand that is encoded in the instruction is not a constant.

    A function's parameter is never a constant, even if it is `const` and the function is always inlined.
    In plain C, neither is a `const` variable.

    ```cuda bad
    __nvvm_cp_async_wait_group(n);
    ```
    ```cuda good
    constexpr int stages = 3;
    __nvvm_cp_async_wait_group(stages - 2);
    ```
    """
    yield from flaws(site, "non-constant-operand")
    for argument in arguments(site):
        if argument.param.immediate and argument.value.is_constant is False and argument.mismatch is None:
            ways = "a macro or an enumerator" if argument.plain_c else "a `constexpr` or a template parameter"
            yield Fault(
                f"argument to '{site.name}' must be a constant integer",
                f"the count is part of the instruction; make it {ways}",
                argument.value,
            )
