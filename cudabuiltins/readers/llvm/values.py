"""Follows the values and the branches of one LLVM function, on demand."""

import re
from functools import cached_property

from cudabuiltins.isa.operations import NUMBERED_SPACES, Space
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
    select,
    shuffled,
    special,
    truth,
    unknown,
)
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.source import Source
from cudabuiltins.readers.integers import compared, computed, resized
from cudabuiltins.readers.lists import closing, split_list
from cudabuiltins.readers.llvm.types import NAME, Layouts, bits_of, split_operand
from cudabuiltins.readers.paths import joined, with_guard

_DEFINITION = re.compile(rf"\n\s*(%{NAME}) = ([^\r\n]*)")
_INSTRUCTION = re.compile(
    r"(?:\w*tail )?(\w+)(?: (?:n[su]+w|exact|disjoint|nneg|inbounds|samesign|inrange\(.*?\)))* *(.*)"
)
_FLOW = re.compile(rf"\n\s*(?:({NAME}):|(br|switch|ret|unreachable|indirectbr)\b([^\r\n]*))")
_CONSTANTS = {"true": ONE, "false": ZERO, "null": ZERO}


def space_of(kind: str) -> Space | None:
    number = re.search(r"addrspace\((\d{1,9})\)", kind)
    return NUMBERED_SPACES.get(int(number[1])) if number else Space.GENERIC


class Globals:
    def __init__(self, source: Source, text: str) -> None:
        self.layouts = Layouts(text)
        self._source = source
        self._declared = {
            each[1]: each
            for each in re.finditer(rf"(@(?<![^\n]@){NAME}) = (.*?)\b(?:global|constant) (.*)", text)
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
        self._text, self._start, self._end = text, start, end
        self._globals = outside
        self._known: dict[str, Expr] = {}
        for index, (kind, name) in enumerate(map(split_operand, params)):
            pointer = (
                kind.startswith("ptr")
                and space_of(kind) in (Space.GENERIC, Space.GLOBAL)
                and "byval" not in params[index]
            )
            symbol = Symbol(start + index, name[1:], pointer and kernel)
            self._known[name] = Expr("input" if kernel else "param", data=symbol)

    @cached_property
    def _definitions(self) -> dict[str, str]:
        return dict(_DEFINITION.findall(self._text, self._start, self._end))

    def of(self, text: str) -> Expr:
        """`text` is a name, a literal or a constant expression."""
        if text not in self._known:
            self._known[text] = unknown()
            self._known[text] = self._evaluate(text) or self._known[text]
        return self._known[text]

    def typed(self, operand: str) -> Expr:
        return self.of(split_operand(operand)[1])

    def _evaluate(self, text: str) -> Expr | None:
        if re.fullmatch(r"-?\d{1,40}", text):
            return const(int(text))
        if text[:1] == "@":
            return self._globals.address(text)
        instruction = _INSTRUCTION.fullmatch(self._definitions.get(text, "") if text[:1] == "%" else text)
        if instruction is None or text in _CONSTANTS:
            return _CONSTANTS.get(text)
        name, rest = instruction.groups()
        if name == "call":
            return self._call(rest)
        parts = [part for part in split_list(rest if text[0] == "%" else rest[1:-1]) if part[:1] != "!"]
        if name == "getelementptr":
            return self._element(parts[0], parts[1], parts[2:])
        if name == "select" and len(parts) == 3:
            return select(self.typed(parts[0]), self.typed(parts[1]), self.typed(parts[2]))
        if len(parts) == 1 and " to " in parts[0]:
            operand, _, new = parts[0].rpartition(" to ")
            return self._cast(name, operand, split_operand(new)[0])
        if len(parts) != 2 or name in ("phi", "load", "alloca") or parts[0].startswith("<"):
            return None
        predicate, _, first = parts[0].partition(" ") if name == "icmp" else ("", "", parts[0])
        bits, a, b = bits_of(split_operand(first)[0]), self.typed(first), self.of(parts[1])
        return compared(predicate, a, b, bits) if predicate else computed(name, a, b, bits)

    def _cast(self, name: str, operand: str, new: str) -> Expr | None:
        old, value = split_operand(operand)[0], self.typed(operand)
        if name == "addrspacecast":
            return convert(value, space_of(new) or Space.GENERIC)
        if name in ("zext", "sext", "trunc"):
            return (
                resized(value, bits_of(old), bits_of(new), name == "sext")
                if (old, name) != ("i1", "sext")
                else None
            )
        return (
            value
            if name in ("ptrtoint", "inttoptr") or (name == "bitcast" and old.startswith("ptr"))
            else None
        )

    def _call(self, text: str) -> Expr | None:
        if register := re.search(r"@llvm\.nvvm\.read\.ptx\.sreg\.(n?(?:tid|ctaid)\.[xyz]|laneid)\(", text):
            return special(register[1])
        callee = re.search(r"@llvm\.(?:([su]m(?:in|ax))\.i(\d+)|nvvm\.shfl\.sync\.idx\.i32)\(", text)
        if callee is None:
            return None
        a, b, *_ = map(self.typed, split_list(text[callee.end() : closing(text, callee.end() - 1)]))
        return computed(callee[1], a, b, int(callee[2])) if callee[1] else shuffled(b)

    def _element(self, kind: str, base: str, indices: list[str]) -> Expr:
        address, layouts = self.typed(base), self._globals.layouts
        for position, index in enumerate(map(self.typed, indices)):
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

    @cached_property
    def blocks(self) -> list[tuple[int, Guards]]:
        """Where each block starts, with the conditions that lead to it from the blocks above."""
        blocks: list[tuple[int, Guards]] = [(self._start, ())]
        edges: dict[str, list[Guards]] = {}
        seen: set[str] = set()
        entry = True
        for mark in _FLOW.finditer(self._text, self._start, self._end):
            if mark[1]:
                seen.add(mark[1])
                blocks.append((mark.start(), () if entry else joined(edges.pop(mark[1], []))))
                continue
            entry, here = False, blocks[-1][1]
            labels = [label for label in re.findall(rf"label %({NAME})", mark[3]) if mark[2] == "br"]
            test = (
                truth(self.typed(split_list(mark[3])[0]))
                if len(labels) == 2 and not seen & set(labels)
                else ONE
            )
            for label, taken in zip(labels, (test, ONE if test == ONE else negate(test)), strict=False):
                edges.setdefault(label, []).append(with_guard(here, taken))
        return blocks
