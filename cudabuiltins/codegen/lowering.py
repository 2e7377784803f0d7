"""Lowers one Site to the call of an intrinsic, and to the PTX instruction that the call becomes."""

import re
from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from cudabuiltins.codegen.selection import canonical, intrinsic_for
from cudabuiltins.isa.builtins import llvm_pointer
from cudabuiltins.isa.grammar import Shape
from cudabuiltins.isa.intrinsics import Intrinsic
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.address import place_of
from cudabuiltins.model.expr import Expr, wrapped
from cudabuiltins.model.results import SrcSize
from cudabuiltins.model.site import Operand, Site
from cudabuiltins.ptx.opcodes import fields_of

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_RESULTS = {"i64": "state", "i1": "done", "i32": "count"}
_CONSTRAINTS = {"i1": "b", "i16": "h", "i32": "r", "i64": "l"}
_BRACKETS = {Shape.ADDRESS: "[%s]", Shape.TENSOR: "[%s]", Shape.VECTOR: "{%s}"}
NO_INTRINSIC = "no intrinsic exists for this form"
ANY_TARGET = Target()

#: The text of each operand, by its role.
Values = dict[Role, list[str]]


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
    #: The type and the value of each argument.
    arguments: tuple[tuple[str, str], ...] = ()
    #: The values of the instruction's operands.
    values: Mapping[Role, list[str]] = MappingProxyType({})


class Scaling(NamedTuple):
    """The computation of a count of bytes from a count of elements."""

    result: str
    elements: str
    bits: int


class Scope:
    """The named values of one function. Operands that are provably equal share a parameter."""

    def __init__(self) -> None:
        self.params: list[str] = []
        self._values: dict[tuple[Expr, str], str] = {}
        #: What the calls so far need computed first. Whoever prints them empties it.
        self.scalings: list[Scaling] = []
        self._taken: set[str] = set()
        self._uses: dict[str, int] = {}

    def fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            self._uses[wish] = self._uses.get(wish, 0) + 1
            name = f"{wish}{self._uses[wish]}"
        self._taken.add(name)
        return f"%{name}"

    def parameter(self, wish: str, llvm_type: str) -> str:
        name = self.fresh(wish)
        self.params.append(f"{llvm_type} {name}")
        return name

    def result(self, expr: Expr | None, llvm_type: str) -> str:
        name = self.fresh(_RESULTS[llvm_type])
        if expr:
            self._values[expr, llvm_type] = name
        return name

    def value(self, operand: Operand, llvm_type: str) -> str:
        expr = operand.value.expr
        if expr.constant is not None:
            return _literal(expr.constant, llvm_type)
        if operand.value.elements:
            count, bits = operand.value.elements
            self.scalings.append(
                Scaling(self.fresh("bytes"), self.value(operand._replace(value=count), llvm_type), bits)
            )
            return self.scalings[-1].result
        if expr.op == "wrap" and llvm_type == f"i{expr.data[0]}":
            expr = expr.args[0]
        # Memory may change between two reads of it.
        if (expr, llvm_type) not in self._values or any(atom.op == "load" for atom in expr.atoms):
            self._values[expr, llvm_type] = self.parameter(_name_for(operand), llvm_type)
        return self._values[expr, llvm_type]


def _literal(number: int, llvm_type: str) -> str:
    if llvm_type.startswith("ptr"):
        return f"inttoptr (i64 {wrapped(number, 64, True)} to {llvm_type})" if number else "null"
    return str(wrapped(number, int(llvm_type[1:]), True))


def _name_for(operand: Operand) -> str:
    place = place_of(operand.value.expr)
    names = [operand.value.text.lstrip("%@"), re.sub(r"^\(.*\)\s*&?", "", operand.value.text)]
    if place and place.base.op in ("object", "input", "param", "capture"):
        names.append(place.base.data.name)
    return next(
        (name for name in names if _IDENTIFIER.fullmatch(name) and name != "this"), operand.role.value
    )


def src_size_of(site: Site) -> SrcSize | None:
    operand = site.operand(Role.SRC_SIZE)
    return SrcSize(operand.value.text, operand.implicit) if operand else None


def obstacle(site: Site) -> str | None:
    """Why a sound operation cannot be written as one call."""
    if site.kind is Kind.MEMCPY:
        return "no intrinsic exists for it, since the library picks its instructions as it runs"
    if "override::" in site.instruction or "phase_type::" in site.instruction:
        return "no intrinsic exists for it"
    fixed = (Role.PENDING, Role.MAP_SIZE, *[Role.SIZE] * (site.kind is Kind.COPY))
    loose = next(
        (each for each in site.operands if each.role in fixed and each.value.expr.constant is None), None
    )
    return f"its `{loose.role}` is not a constant here, and the instruction needs one" if loose else None


