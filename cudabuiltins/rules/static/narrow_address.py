from collections.abc import Iterator

from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import misplaced


@rule(Severity.WARNING, Stage.VALUES)
def narrow_address(site: Site, _: Target) -> Iterator[Fault]:
    """A global or generic address is passed in a 32-bit register.

    Such addresses have 64 bits, and only shared addresses fit in 32. ptxas refuses it on an `mbarrier`
    instruction, where this is an error, and lets it through elsewhere.

    ```cuda bad
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 ::"r"(to), "r"((unsigned)(size_t)from));
    ```
    ```cuda good
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 ::"r"(to), "l"(from));
    ```
    """
    for operand in site.operands:
        if (
            operand.space in (Space.GLOBAL, Space.GENERIC)
            and 0 < operand.bits < 64
            and not misplaced(site, operand)
        ):
            cure = 'pass all 64 bits, as "l" in inline asm; if it is a shared address, '
            cure += "add `.shared`" if operand.role is Role.BARRIER else "check the operands' order"
            message = (
                f"`{operand.role}` is a {operand.space} address, but its register has {operand.bits} bits"
            )
            refused = site.instruction.startswith("mbarrier")
            yield Fault(message, cure, operand.value, (), Severity.ERROR if refused else None)
