"""What a cure is, and what is known when one is looked for."""

from collections.abc import Callable
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Fault
from cudabuiltins.emulator.diagnosis.edits import Edit
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.diagnosis.trials import Trial
from cudabuiltins.emulator.operations import Op
from cudabuiltins.rules.base import Diagnosis, Remark


class Cure(NamedTuple):
    edits: list[Edit]
    #: It words the cause, given the fault that is to stand for all those which the edits cure.
    diagnosis: Callable[[Fault], Diagnosis]
    #: Whether it can end a deadlock merely by letting a wait pass too early.
    may_loosen: bool = False


class Case(NamedTuple):
    """A fault, and what a trial without a cure has shown of it."""

    fault: Fault
    #: All that are left in its block.
    others: list[Fault]
    sites: Sites
    trial: Trial
    #: What its thread did before it, and in all.
    before: list[Op]
    trace: list[Op]
    threads: int

    def last(self, code: int) -> int | None:
        """The place in the trace of the last operation of a kind before the fault."""
        return next((at for at in reversed(range(len(self.before))) if self.before[at].code == code), None)

    def ahead_of_access(self) -> set[int]:
        """Where something that all threads run can go before the faulty access."""
        chain = self.sites.chain_of(self.fault.instruction)
        twins = self.sites.unrolled(
            each.instruction for each in self.others if self.sites.chain_of(each.instruction) == chain
        )
        return set(map(self.trial.uniform_place, twins))

    def place_ahead(self) -> str:
        """Words for that place. If only some threads make the access, it is the call that all make."""
        access, race = self.fault.instruction, self.fault.race
        uniform, depth = self.trial.uniform_place(access), self.sites.depth_of(access)
        depth = min(depth, self.sites.parting(access, race.earlier)) if race else depth
        if uniform == access:
            return self.sites.named(access, depth)
        depth = min(depth, self.sites.parting(access, uniform))
        is_in_helper = depth and depth == self.sites.depth_of(access)
        return (
            f"{self.sites.named(access, depth - 1 if is_in_helper else depth)}, where all threads come to it"
        )


def helped(fault: Fault, cure: str, *remarks: Remark) -> Diagnosis:
    """The fault's own words, with a cure that was tried."""
    known = {instruction for instruction, _ in fault.diagnosis.others}
    more = (remark for remark in remarks if remark[0] not in known)
    return fault.diagnosis._replace(help=cure, others=(*fault.diagnosis.others, *more))
