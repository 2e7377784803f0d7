from collections.abc import Iterator

from cudabuiltins.isa.operations import Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.address import Place, storages
from cudabuiltins.model.cases import Case
from cudabuiltins.model.expr import Storage
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Operand, Site
from cudabuiltins.model.source import Edit
from cudabuiltins.rules.advice import as_aligned, is_in_source
from cudabuiltins.rules.alignment import ADDRESSES, accesses, known_alignment, needed_alignment
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import declared


@rule(Severity.NOTE, Stage.VALUES, *ADDRESSES)
def under_aligned_buffer(site: Site, _: Target) -> Iterator[Fault]:
    """A buffer is declared with less alignment than its operation needs.

    It is often aligned by luck, since the first shared array starts at a round address. One that follows
    another array may not be. In PTX and IR, which a compiler may have written, a buffer gets one note, and
    dynamic shared memory none.

    ```cuda bad
    __shared__ float tile[128];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, src);
    ```
    ```cuda good
    __shared__ __align__(16) float tile[128];
    __nvvm_cp_async_cg_shared_global_16((SHARED void *)tile, src);
    ```
    """

    def is_suspect(operand: Operand) -> bool:
        return any(
            0 < (each.align or 0) < needed_alignment(site, operand) for each in storages(operand.value.expr)
        )

    for operand, place, case in accesses(site, is_suspect):
        need, storage = needed_alignment(site, operand), place.storage
        if not (storage and _is_advised_on(site, storage)) or _is_tested(place, case):
            continue
        known = known_alignment(storage)
        if known and known < need:
            yield Fault(
                f"{place.name} is declared with an alignment of {known}, but `{operand.role}` needs {need}",
                f"declare it {as_aligned(site, need)}",
                operand.value,
                declared(place),
                cause=None if is_in_source(site) else (storage, need),
                edit=_realigned(storage, need),
            )


def _realigned(storage: Storage, need: int) -> Edit | None:
    if storage.specifiers is None:
        return None
    span, written = storage.specifiers
    return Edit(span, written, f"__shared__ __align__({need})")


def _is_advised_on(site: Site, storage: Storage) -> bool:
    """A compiler such as Triton lays dynamic shared memory out itself, from a start that it knows."""
    return storage.space is not Space.LOCAL and (is_in_source(site) or storage.size is not None)


def _is_tested(place: Place, case: Case) -> bool:
    """Whether a guard looks at the buffer's address, as a test of its alignment does."""
    tests = (guard for guard in case.conditions if all(atom.op != "load" for atom in guard.atoms))
    return any(place.base in guard.atoms for guard in tests)
