from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule
from cudabuiltins.rules.conversions import builtin_call


@rule(Severity.ERROR, Stage.WRITTEN)
def too_many_arguments(site: Site, _: Target) -> Iterator[Fault]:
    """A builtin or an instruction is given more arguments than it takes.

    A copy takes a destination, a source and an optional `src_size`. The size of the copy is part of the
    builtin's name, and no builtin takes a cache hint or a predicate. Every other builtin takes an exact
    number of arguments.

    ```cuda bad
    __nvvm_cp_async_ca_shared_global_16(dst, src, 16, 8);
    ```
    ```cuda good
    __nvvm_cp_async_ca_shared_global_16(dst, src, 8);
    ```
    """
    yield from flaws(site, "too-many-arguments")
    if not (call := builtin_call(site)):
        return
    builtin, given = call
    most = len(builtin.params)
    if len(given) > most:
        expected = f"at most {most}" if builtin.required < most else most
        size = "; the size of the copy is in the name" if builtin.size else ""
        yield Fault(
            f"too many arguments to function call, expected {expected}, have {len(given)}",
            f"call it as `{builtin.usage}`{size}",
            given[most],
        )
