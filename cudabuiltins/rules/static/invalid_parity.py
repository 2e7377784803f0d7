from collections.abc import Iterator

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site, Spelling
from cudabuiltins.rules.base import Fault, Stage, rule


@rule(Severity.ERROR, Stage.VALUES, Role.PARITY)
def invalid_parity(site: Site, _: Target) -> Iterator[Fault]:
    """A wait's phase parity is a literal other than 0 or 1.

    Even phases have parity 0, and odd ones parity 1. ptxas refuses any other literal. A register is not
    judged, since working code passes a whole phase count in one.

    ```cuda bad
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%0], 2; }" ::"r"(to));
    ```
    ```cuda good
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%0], 0; }" ::"r"(to));
    ```
    """
    operand = site.operand(Role.PARITY)
    literal = operand and operand.bits == 0 and site.spelling is not Spelling.LIBRARY
    if operand and literal and (parity := operand.value.expr.constant) not in (None, 0, 1):
        yield Fault(f"the parity is {parity}, but must be 0 or 1", "pass `phase & 1`", operand.value)
