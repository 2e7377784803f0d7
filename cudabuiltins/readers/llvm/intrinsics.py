"""Makes a Site of a call of an intrinsic, and checks it against the intrinsic's signature."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from cudabuiltins.isa.intrinsics import Intrinsic, Slot, all_intrinsics
from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Requirement
from cudabuiltins.isa.tensor_cores import requirement_of
from cudabuiltins.model.errors import suggestion
from cudabuiltins.model.expr import const, wrap
from cudabuiltins.model.site import Flaw, Function, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.newer import is_misspelt, newer
from cudabuiltins.readers.common.role_site import site_of_roles

#: An intrinsic that is named like this is an operation even if the catalog lacks it.
_FAMILY = re.compile(
    r"llvm\.nvvm\.(?:cp\.|mbarrier|fence\.(?:mbarrier|proxy)|barrier\.cluster|prefetch\.tensormap"
    r"|(?:st|red)\.async|multimem\.cp)[\w.]*"
)
#: The intrinsics that end the thread.
STOPS = frozenset({"llvm.trap", "llvm.ubsantrap", "llvm.nvvm.exit"})
_SHARED, _CLUSTER = "ptr addrspace(3)", "ptr addrspace(7)"
_UNRELEASED = Flaw(
    "unreleased-intrinsic",
    "no released LLVM has this intrinsic with these operands; it came with pull request 222323",
    "build with LLVM's main branch, or use the PTX that `emit` prints",
)


class Argument(NamedTuple):
    type: str
    value: Value


def is_operation_intrinsic(name: str) -> bool:
    return name.startswith("llvm.nvvm.") and (_FAMILY.fullmatch(name) is not None or name in _overloads())


def why_unread(name: str) -> str | None:
    """Why a call is not judged, if its intrinsic is none of the catalog's and no misspelling of one."""
    return None if name in _overloads() or is_misspelt(name, _overloads()) else newer("intrinsic", name)


def requirement_of_intrinsic(name: str) -> Requirement | None:
    """What an intrinsic for tensor cores or tensor maps needs of the target. They are named like opcodes."""
    return requirement_of(name.removeprefix("llvm.nvvm.")) if name.startswith("llvm.nvvm.") else None


@cache
def _overloads() -> dict[str, list[Intrinsic]]:
    table: dict[str, list[Intrinsic]] = {}
    for intrinsic in all_intrinsics():
        table.setdefault(intrinsic.name, []).append(intrinsic)
        if "prefetch.tensormap" in intrinsic.name:  # LLVM adds the suffix for the pointer's type by itself.
            plain = intrinsic.name.rpartition(".")[0]
            table.setdefault(plain, []).append(intrinsic._replace(name=plain))
        if intrinsic.released and intrinsic.slots and "cta_group::1" in intrinsic.slots[-1].selects:
            table[intrinsic.name].append(intrinsic._replace(slots=intrinsic.slots[:-1]))  # LLVM 20 and before
    return table


def site_of_intrinsic(
    name: str, returns: str, arguments: list[Argument], span: Span, function: Function
) -> Site:
    if name not in _overloads():
        return Site(span, Spelling.LLVM, name, name, None, (), None, function, flaws=(_unknown(name),))
    intrinsic = _overload(name, [each.type for each in arguments])
    if flaws := tuple(_signature_flaws(intrinsic, returns, arguments)):
        site = site_of_roles(intrinsic.instruction([]), {}, span, Spelling.LLVM, function)
        return site._replace(name=name, operands=(), flaws=flaws)
    roles = _roles(intrinsic, arguments, span)
    remarks = [] if intrinsic.released else [_UNRELEASED]
    if intrinsic.name != name:
        remarks.append(_unified_form(name))
        if arguments[-1].value.expr.constant == intrinsic.size:  # That is how this form says "implicit".
            del roles[Role.SRC_SIZE]
    opcode = intrinsic.instruction(_selected(intrinsic, arguments))
    site = site_of_roles(opcode, roles, span, Spelling.LLVM, function)
    return site._replace(name=name, flaws=(*remarks, *site.flaws))


