"""Lowers one Site to the call of an intrinsic, and to the PTX instruction that the call becomes."""

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from cudabuiltins.codegen.scope import Arithmetic, Scope
from cudabuiltins.codegen.selection import canonical, intrinsic_for
from cudabuiltins.isa.builtins import llvm_pointer
from cudabuiltins.isa.grammar import Field, Shape
from cudabuiltins.isa.intrinsics import Intrinsic, Slot
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import SrcSize
from cudabuiltins.model.site import Operand, Site
from cudabuiltins.ptx.opcodes import fields_of

_CONSTRAINTS = {"i1": "b", "i16": "h", "i32": "r", "i64": "l"}
_BRACKETS = {Shape.ADDRESS: "[%s]", Shape.TENSOR: "[%s]", Shape.VECTOR: "{%s}"}
NO_INTRINSIC = "no intrinsic exists for this form"
ANY_TARGET = Target()

#: The text of each operand, by its role.
Values = dict[Role, list[str]]
#: The type and the value of an argument.
Argument = tuple[str, str]


class Abi(StrEnum):
    """How a copy's `src_size` appears in IR."""

    FILLED = "filled"
    CLANG = "clang"
    UNIFIED = "unified"


class Lowered(NamedTuple):
    intrinsic: Intrinsic | None
    llvm: str
    ptx: str
    #: The register that holds the call's result, if it has one.
    result: str | None
    arguments: tuple[Argument, ...] = ()
    #: The values of the instruction's operands.
    values: Mapping[Role, list[str]] = MappingProxyType({})
    arithmetic: tuple[Arithmetic, ...] = ()

    @property
    def llvm_steps(self) -> list[str]:
        """The call, after the arithmetic that it needs."""
        steps = []
        for result, op, kind, left, right in self.arithmetic:
            operands = (
                f"i8, {kind} {left}, i64 {right}" if op == "getelementptr" else f"{kind} {left}, {right}"
            )
            steps.append(f"{result} = {op} {operands}")
        return [*steps, self.llvm]


def src_size_of(site: Site) -> SrcSize | None:
    operand = site.operand(Role.SRC_SIZE)
    if operand is None:
        return None
    number = operand.value.int32.constant if site.frames else None  # Its text is in the wrapper's terms.
    return SrcSize(operand.value.text if number is None else str(number), operand.implicit)


def obstacle(site: Site) -> str | None:
    """Why a sound operation cannot be written as one call."""
    if "override::" in site.instruction or "phase_type::" in site.instruction:
        return "no intrinsic exists for it"
    fixed = {Role.PENDING, Role.MAP_SIZE}
    if site.kind is Kind.COPY:
        fixed.add(Role.SIZE)
    for operand in site.operands:
        if operand.role in fixed and operand.value.expr.constant is None:
            return f"its `{operand.role}` is not a constant here, and the instruction needs one"
    return None


def lower(site: Site, abi: Abi, scope: Scope, target: Target = ANY_TARGET) -> Lowered:
    intrinsic = _intrinsic(site, abi, target)
    lowered = _call(site, intrinsic, scope) if intrinsic else _inline(site, scope)
    return lowered._replace(arithmetic=tuple(scope.take_arithmetic()))


def _call(site: Site, intrinsic: Intrinsic, scope: Scope) -> Lowered:
    arguments, values = _arguments(site, intrinsic, scope)
    llvm = f"call {intrinsic.returns} @{intrinsic.name}({_listed(arguments)})"
    result = None
    if intrinsic.returns != "void":
        own = site.operand(Role.RESULT)
        result = scope.result(site.call.result if site.call else own and own.value.expr, intrinsic.returns)
        llvm = f"{result} = {llvm}"
        values[Role.RESULT] = [result]
    return Lowered(intrinsic, llvm, _instruction_text(site, values), result, tuple(arguments), values)


def _intrinsic(site: Site, abi: Abi, target: Target) -> Intrinsic | None:
    size = src_size_of(site)
    passes_size = size is not None and not (size.implicit and abi is Abi.CLANG)
    intrinsic = intrinsic_for(site, passes_size, target)
    if intrinsic and intrinsic.size and abi is Abi.UNIFIED:
        return intrinsic._replace(name=intrinsic.name.removesuffix(".s"))
    return intrinsic


