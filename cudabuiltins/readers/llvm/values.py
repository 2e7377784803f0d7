"""Follows the values and the branches of one LLVM function, on demand."""

import re

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import (
    ONE,
    ZERO,
    Expr,
    Storage,
    Symbol,
    binary,
    const,
    convert,
    negate,
    truth,
    unknown,
)
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.source import Source
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.common.paths import joined, with_guard
from cudabuiltins.readers.llvm.instructions import recipe_of
from cudabuiltins.readers.llvm.types import NAME, Layouts, space_of, split_operand

_DEFINITION = re.compile(rf"\n\s*+(%{NAME}) = (.*)", re.ASCII)
_LABEL = re.compile(rf"label %({NAME})")
_FLOW = re.compile(rf"\n\s*+(?!%)(?:({NAME}):|(br|switch|ret|unreachable|indirectbr)\b([^\r\n]*))", re.ASCII)
_PIECE = 2048
_CONSTANTS = {"true": ONE, "false": ZERO, "null": ZERO}


class Globals:
    def __init__(self, source: Source, text: str) -> None:
        self.layouts = Layouts(text)
        self._source = source
        self._declared = {
            each[1]: each for each in re.finditer(rf"(@{NAME}) = (.*?)\b(?:global|constant) (.*)", text)
        }

    def address(self, name: str) -> Expr | None:
        declared = self._declared.get(name)
        space = declared and space_of(declared[2])
        if not (declared and space):
            return None
        layout = self.layouts.of(split_operand(declared[3])[0])
        stated = re.search(r", align (\d+)", declared[3])
        align = int(stated[1]) if stated else layout.align if layout else None
        home = Space.GLOBAL if space is Space.GENERIC else space
        storage = Storage(
            name, home, (layout and layout.size) or None, align, self._source.span(*declared.span(1))
        )
        return convert(Expr("object", data=storage), space)


class Values:
    def __init__(
        self, text: str, start: int, end: int, params: list[str], kernel: bool, outside: Globals
    ) -> None:
        self._flow = _FLOW.finditer(text, start, end)
        self._next = next(self._flow, None)
        self._here: Guards = ()
        self._edges: dict[str, list[Guards]] = {}
        self._passed: set[str] = set()
        self._in_entry = True
        self._globals = outside
        self._text, self._scanned, self._end = text, start, end
        self._definitions: dict[str, str] = {}
        self._known = dict(_CONSTANTS)
        for index, (kind, name) in enumerate(map(split_operand, params)):
            pointer = (
                kind.startswith("ptr")
                and space_of(kind) in (Space.GENERIC, Space.GLOBAL)
                and "byval" not in params[index]
            )
            symbol = Symbol(start + index, name[1:], pointer and kernel)
            self._known[name] = Expr("input" if kernel else "param", data=symbol)

    def of(self, text: str) -> Expr:
        """`text` is a name, a literal or a constant expression."""
        known = self._known
        if text not in known:
            known[text] = self._evaluate(text) or unknown()
        return known[text]

    def _evaluate(self, text: str) -> Expr | None:
        if text[:1] == "%":
            while text not in self._definitions and self._scanned < self._end:
                self._scan()
            # With its definition gone, a value that depends on itself is unknown, as in unreachable code.
            text = self._definitions.pop(text, "").partition(", !")[0].rstrip()
        elif text[:1] == "@":
            return self._globals.address(text)
        elif text.removeprefix("-").isdecimal():
            return const(int(text)) if len(text) <= 40 else None
        if not (recipe := recipe_of(text)):
            return None
        compute, operands = recipe
        return compute(*map(self.of, operands)) if compute else self._element(*operands)

    def _scan(self) -> None:
        """A piece at a time, since most of a kernel comes after its last copy."""
        end = self._text.find("\n", self._scanned + _PIECE, self._end)
        start, self._scanned = self._scanned, self._end if end < 0 else end
        self._definitions.update(_DEFINITION.findall(self._text, start, self._scanned))

    def _element(self, kind: str, base: str, *indices: str) -> Expr:
        address, layouts = self.of(base), self._globals.layouts
        for position, index in enumerate(map(self.of, indices)):
            outer = layouts.of(kind)
            if (
                position
                and outer
                and not outer.array
                and index.constant is not None
                and index.constant < len(outer.members)
            ):
                offset, kind = outer.members[index.constant]
                address = binary("add", address, const(offset))
                continue
            if position:
                kind = outer.members[0][1] if outer and outer.array else ""
            layout = layouts.of(kind)
            address = binary(
                "add", address, binary("mul", index, const(layout.size) if layout else unknown())
            )
        return address

    def guards(self, offset: int) -> Guards:
        """The conditions that lead here from the blocks above. Offsets must be asked for in order."""
        while (mark := self._next) and mark.start() <= offset:
            self._next = next(self._flow, None)
            if mark[1]:
                self._passed.add(mark[1])
                self._here = () if self._in_entry else joined(self._edges.pop(mark[1], []))
                continue
            self._in_entry = False
            labels = _LABEL.findall(mark[3]) if mark[2] == "br" else []
            forward = len(labels) == 2 and self._passed.isdisjoint(labels)
            test = truth(self.of(split_operand(split_list(mark[3])[0])[1])) if forward else ONE
            for label, taken in zip(labels, (test, ONE if test == ONE else negate(test)), strict=False):
                self._edges.setdefault(label, []).append(with_guard(self._here, taken))
        return self._here