def _overload(name: str, types: list[str]) -> Intrinsic:
    """The intrinsic that a call with such arguments means: for the `unified` form, the `.s` one."""
    if len(types) == 3 and f"{name}.s" in _overloads():
        return _overloads()[f"{name}.s"][0]
    fitting = [each for each in _overloads()[name] if len(each.slots) == len(types)] or _overloads()[name]
    exact = (each for each in fitting[1:] if [slot.type for slot in each.slots] == types)
    return next(exact, fitting[0])


def _unknown(name: str) -> Flaw:
    message = f"LLVM has no intrinsic `{name}`, and would call it as a function"
    cure = suggestion(name, _overloads()) or "use inline asm for an instruction that has none"
    return Flaw("unknown-instruction", message, cure)


def _unified_form(name: str) -> Flaw:
    message = "a third operand on the unsuffixed copy is the `unified` form, which no released LLVM accepts"
    return Flaw("unified-form", message, f"call `{name}.s`; `cudabuiltins emit` converts it")


def _roles(intrinsic: Intrinsic, arguments: list[Argument], span: Span) -> dict[Role, list[Value]]:
    roles: dict[Role, list[Value]] = {}
    for slot, (kind, value) in zip(intrinsic.slots, arguments, strict=True):
        if slot.role in (Role.CTA_MASK, Role.BYTE_MASK):
            value = value._replace(expr=wrap(value.expr, int(kind[1:]), False))
        if slot.role:
            roles.setdefault(slot.role, []).append(value)
    if intrinsic.size:
        roles[Role.SIZE] = [Value(str(intrinsic.size), span, UNTYPED, const(intrinsic.size))]
    return roles


def _selected(intrinsic: Intrinsic, arguments: list[Argument]) -> list[str]:
    """The qualifiers that the constant arguments select."""
    pairs = zip(intrinsic.slots, arguments, strict=True)
    return [slot.selects[abs(each.value.expr.constant or 0)] for slot, each in pairs if slot.selects]


def _signature_flaws(intrinsic: Intrinsic, returns: str, arguments: list[Argument]) -> Iterator[Flaw]:
    expected, count = len(intrinsic.slots), len(arguments)
    if count != expected:
        amount = "many" if count > expected else "few"
        message = f"too {amount} arguments to the intrinsic, expected {expected}, have {count}"
        yield Flaw(f"too-{amount}-arguments", message, _cure(intrinsic))
        return
    if returns != intrinsic.returns:
        message = f"the intrinsic returns `{intrinsic.returns}`, not `{returns}`"
        yield Flaw("wrong-argument-type", message, _cure(intrinsic))
    for index, argument in enumerate(arguments):
        if flaw := _argument_flaw(intrinsic, index, argument):
            yield flaw


def _cure(intrinsic: Intrinsic) -> str:
    return f"call it as `{intrinsic.signature}`"


def _argument_flaw(intrinsic: Intrinsic, index: int, argument: Argument) -> Flaw | None:
    slot = intrinsic.slots[index]
    kind, value = argument
    if kind != slot.type and not _is_upgraded(intrinsic, slot, kind):
        message = f"{_named(slot, index)} must be `{slot.type}`, but is `{kind}`"
        return Flaw(_type_rule(slot, kind), message, _cure(intrinsic), value)
    if slot.attributes != "immarg":
        return None
    number = value.expr.constant
    if number is None or value.text.startswith("%"):
        cure = "it is part of the instruction; write a literal"
        return Flaw("non-constant-operand", f"{_named(slot, index)} must be a constant", cure, value)
    if slot.selects and kind != "i1" and not 0 <= number < len(slot.selects):
        message = f"{_named(slot, index)} is {value.text}, which selects nothing"
        return Flaw("invalid-operand", message, f"pass {slot.choices}", value)
    return None


def _named(slot: Slot, index: int) -> str:
    return f"`{slot.role}`" if slot.role else f"operand {index + 1}"


def _is_upgraded(intrinsic: Intrinsic, slot: Slot, kind: str) -> bool:
    """Whether it is a destination in shared memory, which older IR passed for one in the cluster's."""
    is_old_destination = slot.role is Role.DST and kind == _SHARED and slot.type == _CLUSTER
    return is_old_destination and "cta.to" not in intrinsic.name


def _type_rule(slot: Slot, kind: str) -> str:
    if kind.startswith("ptr") and slot.type.startswith("ptr"):
        return "wrong-address-space"
    return "invalid-src-size-type" if slot.role is Role.SRC_SIZE else "wrong-argument-type"
