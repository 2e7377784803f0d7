"""Follows integers and addresses through the registers of a PTX function or an asm template.

It goes through the instructions once. A register that is written once keeps its value everywhere. Any
other keeps it only up to the next label. Forward branches become guards, and where paths join in a way
that is not followed, an unknown guard stands in.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cudabuiltins.isa.forms import OPCODE, SPACES
from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import (
    ONE,
    ZERO,
    Expr,
    binary,
    const,
    convert,
    negate,
    select,
    shuffled,
    truth,
    unknown,
    wrap,
)
from cudabuiltins.model.ranges import Guards
from cudabuiltins.ptx.syntax import Function, Group, Instruction, Name, Scope, Term, type_bits
from cudabuiltins.readers.common.paths import joined, with_guard

#: The special registers that analysis knows.
SPECIAL = re.compile(r"%(n?tid\.[xyz]|n?ctaid\.[xyz]|laneid)")
_ARITHMETIC = frozenset({"add", "sub", "mul", "shl", "and", "or", "xor"})
_ORDERED = frozenset({"shr", "div", "rem", "min", "max"})
_COMPARISONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"} | {
    name: name for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_LOGIC = {"and": "both", "or": "either", "xor": "ne"}
_LEAVES = frozenset({"ret", "exit", "trap"})
#: These have a register first that they only read.
_READ_ONLY = frozenset({"bra", "brx", "bar", "nanosleep"})

#: What identifies a register: its declaration, or for one that has none its name.
Key = object


class Step(NamedTuple):
    """An instruction, at a moment when the registers hold what it reads."""

    instruction: Instruction
    guards: Guards


class Registers:
    def __init__(self, function: Function, outside: Callable[[str, Scope], Expr | None]) -> None:
        """`outside` gives the value of a name that nothing here has written."""
        self._function = function
        self._outside = outside
        self._writes = Counter(key for each in function.body for key in _written(each))
        self._stable: dict[Key, Expr] = {}
        self._recent: dict[Key, Expr] = {}
        self._straight = True  # No label has been passed.
        #: What a load gives, for a reader that knows.
        self.load: Callable[[Instruction], Expr | None] = lambda _: None
        #: After `run`, the guards under which a thread gets past the last instruction. None if none does.
        self.guards_at_end: Guards | None = ()

    def value(self, term: Term, scope: Scope) -> Expr:
        if isinstance(term, int):
            return const(term)
        if not isinstance(term, Name):
            return unknown()
        key = scope.find(term.text) or term.text
        value = self._recent.get(key) or self._stable.get(key)
        if value is None:
            unwritten = self._straight or key not in self._writes
            value = (unwritten and self._outside(term.text, scope)) or unknown()
            (self._recent if key in self._writes else self._stable)[key] = value
        return negate(value) if term.negated else binary("add", value, const(term.offset))

    def run(self) -> Iterator[Step]:
        """Yields the asynchronous instructions."""
        labels = {index for scope in self._function.scopes for index in scope.labels.values()}
        jumps: dict[int, list[Guards]] = {}
        guards: Guards | None = ()
        for index, instruction in enumerate(self._function.body):
            if index in labels:
                self._recent.clear()
                self._straight = False
                guards = joined([*jumps.pop(index, ()), *([] if guards is None else [guards])])
            here = (truth(unknown()),) if guards is None else guards
            guard = truth(self.value(instruction.guard, instruction.scope)) if instruction.guard else ONE
            if OPCODE.match(instruction.opcode):
                yield Step(instruction, with_guard(here, guard))
            name = instruction.opcode.partition(".")[0]
            if name == "bra" and instruction.operands and isinstance(label := instruction.operands[0], Name):
                target = instruction.scope.label(label.text)
                if target is not None and target > index:
                    jumps.setdefault(target, []).append(with_guard(here, guard))
                elif guard != ONE:
                    continue  # A loop is taken to end.
            if name in ("bra", "brx") or name in _LEAVES:
                guards = None if guard == ONE else with_guard(here, negate(guard))
            elif written := _written(instruction):
                self._assign(instruction, written, guard)
        self.guards_at_end = guards
        if len(self._function.body) in labels:
            self._recent.clear()
            self._straight = False

    def _assign(self, instruction: Instruction, written: Sequence[Key], guard: Expr) -> None:
        first = instruction.operands[0]
        value = self._result(instruction) if isinstance(first, Name) else None
        if value and guard != ONE:
            value = select(guard, value, self.value(first, instruction.scope), merged=True)
        for key in written:
            self._recent.pop(key, None)
            once = self._writes[key] == 1 and not isinstance(key, str)
            (self._stable if once else self._recent)[key] = value or unknown()

    def _result(self, instruction: Instruction) -> Expr | None:
        name, *words = instruction.opcode.split(".")
        if name == "ld":
            return self.load(instruction)
        kind = words[-1] if words else ""
        if kind[:1] not in ("b", "s", "u", "p") or not type_bits(kind) or "x" in kind or kind == "bf16":
            return None
        if {"hi", "sat", "cc", "relu"} & set(words[:-1]) and name != "setp":
            return None
        values = [self.value(term, instruction.scope) for term in instruction.operands[1:]]
        return _compute(name, words, values)


def _compute(name: str, words: list[str], values: list[Expr]) -> Expr | None:
    kind = words[-1]
    typed = [_as(value, kind) for value in values]
    match name, values:
        case "mov", [a]:
            return a
        case "cvta", [a]:
            space = next((SPACES[word] for word in words if word in SPACES), None)
            return convert(a, space if "to" in words else Space.GENERIC) if space else None
        case "cvt", [_] if len(words) == 2 and words[0][0] in "su" and type_bits(words[0]):
            return _as(typed[0], words[0])
        case "selp", [a, b, condition]:
            return select(condition, a, b)
        case "setp", [_, _] if len(words) == 2 and words[0] in _COMPARISONS:
            return binary(_COMPARISONS[words[0]], typed[0], typed[1])
        case "not", [a]:
            return negate(a) if kind == "pred" else binary("sub", const(-1), a)
        case "shfl", [a, *_]:
            return shuffled(a)
        case "neg", [a]:
            return binary("sub", ZERO, a)
        case _, [a, b] if kind == "pred" and name in _LOGIC:
            return binary(_LOGIC[name], truth(a), truth(b))
        case "mul" | "mad", [a, b, *rest]:
            a, b = typed[:2] if "wide" in words else (a, b)
            return binary("add", binary("mul", a, b), rest[0] if rest else ZERO)
        case _, [a, b] if name in _ARITHMETIC:
            return binary(name, a, b)
        case _, [_, b] if name in _ORDERED:
            return binary(name, typed[0], b if name == "shr" else typed[1])
        case "bfe", [_, start, length] if kind[0] == "u" and 0 <= (length.constant or -1) < 64:
            return binary("and", binary("shr", typed[0], start), const((1 << length.data) - 1))
    return None


def _as(value: Expr, kind: str) -> Expr:
    return value if kind == "pred" else wrap(value, type_bits(kind), kind[0] == "s")


def _written(instruction: Instruction) -> list[Key]:
    first = instruction.operands[0] if instruction.operands else None
    terms = first.items if isinstance(first, Group) else (first,)
    if instruction.opcode.partition(".")[0] in _READ_ONLY and ".red" not in instruction.opcode:
        return []
    return [instruction.scope.find(term.text) or term.text for term in terms if isinstance(term, Name)]
