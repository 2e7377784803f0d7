"""Follows MLIR's integer and pointer values back to constants, thread indices and loop counters."""

import ast
import re
from collections.abc import Iterator
from math import prod

from cudabuiltins.isa.operations import NUMBERED_SPACES, Space
from cudabuiltins.model.expr import (
    ZERO,
    Expr,
    Storage,
    Symbol,
    binary,
    const,
    convert,
    counter,
    negate,
    select,
    special,
    truth,
    unknown,
)
from cudabuiltins.model.ranges import Guards
from cudabuiltins.readers.integers import compared, computed, resized
from cudabuiltins.readers.lists import split_list
from cudabuiltins.readers.mlir.document import VALUE, Document, Op, Region
from cudabuiltins.readers.mlir.types import pointer_space, scalar_bits

FUNCTION = re.compile(r"\b(?:\w+\.func|gpu\.launch)\b")
_ARITH = {
    "divsi": "sdiv",
    "divui": "udiv",
    "remsi": "srem",
    "remui": "urem",
    "shrsi": "ashr",
    "shrui": "lshr",
}
_ARITH |= {"minsi": "smin", "maxsi": "smax", "minui": "umin", "maxui": "umax"}
_ARITH |= {f"{name}i": name for name in ("add", "sub", "mul", "shl", "and", "or", "xor")}
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_IDS = {"thread_id": "tid", "block_id": "ctaid", "block_dim": "ntid", "grid_dim": "nctaid"}
_AFFINE = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "div", ast.Mod: "rem"}
_BOUND = rf"({VALUE}|-?\d{{1,18}})"
_FOR = re.compile(rf"\b(?:scf|affine)\.for\s+({VALUE})\s*=\s*{_BOUND}\s+to\s+{_BOUND}(?:\s+step\s+{_BOUND})?")
_GENERIC_FOR = re.compile(rf'"scf\.for"\(({VALUE}),\s*({VALUE}),\s*({VALUE})')
_BRANCH = re.compile(r"\.(?:(?<=\bcf\.)|(?<=\bllvm\.)(?:cond_br|br|switch)\b)")
_TRANSPARENT = re.compile(r"\b(?:module|scf\.execute_region)\b")