def lower(site: Site, abi: Abi, scope: Scope, target: Target = ANY_TARGET) -> Lowered:
    size = src_size_of(site)
    with_size = bool(size and not (size.implicit and abi is Abi.CLANG))
    intrinsic = intrinsic_for(site, with_size, target)
    if intrinsic is None:
        return _inline(site, scope)
    if abi is Abi.UNIFIED and intrinsic.size:
        intrinsic = intrinsic._replace(name=intrinsic.name.removesuffix(".s"))
    unused = list(site.operands)
    values: Values = {}
    arguments = []
    for slot in intrinsic.slots:
        operand = next((each for each in unused if each.role is slot.role), None)
        if operand:
            unused.remove(operand)
            value = scope.value(operand, slot.type)
            values.setdefault(operand.role, []).append(_in_ptx(value))
        elif slot.selects:
            index = next(
                (at for at, word in enumerate(slot.selects) if word in canonical(site.instruction)), 0
            )
            value = ("false", "true")[index] if slot.type == "i1" else str(index)
        else:
            value = "1" if slot.role is Role.COUNT else "0"
        arguments.append((slot.type, value))
    llvm = f"call {intrinsic.returns} @{intrinsic.name}({', '.join(map(' '.join, arguments))})"
    result = None
    if intrinsic.returns != "void":
        result = scope.result(site.call and site.call.result, intrinsic.returns)
        llvm, values[Role.RESULT] = f"{result} = {llvm}", [result]
    return Lowered(intrinsic, llvm, instruction_text(site, values), result, tuple(arguments), values)


def _in_ptx(value: str) -> str:
    return "0" if value == "null" else value.split()[2] if value.startswith("inttoptr") else value


def _inline(site: Site, scope: Scope) -> Lowered:
    """An instruction that LLVM has no intrinsic for stays inline asm."""
    widths = {field.role: field for field in fields_of(site.instruction)}
    field = widths.get(Role.RESULT)
    returns = "void" if field is None or field.shape is Shape.SINK else f"i{field.bits or 1}"
    result = None if returns == "void" else scope.result(None, returns)
    shown: Values = {Role.RESULT: [result]} if result else {}
    numbered: Values = {Role.RESULT: ["$0"]} if result else {}
    constraints, arguments = [f"={_CONSTRAINTS[returns]}"] if result else [], []
    for operand in site.operands:
        if operand.role is Role.RESULT or (operand.implicit and operand.role is Role.SRC_SIZE):
            continue
        bits = (
            widths[operand.role].bits
            if operand.role in widths
            else 1
            if operand.role is Role.IGNORE_SRC
            else 32
        )
        kind = llvm_pointer(operand.space) if operand.space else f"i{bits or 32}"
        value = scope.value(operand, kind)
        shown.setdefault(operand.role, []).append(_in_ptx(value))
        if bits or operand.space:
            numbered.setdefault(operand.role, []).append(f"${len(constraints)}")
            constraints.append(_CONSTRAINTS.get(kind, "l"))
            arguments.append((kind, value))
    template, listed = instruction_text(site, numbered), ",".join([*constraints, "~{memory}"])
    passed = ", ".join(map(" ".join, arguments))
    llvm = f'call {returns} asm sideeffect "{template}", "{listed}"({passed}) ; {NO_INTRINSIC}'
    return Lowered(
        None,
        f"{result} = {llvm}" if result else llvm,
        instruction_text(site, shown),
        result,
        tuple(arguments),
    )


def instruction_text(site: Site, values: Values) -> str:
    """The instruction with these operands. An optional one that has no value is left out."""
    operands = []
    for field in fields_of(site.instruction):
        given = values.get(field.role) or values.get(Role.IGNORE_SRC, []) * (field.role is Role.SRC_SIZE)
        if not given and not field.optional:
            operand = site.operand(field.role) if field.role is not Role.RESULT else None
            given = [str(operand.value.expr.constant) if operand else "_"]
        text = ", ".join(given)
        if field.shape is Shape.TENSOR:
            text += f", {{{', '.join(values[Role.COORDINATE])}}}"
        operands += [_BRACKETS.get(field.shape, "%s") % text] if given else []
    return f"{site.instruction} {', '.join(operands)}".strip() + ";"
