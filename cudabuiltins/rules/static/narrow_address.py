from collections.abc import Iterator

from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site, Spelling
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
        is_narrow = operand.space in (Space.GLOBAL, Space.GENERIC) and 0 < operand.bits < 64
        if is_narrow and not misplaced(site, operand):
            how = 'as "l"' if site.spelling is Spelling.ASM else "in a 64-bit register"
            if_shared = "add `.shared`" if operand.role is Role.BARRIER else "check the operands' order"
            yield Fault(
                f"`{operand.role}` is a {operand.space} address, but its register has {operand.bits} bits",
                f"pass all 64 bits, {how}; if it is a shared address, {if_shared}",
                operand.value,
                severity=Severity.ERROR if site.instruction.startswith("mbarrier") else None,
            )
