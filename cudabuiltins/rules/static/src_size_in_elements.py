from collections.abc import Iterator

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.address import place_of
from cudabuiltins.model.cases import cases
from cudabuiltins.model.expr import CONDITIONS
from cudabuiltins.model.linear import linear
from cudabuiltins.model.ranges import facts_of
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site, Value
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import value_of


@rule(Severity.WARNING, Stage.VALUES, Role.SRC_SIZE)
def src_size_in_elements(site: Site, _: Target) -> Iterator[Fault]:
    """A `src_size` never exceeds the copy's count of elements, so it seems to count those.

    `src_size` counts bytes. Given 4 for four floats, a 16-byte copy reads one float and zero-fills the rest.

    ```cuda bad
    __shared__ __align__(16) float tile[4];
    int valid = max(0, min(n, 4));
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, src, valid);
    ```
    ```cuda good
    __shared__ __align__(16) float tile[4];
    int valid = max(0, min(n, 4));
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, src, 4 * valid);
    ```
    """
    value, size = value_of(site, Role.SRC_SIZE), site.size
    if value is None or not size or value.expr.constant is not None or value.expr.op in CONDITIONS:
        return
    element = _element(site, Role.SRC) or _element(site, Role.DST)
    if (
        element
        and facts_of(site.guards).range(value.int32).high * element == size
        and not _is_scaled(value, element)
    ):
        yield Fault(
            f"`src_size` is at most {size // element}, the copy's count of elements and not of bytes",
            f"multiply it by the element's size, {element}",
            value,
        )


def _is_scaled(value: Value, element: int) -> bool:
    """Whether a count was multiplied by the element's size after all."""
    return "sizeof" in value.text or all(
        factor % element == 0 for factor in linear(value.int32).terms.values()
    )


def _element(site: Site, role: Role) -> int:
    """The size of a buffer's elements, if the copy moves several and they are no bytes. Otherwise 0."""
    value = value_of(site, role)
    places = (place_of(case.expr) for case in cases(value.expr, site.guards)) if value else ()
    sizes = (getattr(place.base.data, "element", 0) for place in places if place)
    return next((size for size in sizes if 1 < size < (site.size or 0)), 0)
