from collections.abc import Iterator

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Operand, Site, Spelling
from cudabuiltins.rules.base import Fault, Stage, rule


@rule(Severity.ERROR, Stage.VALUES, Role.CTA_MASK, Role.BYTE_MASK)
def mask_out_of_range(site: Site, _: Target) -> Iterator[Fault]:
    """A multicast mask or a byte mask does not fit its width.

    A mask has 16 bits, or 32 with `.multicast::cluster::32b`. A multicast mask of 0 reaches no block, so the
    barrier that waits for the bytes never completes; that is a warning.

    ```cuda bad
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%0], [%1], 16, 0x10000;"
                 ::"l"(from), "r"(to));
    ```
    ```cuda good
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%0], [%1], 16, 0xFFFF;"
                 ::"l"(from), "r"(to));
    ```
    """
    for operand in site.operands:
        if (
            operand.role in (Role.CTA_MASK, Role.BYTE_MASK)
            and (mask := operand.value.expr.constant) is not None
        ):
            yield from _judge(site, operand, mask)


def _judge(site: Site, operand: Operand, mask: int) -> Iterator[Fault]:
    role, bits = operand.role, 32 if site.has("multicast::cluster::32b") else 16
    # A register, or a library's parameter, holds only the bits that fit.
    is_literal = operand.bits == 0 and site.spelling in (Spelling.ASM, Spelling.PTX)
    least = 0 if (role, bits) == (Role.CTA_MASK, 16) else -(1 << bits - 1)
    if is_literal and not least <= mask < 1 << bits:
        cure = f"keep it within 0 to {(1 << bits) - 1:#x}"
        yield Fault(f"`{role}` is {mask}, which does not fit in {bits} bits", cure, operand.value)
    elif role is Role.CTA_MASK and mask % (1 << bits) == 0:
        cure = "set the bit of each block's rank in the cluster, this block's included"
        yield Fault(f"`{role}` is 0, so no block is reached", cure, operand.value, severity=Severity.WARNING)
