"""Names the values of one emitted function."""

import re
from typing import NamedTuple

from cudabuiltins.model.address import place_of
from cudabuiltins.model.expr import Expr, wrapped
from cudabuiltins.model.site import Operand

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_RESULTS = {"i64": "state", "i1": "done", "i32": "count"}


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
        self._scalings: list[Scaling] = []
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
            result = self.fresh("bytes")
            elements = self.value(operand._replace(value=count), llvm_type)
            self._scalings.append(Scaling(result, elements, bits))
            return result
        if expr.op == "wrap" and llvm_type == f"i{expr.data[0]}":
            expr = expr.args[0]
        # Memory may change between two reads of it.
        if (expr, llvm_type) not in self._values or any(atom.op == "load" for atom in expr.atoms):
            self._values[expr, llvm_type] = self.parameter(_name_for(operand), llvm_type)
        return self._values[expr, llvm_type]

    def take_scalings(self) -> list[Scaling]:
        """Hand over what the values since the last call need computed first."""
        scalings, self._scalings = self._scalings, []
        return scalings


def _literal(number: int, llvm_type: str) -> str:
    if llvm_type.startswith("ptr"):
        return f"inttoptr (i64 {wrapped(number, 64, True)} to {llvm_type})" if number else "null"
    return str(wrapped(number, int(llvm_type[1:]), True))


def _name_for(operand: Operand) -> str:
    text = operand.value.text
    without_cast = re.sub(r"^\(.*\)\s*&?", "", text)
    names = [text.lstrip("%@"), without_cast]
    place = place_of(operand.value.expr)
    if place and place.base.op in ("object", "input", "param", "capture"):
        names.append(place.base.data.name)
    usable = (name for name in names if _IDENTIFIER.fullmatch(name) and name != "this")
    return next(usable, operand.role.value)
