"""Names the values of one emitted function."""

import re
from typing import NamedTuple

from cudabuiltins.model.address import place_of
from cudabuiltins.model.expr import Expr, binary, negate, wrapped
from cudabuiltins.model.site import Indexed, Value

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_RESULTS = {"i64": "state", "i1": "done", "i32": "count"}


class Arithmetic(NamedTuple):
    """An instruction that computes an operand. `op` is LLVM's name for it."""

    result: str
    op: str
    type: str
    left: str
    right: str


class Scope:
    """The named values of one function. Operands that are provably equal share a parameter."""

    def __init__(self) -> None:
        self.params: list[str] = []
        self._values: dict[tuple[Expr, str], str] = {}
        self._arithmetic: list[Arithmetic] = []
        self._results: list[tuple[Expr, str]] = []
        self._taken: set[str] = set()
        self._uses: dict[str, int] = {}

    def fresh(self, wish: str) -> str:
        name = wish
        separator = "_" if wish[-1:].isdigit() else ""
        while name in self._taken:
            self._uses[wish] = self._uses.get(wish, 0) + 1
            name = f"{wish}{separator}{self._uses[wish]}"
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
            self._results.append((expr, llvm_type))
        return name

    def forget_results(self) -> None:
        """After a branch, a result that it may have skipped is no longer at hand."""
        while self._results:
            self._values.pop(self._results.pop(), None)

    def value(self, value: Value, llvm_type: str, role: str) -> str:
        """The name or the literal for a value. `role` names it if its own text is no name."""
        expr = value.expr
        if value.indexed:
            return self._address(value.indexed, llvm_type, role)
        if expr.constant is not None:
            return _literal(expr.constant, llvm_type)
        if value.elements:
            count, bits = value.elements
            product = self._computed("bits", "mul", "i32", self.value(count, "i32", role), str(bits))
            return self._computed("bytes", "lshr", "i32", product, "3")
        if expr.op == "wrap" and llvm_type == f"i{expr.data[0]}":
            expr = expr.args[0]
        # Memory may change between two reads of it.
        if (expr, llvm_type) not in self._values or any(atom.op == "load" for atom in expr.atoms):
            self._values[expr, llvm_type] = self.parameter(_name_for(value) or role, llvm_type)
        return self._values[expr, llvm_type]

    def condition(self, condition: Expr | None, wish: str) -> tuple[str, bool]:
        """The parameter that stands for a condition, and whether it is the opposite of that."""
        wish = wish if _IDENTIFIER.fullmatch(wish) else "taken"
        if condition is None or any(atom.op == "load" for atom in condition.atoms):
            return self.parameter(wish, "i1"), False
        if opposite := self._values.get((negate(condition), "i1")):
            return opposite, True
        if (condition, "i1") not in self._values:
            self._values[condition, "i1"] = self.parameter(wish, "i1")
        return self._values[condition, "i1"], False

    def _address(self, indexed: Indexed, llvm_type: str, role: str) -> str:
        address = self.value(indexed.base, llvm_type, role)
        fixed = 0
        for index, stride in indexed.subscripts:
            if (product := binary("mul", index.expr, stride.expr).constant) is not None:
                fixed += product
                continue
            offset = self.value(index, "i64", "index")
            if stride.expr.constant != 1:
                offset = self._computed("offset", "mul", "i64", offset, self.value(stride, "i64", "pitch"))
            address = self._computed(role, "getelementptr", llvm_type, address, offset)
        return (
            self._computed(role, "getelementptr", llvm_type, address, _literal(fixed, "i64"))
            if fixed
            else address
        )

    def _computed(self, wish: str, op: str, llvm_type: str, left: str, right: str) -> str:
        self._arithmetic.append(
            Arithmetic(
                self.fresh(f"{wish}.at" if op == "getelementptr" else wish), op, llvm_type, left, right
            )
        )
        return self._arithmetic[-1].result

    def take_arithmetic(self) -> list[Arithmetic]:
        """Hand over what the values since the last call need computed first."""
        arithmetic, self._arithmetic = self._arithmetic, []
        return arithmetic


def _literal(number: int, llvm_type: str) -> str:
    if llvm_type.startswith("ptr"):
        return f"inttoptr (i64 {wrapped(number, 64, True)} to {llvm_type})" if number else "null"
    return str(wrapped(number, int(llvm_type[1:]), True))


def _name_for(value: Value) -> str | None:
    without_cast = re.sub(r"^\(.*\)\s*&?", "", value.text)
    names = [value.text.lstrip("%@"), without_cast]
    place = place_of(value.expr)
    if place and place.base.op in ("object", "input", "param", "capture"):
        names.append(place.base.data.name)
    return next((name for name in names if _IDENTIFIER.fullmatch(name) and name != "this"), None)