class Values:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._known: dict[object, Expr] = {}
        self._loops: dict[Region, tuple[str, Expr, Guards] | None] = {}
        self._headers: dict[Region, tuple[int, str]] = {}
        self._guards: dict[Region, Guards] = {}

    def header(self, region: Region) -> tuple[int, str]:
        if region not in self._headers:
            self._headers[region] = self._document.header(region)
        return self._headers[region]

    def of(self, name: str, use: int) -> Expr:
        if name[0] != "%":
            return const(int(name))
        op = self._document.definition(name, use)
        if op is None:
            return self._argument(name, use)
        if op.start not in self._known:
            self._known[op.start] = unknown()
            self._known[op.start] = self._result(op) or self._known[op.start]
        return self._known[op.start]

    def _argument(self, name: str, use: int) -> Expr:
        """A value that a region receives."""
        mention = re.compile(re.escape(name.partition("#")[0]) + r"(?![\w$.-])")
        for region in filter(None, self._document.enclosing(use)):
            if (key := (region.start, name)) in self._known:
                return self._known[key]
            start, header = self.header(region)
            if (loop := self._loop(region)) and loop[0] == name:
                return loop[1]
            if FUNCTION.search(header):
                entry = re.compile(r"\s*\^\w+\(.*").match(self._document.text, region.start + 1)
                if "launch" not in header and mention.search(header + (entry[0] if entry else "")):
                    return self._known.setdefault(key, Expr("input", data=Symbol(start, name[1:], False)))
                if threads := re.search(r"threads\s*\((.*?)\)", header):
                    axes = dict(zip(split_list(threads[1]), "xyz", strict=False))
                    if name in axes:
                        return special(f"tid.{axes[name]}")
        regions = list(self._document.enclosing(use))
        top = regions[-1]
        if not mention.search(self._document.text, self.header(top)[0] if top else 0, use):
            raise self._document.fault(use, f"`{name}` is not defined")
        return self._known.setdefault((regions[0] and regions[0].start, name), unknown())

    def _loop(self, region: Region) -> tuple[str, Expr, Guards] | None:
        """A counted loop's variable, its value and its guards."""
        if region not in self._loops:
            self._loops[region] = None
            start, header = self.header(region)
            label = re.compile(rf"\s*\^\w+\(({VALUE})").match(self._document.text, region.start + 1)
            custom, generic = _FOR.search(header), _GENERIC_FOR.search(header)
            name, *bounds = (
                custom.groups() if custom else (label[1], *generic.groups()) if generic and label else ("",)
            )
            if name:
                low, high, step = (self.of(bound or "1", start) for bound in bounds)
                iteration = counter()
                value = binary("add", low, binary("mul", iteration, step))
                goes_on = binary("lt", value, high)
                self._loops[region] = name, value, (goes_on, binary("loop", iteration, goes_on))
        return self._loops[region]

    def guards(self, offset: int) -> Guards:
        region = self._document.region_at(offset)
        if region is None:
            return ()
        if region not in self._guards:
            outer = () if FUNCTION.search(self.header(region)[1]) else self.guards(region.start - 1)
            blocks = _BRANCH.search(self._document.text, region.start, region.end)
            self._guards[region] = (
                *outer[-16:],
                *self._entry_guards(region),
                *[truth(unknown())] * bool(blocks or outer[16:]),
            )
        return self._guards[region]

    def _entry_guards(self, region: Region) -> Iterator[Expr]:
        start, header = self.header(region)
        if loop := self._loop(region):
            yield from loop[2]
        elif re.search(r"\}\s*(?:else|,)\s*\Z", header) and (
            then := self._document.region_at(start + header.rindex("}") - 1)
        ):
            first = list(self._entry_guards(then))
            yield negate(first[0]) if len(first) == 1 else truth(unknown())
        elif test := re.search(rf'scf\.if"?[\s(]*({VALUE})', header):
            yield truth(self.of(test[1], start + test.start(1)))
        elif not (FUNCTION.search(header) or _TRANSPARENT.search(header)):
            yield truth(unknown())

    def _result(self, op: Op) -> Expr | None:
        name = op.name.rpartition(".")[2]
        if name == "constant":
            number = re.match(
                r"[\s(]*(?:\)\s*<?\{value = )?(-?\d{1,30}|0x[0-9a-fA-F]+|true|false)(?![\w.])", op.text
            )
            return (
                const(
                    {"true": 1, "false": 0}.get(number[1])
                    or int(number[1].replace("false", "0"), 16 if "x" in number[1] else 10)
                )
                if number
                else None
            )
        if name in _IDS and (axis := re.search(r"\b[xyz]\b", op.text)):
            return special(f"{_IDS[name]}.{axis[0]}")
        if register := re.fullmatch(r"nvvm\.read\.ptx\.sreg\.(n?(?:tid|ctaid)\.[xyz]|laneid)", op.name):
            return special(register[1])
        if name == "addressof":
            return self._global(op)
        if not op.name.startswith(("arith.", "llvm.", "index.", "affine.apply")) or "vector<" in op.text:
            return None
        values = [self.of(each[0], op.start) for each in re.finditer(VALUE, op.text)]
        types = re.findall(r"\bi(\d{1,3})\b|\bindex\b", op.text.rpartition(":")[2])
        old, new = (int(types[at] or 64) if types else 64 for at in (0, -1))
        match name, values:
            case "apply", _:
                return self._affine(op, values)
            case "getelementptr", [base, *_]:
                return binary("add", base, self._element_offset(op))
            case "addrspacecast", [pointer]:
                return convert(
                    pointer, pointer_space(re.findall(r"!llvm\.ptr(?:<\d+>)?", op.text)[-1]) or Space.GENERIC
                )
            case "select", [condition, a, b]:
                return select(condition, a, b)
            case "cmpi" | "icmp", [a, b]:
                word = re.search(r"predicate = (\d)|\b(eq|ne|[su][lg][te])\b", op.text)
                return word and compared(word[2] or _PREDICATES[int(word[1])], a, b, old)
            case _, [a] if name in (
                "index_cast",
                "index_castui",
                "extsi",
                "extui",
                "trunci",
                "sext",
                "zext",
                "trunc",
            ):
                return resized(a, old, new, signed=name not in ("index_castui", "extui", "zext"))
            case _, [a, b]:
                return computed(_ARITH.get(name, name), a, b, old)
        return None

    def _global(self, op: Op) -> Expr | None:
        symbol = re.search(r"@[\w$.]+", op.text)
        text = self._document.text
        declared = symbol and re.search(rf"llvm\.mlir\.global[^@\n]*({re.escape(symbol[0])})\((.*)", text)
        space = pointer_space(op.text.rpartition(":")[2].rpartition("->")[2].strip())
        if not (symbol and declared and space):
            return None
        stated = re.search(r"alignment = (\d{1,9})", declared[2])
        sizes = _sizes(declared[2].rpartition(":")[2])
        span = self._document.source.span(*declared.span(1))
        storage = Storage(symbol[0], space, sizes[0] or None, int(stated[1]) if stated else None, span)
        return (
            convert(Expr("object", data=storage), space)
            if space in NUMBERED_SPACES.values() and space is not Space.GENERIC
            else None
        )

    def _element_offset(self, op: Op) -> Expr:
        indices = re.search(r"\[(.*?)\]", op.text)
        parts = split_list(indices[1]) if indices else []
        sizes = _sizes(split_list(op.text.rpartition("->")[2])[-1])
        if (
            not 0 < len(parts) <= len(sizes)
            or 0 in sizes
            or not all(re.fullmatch(_BOUND, part) for part in parts)
        ):
            return unknown()
        offset = ZERO
        for part, size in zip(parts, sizes, strict=False):
            offset = binary("add", offset, binary("mul", self.of(part, op.start), const(size)))
        return offset

    def _affine(self, op: Op, values: list[Expr]) -> Expr | None:
        text = self._document.expanded(op.text, op.start)
        match = re.search(r"affine_map<(.*?)->\s*(\(.*?\))\s*>", text, re.DOTALL)
        if match is None or len(match[2]) > 1000:
            return None
        names = dict(zip(re.findall(r"\w+", match[1]), values, strict=False))

        def value(node: ast.expr) -> Expr:
            match node:
                case ast.BinOp(left, operator, right) if type(operator) in _AFFINE:
                    return binary(_AFFINE[type(operator)], value(left), value(right))
                case ast.UnaryOp(ast.USub(), operand):
                    return binary("sub", ZERO, value(operand))
                case ast.Constant(int(number)):
                    return const(number)
            return names.get(getattr(node, "id", "")) or unknown()

        try:
            return value(ast.parse(match[2].replace("floordiv", "//").replace("mod", "%"), mode="eval").body)
        except SyntaxError:
            return None


def _sizes(text: str) -> list[int]:
    """The size of a scalar or of nested arrays of one, and of each level within. 0 for any other type."""
    match = re.fullmatch(r"\s*((?:(?:!llvm\.)?array<\d{1,12} x )*)(\w+)>*\s*", text)
    lengths = [int(length) for length in re.findall(r"\d+", match[1])] if match else []
    element = scalar_bits(match[2]) // 8 if match else 0
    return [prod(lengths[level:]) * element for level in range(len(lengths) + 1)]
