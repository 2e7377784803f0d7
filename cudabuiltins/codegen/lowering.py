"""Lowers one Site to the call of an intrinsic, and to the PTX instruction that the call becomes."""

import re
from enum import StrEnum
from typing import NamedTuple

from cudabuiltins.isa.intrinsics import Intrinsic, Slot, intrinsic_of
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.model.address import place_of
from cudabuiltins.model.expr import Expr, wrapped
from cudabuiltins.model.results import SrcSize
from cudabuiltins.model.site import Operand, Site

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_RESULTS = {"i64": "state", "i1": "done", "i32": "count"}


class Abi(StrEnum):
    """How a copy's `src_size` appears in IR."""

    FILLED = "filled"
    CLANG = "clang"
    UNIFIED = "unified"


class Lowered(NamedTuple):
    intrinsic: Intrinsic
    llvm: str
    ptx: str
    #: The register that holds the call's result, if it has one.
    result: str | None


class Scope:
    """The named values of one function. Operands that are provably equal share a parameter."""

    def __init__(self) -> None:
        self.params: list[str] = []
        self._values: dict[tuple[Expr, str], str] = {}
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
    names = [operand.value.text, re.sub(r"^\(.*\)\s*&?", "", operand.value.text)]
    if place and place.base.op in ("object", "input", "param", "capture"):
        names.append(place.base.data.name)
    return next(
        (name for name in names if _IDENTIFIER.fullmatch(name) and name != "this"), operand.role.value
    )


def src_size_of(site: Site) -> SrcSize | None:
    operand = site.operand(Role.SRC_SIZE)
    return SrcSize(operand.value.text, operand.implicit) if operand else None


def _intrinsic(site: Site, abi: Abi) -> Intrinsic:
    assert site.call and site.call.builtin
    size = src_size_of(site)
    intrinsic = intrinsic_of(site.call.builtin, bool(size and not (size.implicit and abi is Abi.CLANG)))
    return intrinsic._replace(name=intrinsic.name.removesuffix(".s")) if abi is Abi.UNIFIED else intrinsic


def lower(site: Site, abi: Abi, scope: Scope) -> Lowered:
    intrinsic = _intrinsic(site, abi)
    values = {slot: _value(site, slot, scope) for slot in intrinsic.slots}
    arguments = ", ".join(f"{slot.type} {value}" for slot, value in values.items())
    llvm = f"call {intrinsic.returns} @{intrinsic.name}({arguments})"
    result = None
    if intrinsic.returns != "void":
        result = scope.result(site.call and site.call.result, intrinsic.returns)
        llvm = f"{result} = {llvm}"
    return Lowered(intrinsic, llvm, _instruction(site, values, result), result)


def _value(site: Site, slot: Slot, scope: Scope) -> str:
    operand = site.operand(slot.role) if slot.role else None
    return scope.value(operand, slot.type) if operand else slot.literal


def _instruction(site: Site, values: dict[Slot, str], result: str | None) -> str:
    operands = [result] if result else []
    for slot, value in values.items():
        if slot.type.startswith("ptr"):
            operands.append(f"[{value if value[0] == '%' else '0' if value == 'null' else value.split()[2]}]")
        else:
            operands.append(value)
    if site.kind is Kind.COPY:
        operands.insert(2, str(site.size))
    return f"{site.instruction} {', '.join(operands)}".strip() + ";"
