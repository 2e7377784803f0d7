"""Makes a Site of a call of an intrinsic, and checks it against the intrinsic's signature."""

from collections.abc import Iterator
from functools import cache

from cudabuiltins.isa.intrinsics import Intrinsic, Slot, all_intrinsics
from cudabuiltins.isa.operations import Role
from cudabuiltins.model.errors import suggestion
from cudabuiltins.model.expr import const, wrap
from cudabuiltins.model.site import Flaw, Function, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.role_site import site_of_roles

#: The names of the intrinsics that are asynchronous operations.
FAMILY = r"llvm\.nvvm\.(?:cp\.|mbarrier|fence\.(?:mbarrier|proxy\.(?:async|tensormap)))[\w.]*"
#: An argument's type, and the argument.
Argument = tuple[str, Value]
_SHARED, _CLUSTER = "ptr addrspace(3)", "ptr addrspace(7)"


@cache
def _overloads() -> dict[str, list[Intrinsic]]:
    table: dict[str, list[Intrinsic]] = {}
    for intrinsic in all_intrinsics():
        table.setdefault(intrinsic.name, []).append(intrinsic)
        if intrinsic.released and intrinsic.slots and "cta_group::1" in intrinsic.slots[-1].selects:
            table[intrinsic.name].append(intrinsic._replace(slots=intrinsic.slots[:-1]))  # LLVM 20 and before
    return table


def site_of_intrinsic(
    name: str, returns: str, arguments: list[Argument], span: Span, function: Function
) -> Site:
    overloads = _overloads().get(name)
    if overloads is None:
        cure = suggestion(name, _overloads()) or "use inline asm for an instruction that has none"
        flaw = Flaw(
            "unknown-instruction", f"LLVM has no intrinsic `{name}`, and would call it as a function", cure
        )
        return Site(span, Spelling.LLVM, name, name, None, (), None, function, flaws=(flaw,))
    intrinsic = next((each for each in overloads if len(each.slots) == len(arguments)), overloads[0])
    remarks = []
    unified = bool(intrinsic.size) and len(intrinsic.slots) == 2 and len(arguments) == 3
    if unified:
        [intrinsic] = _overloads()[f"{name}.s"]
        message = (
            "a third operand on the unsuffixed copy is the `unified` form, which no released LLVM accepts"
        )
        remarks.append(Flaw("unified-form", message, f"call `{name}.s`; `cudabuiltins emit` converts it"))
    if not intrinsic.released:
        message = "no released LLVM has this intrinsic with these operands; it came with pull request 222323"
        remarks.append(
            Flaw(
                "unreleased-intrinsic",
                message,
                "build with LLVM's main branch, or use the PTX that `emit` prints",
            )
        )
    flaws = list(_signature_flaws(intrinsic, returns, arguments))
    if flaws:
        site = site_of_roles(intrinsic.instruction([]), {}, span, Spelling.LLVM, function)
        return site._replace(name=name, operands=(), flaws=tuple(flaws))
    roles: dict[Role, list[Value]] = {}
    selected = []
    for slot, (kind, value) in zip(intrinsic.slots, arguments, strict=True):
        if slot.role:
            masked = slot.role in (Role.CTA_MASK, Role.BYTE_MASK)
            roles.setdefault(slot.role, []).append(
                value._replace(expr=wrap(value.expr, int(kind[1:]), False)) if masked else value
            )
        else:
            selected.append(slot.selects[abs(value.expr.constant or 0)])
    if intrinsic.size:
        roles[Role.SIZE] = [Value(str(intrinsic.size), span, UNTYPED, const(intrinsic.size))]
        if (
            unified and arguments[2][1].expr.constant == intrinsic.size
        ):  # That is how this form says "implicit".
            del roles[Role.SRC_SIZE]
    site = site_of_roles(intrinsic.instruction(selected), roles, span, Spelling.LLVM, function)
    return site._replace(name=name, flaws=(*remarks, *site.flaws))


def _signature_flaws(intrinsic: Intrinsic, returns: str, arguments: list[Argument]) -> Iterator[Flaw]:
    cure = f"call it as `{intrinsic.signature}`"
    expected, count = len(intrinsic.slots), len(arguments)
    if count != expected:
        amount = "many" if count > expected else "few"
        yield Flaw(
            f"too-{amount}-arguments",
            f"too {amount} arguments to the intrinsic, expected {expected}, have {count}",
            cure,
        )
        return
    if returns != intrinsic.returns:
        yield Flaw(
            "wrong-argument-type", f"the intrinsic returns `{intrinsic.returns}`, not `{returns}`", cure
        )
    for position, (slot, (kind, value)) in enumerate(zip(intrinsic.slots, arguments, strict=True), 1):
        what = f"`{slot.role}`" if slot.role else f"operand {position}"
        upgraded = (
            (kind, slot.type) == (_SHARED, _CLUSTER)
            and slot.role is Role.DST
            and "cta.to" not in intrinsic.name
        )
        if kind != slot.type and not upgraded:
            yield Flaw(_type_rule(slot, kind), f"{what} must be `{slot.type}`, but is `{kind}`", cure, value)
        elif slot.attributes == "immarg" and (value.text[0] == "%" or value.expr.constant is None):
            yield Flaw(
                "non-constant-operand",
                f"{what} must be a constant",
                "it is part of the instruction; write a literal",
                value,
            )
        elif slot.selects and kind != "i1" and not 0 <= (value.expr.constant or 0) < len(slot.selects):
            choices = ", ".join(
                f"{at} for {f'`.{word}`' if word else 'none'}" for at, word in enumerate(slot.selects)
            )
            yield Flaw(
                "invalid-operand", f"{what} is {value.text}, which selects nothing", f"pass {choices}", value
            )


def _type_rule(slot: Slot, kind: str) -> str:
    if kind.startswith("ptr") and slot.type.startswith("ptr"):
        return "wrong-address-space"
    return "invalid-src-size-type" if slot.role is Role.SRC_SIZE else "wrong-argument-type"
