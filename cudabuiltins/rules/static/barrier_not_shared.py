from collections.abc import Iterator

from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.address import place_of
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Operand, Site, Spelling
from cudabuiltins.rules.advice import as_shared
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import declared, misplaced, whereabouts


@rule(Severity.ERROR, Stage.VALUES, Role.BARRIER)
def barrier_not_shared(site: Site, _: Target) -> Iterator[Fault]:
    """An mbarrier is not in shared memory.

    The builtins that take a generic pointer accept any address, but a barrier anywhere else is undefined.

    ```cuda bad
    __device__ long barrier;
    __global__ void kernel() { __nvvm_mbarrier_init(&barrier, 32); }
    ```
    ```cuda good
    __shared__ long barrier;
    __global__ void kernel() { __nvvm_mbarrier_init(&barrier, 32); }
    ```
    """
    operand = site.operand(Role.BARRIER)
    if operand is None:
        return
    message, cure = "an mbarrier must be in shared memory", f"declare the barrier {as_shared(site)}"
    typed = operand.value.type.space
    if place := misplaced(site, operand):
        yield Fault(f"{message}, but {whereabouts(place)}", cure, operand.value, declared(place))
    elif (
        operand.space is Space.GENERIC
        and site.spelling in (Spelling.ASM, Spelling.PTX)
        and _is_offset(operand)
    ):
        message = (
            "the barrier's address is within shared memory, but the instruction reads it as a generic one"
        )
        yield Fault(message, "add `.shared` to the instruction", operand.value)
    elif typed in (Space.GLOBAL, Space.CONSTANT, Space.LOCAL):
        yield Fault(f"{message}, but this is a pointer to {typed} memory", cure, operand.value)


def _is_offset(operand: Operand) -> bool:
    place = place_of(operand.value.expr)
    return bool(operand.bits and place and place.window is Space.SHARED)
