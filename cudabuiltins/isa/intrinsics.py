"""LLVM's intrinsics for the operations, declared as Clang 22 prints them."""

from typing import NamedTuple

from cudabuiltins.isa.builtins import Builtin
from cudabuiltins.isa.operations import Kind, Role


class Slot(NamedTuple):
    """One parameter of an intrinsic."""

    role: Role | None  # None for a flag, whose value is `literal`
    type: str
    attributes: str = ""
    literal: str = ""


class Intrinsic(NamedTuple):
    name: str
    slots: tuple[Slot, ...] = ()
    returns: str = "void"
    attributes: str = "convergent nocallback nounwind"

    @property
    def declaration(self) -> str:
        params = ", ".join(f"{slot.type} {slot.attributes}".strip() for slot in self.slots)
        return f"declare {self.returns} @{self.name}({params}) {self.attributes}".strip()


_POINTER_ATTRIBUTES = {Role.DST: "noalias writeonly", Role.SRC: "noalias readonly"}


def intrinsic_of(builtin: Builtin, src_size: bool = False) -> Intrinsic:
    """With `src_size`, a copy's three-operand form."""
    slots = tuple(
        Slot(
            param.role,
            param.llvm_type,
            "immarg" if param.immediate else _POINTER_ATTRIBUTES.get(param.role, ""),
        )
        for param in builtin.params
        if src_size or not param.optional
    )
    plain = Intrinsic(builtin.intrinsic, slots, builtin.llvm_returns)
    if builtin.kind is Kind.COPY:
        name = plain.name + ".s" * src_size
        return plain._replace(name=name, attributes="nocallback nounwind memory(argmem: readwrite)")
    if builtin.kind in (Kind.COMMIT, Kind.WAIT_GROUP, Kind.WAIT_ALL):
        return plain._replace(attributes="nounwind")
    if "inval" in builtin.name:
        slots = (slots[0]._replace(attributes="writeonly"),)
        return plain._replace(slots=slots, attributes=f"{plain.attributes} memory(argmem: write)")
    if "pending_count" in builtin.name:
        return plain._replace(attributes=f"{plain.attributes} memory(none)")
    return plain
