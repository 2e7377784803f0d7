from collections.abc import Iterator

from cudabuiltins.isa.operations import BULK_LIMIT, Kind, Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.alignment import needed_alignment, not_multiple
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import breach, value_of


@rule(Severity.ERROR, Stage.VALUES, Role.SIZE)
def invalid_bulk_size(site: Site, _: Target) -> Iterator[Fault]:
    """A bulk operation's size is no multiple of 16, or is out of range.

    ptxas checks only a literal. On an H200 a size of 24 copies 16 bytes, and its barrier never completes.
    The size of a `memcpy_async` must likewise be a multiple of the alignment that it promises.

    ```cuda bad
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 24;" ::"l"(from), "r"(to));
    ```
    ```cuda good
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 32;" ::"l"(from), "r"(to));
    ```
    """
    value = value_of(site, Role.SIZE)
    if value is None or site.kind is Kind.COPY:
        return
    unit = needed_alignment(site, site.operands[0])
    if site.kind is not Kind.MEMCPY and (found := breach(site, value.int32, 0, BULK_LIMIT)):
        yield Fault(
            f"the size {found.phrase}, outside the range 0 to {BULK_LIMIT}",
            "pass the number of bytes to copy",
            value,
        )
    elif phrase := not_multiple(site, value.expr, unit):
        cure = "count bytes and not elements; pad the buffers, or copy the tail another way"
        yield Fault(f"the size {phrase}, but must be a multiple of {unit} bytes", cure, value)
