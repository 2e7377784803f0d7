from collections.abc import Iterator

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.expr import CONDITIONS
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Category, Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import value_of


@rule(Severity.WARNING, Stage.VALUES, Role.SRC_SIZE)
def boolean_src_size(site: Site, _: Target) -> Iterator[Fault]:
    """A copy's `src_size` is a truth value.

    `src_size` counts bytes and is no predicate: `true` reads one byte and fills the rest with zeros.

    ```cuda bad
    __nvvm_cp_async_cg_shared_global_16(dst, src, n > 0);
    ```
    ```cuda good
    __nvvm_cp_async_cg_shared_global_16(dst, src, n > 0 ? 16 : 0);
    ```
    """
    value = value_of(site, Role.SRC_SIZE)
    if value and (value.type.category is Category.BOOL or value.expr.op in CONDITIONS):
        yield Fault(
            "`src_size` is a `bool`, so `true` copies one byte and fills the rest with zeros",
            f"pass a count of bytes: `condition ? {site.size or 'size'} : 0`",
            value,
        )