def _arguments(site: Site, intrinsic: Intrinsic, scope: Scope) -> tuple[list[Argument], Values]:
    """The arguments of the call, and those among them that are operands of the instruction."""
    unused = list(site.operands)
    values: Values = {}
    arguments = []
    for slot in intrinsic.slots:
        operand = next((each for each in unused if each.role is slot.role), None)
        if operand:
            unused.remove(operand)
            value = scope.value(operand.value, slot.type, operand.role)
            values.setdefault(operand.role, []).append(_in_ptx(value))
        else:
            value = _filler(site, slot)
        arguments.append((slot.type, value))
    return arguments, values


def _filler(site: Site, slot: Slot) -> str:
    """The argument for a slot that no operand fills."""
    if not slot.selects:
        return "1" if slot.role is Role.COUNT else "0"
    words = canonical(site.instruction)
    index = next((at for at, word in enumerate(slot.selects) if word in words), 0)
    return ("false", "true")[index] if slot.type == "i1" else str(index)


def _listed(arguments: list[Argument]) -> str:
    return ", ".join(f"{kind} {value}" for kind, value in arguments)


def _in_ptx(value: str) -> str:
    if value.startswith("inttoptr"):
        return value.split()[2]
    return "0" if value == "null" else value


def _inline(site: Site, scope: Scope) -> Lowered:
    """Lower an instruction that LLVM has no intrinsic for to inline asm."""
    fields = {field.role: field for field in fields_of(site.instruction)}
    returns = _result_type(fields.get(Role.RESULT))
    result = None
    shown: Values = {}
    numbered: Values = {}
    constraints: list[str] = []
    arguments: list[Argument] = []
    if returns != "void":
        result = scope.result(None, returns)
        shown[Role.RESULT] = [result]
        numbered[Role.RESULT] = ["$0"]
        constraints.append(f"={_CONSTRAINTS[returns]}")
    for operand in filter(_is_input, site.operands):
        register = _register_type(operand, fields.get(operand.role))
        value = scope.value(operand.value, register or "i32", operand.role)
        shown.setdefault(operand.role, []).append(_in_ptx(value))
        if register:
            numbered.setdefault(operand.role, []).append(f"${len(constraints)}")
            constraints.append(_CONSTRAINTS.get(register, "l"))
            arguments.append((register, value))
    template = _instruction_text(site, numbered)
    listed = ",".join([*constraints, "~{memory}"])
    llvm = f'call {returns} asm sideeffect "{template}", "{listed}"({_listed(arguments)}) ; {NO_INTRINSIC}'
    if result:
        llvm = f"{result} = {llvm}"
    return Lowered(None, llvm, _instruction_text(site, shown), result, tuple(arguments))


def _result_type(field: Field | None) -> str:
    if field is None or field.shape is Shape.SINK:
        return "void"
    return f"i{field.bits or 1}"


def _is_input(operand: Operand) -> bool:
    is_left_out = operand.implicit and operand.role is Role.SRC_SIZE
    return operand.role is not Role.RESULT and not is_left_out


def _register_type(operand: Operand, field: Field | None) -> str | None:
    """The type in which inline asm takes an operand. A literal has none, as it is part of the template."""
    if operand.space:
        return llvm_pointer(operand.space)
    if field is None:
        return "i1" if operand.role is Role.IGNORE_SRC else "i32"
    return f"i{field.bits}" if field.bits else None


def _instruction_text(site: Site, values: Values) -> str:
    """The instruction with these operands. An optional one that has no value is left out."""
    operands = []
    for field in fields_of(site.instruction):
        text = ", ".join(_field_values(site, field, values))
        if field.shape is Shape.TENSOR:
            text += f", {{{', '.join(values[Role.COORDINATE])}}}"
        if text:
            operands.append(_BRACKETS.get(field.shape, "%s") % text)
    return f"{site.instruction} {', '.join(operands)}".strip() + ";"


def _field_values(site: Site, field: Field, values: Values) -> list[str]:
    if field.role in values:
        return values[field.role]
    if field.role is Role.SRC_SIZE and Role.IGNORE_SRC in values:
        return values[Role.IGNORE_SRC]
    if field.optional:
        return []
    literal = site.operand(field.role) if field.role is not Role.RESULT else None
    return [str(literal.value.expr.constant) if literal else "_"]
