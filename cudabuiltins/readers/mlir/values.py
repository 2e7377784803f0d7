"""Follows MLIR's integer and pointer values back to constants, thread indices and loop counters."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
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
from cudabuiltins.model.site import Value
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.integers import ARITHMETIC, compared, computed, resized
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.common.scanning import any_between, offsets
from cudabuiltins.readers.mlir.document import Document, Op, Region
from cudabuiltins.readers.mlir.tokens import USE, VALUE
from cudabuiltins.readers.mlir.types import pointer_space, scalar_bits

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
_AFFINE_MAP = re.compile(r"affine_map<(.*?)->\s*(\(.*?\))\s*>", re.DOTALL)
#: A partial lowering leaves these between its two kinds of integer.
_SAME_WIDTH = re.compile(rf"[\s(]*({VALUE})[\s):(]*(?:index|i64)[\s)]*(?:to|->)\s*(?:index|i64)\b(?!,)")
_NUMBER = re.compile(r"[\s(]*(?:\)\s*<?\{value = )?(-?\d{1,30}|0x[0-9a-fA-F]+|true|false)(?![\w.])")
_PLAIN = re.compile(rf" ({VALUE}), ({VALUE}) : (?:index|i(\d{{1,3}}))\b", re.ASCII)
_BOUND = rf"({VALUE}|-?\d{{1,18}})"
_INDEX = re.compile(_BOUND)
_FOR = re.compile(
    rf"\.for(?:(?<=\bscf\.for)|(?<=\baffine\.for))\s+({VALUE})\s*=\s*{_BOUND}\s+to\s+{_BOUND}(?:\s+step\s+{_BOUND})?"
)
_GENERIC_FOR = re.compile(rf'"scf\.for"\(({VALUE}),\s*({VALUE}),\s*({VALUE})')
_ENTRY = re.compile(r"\s*\^\w+\(.*")
_FIRST_ARGUMENT = re.compile(rf"\s*\^\w+\(({VALUE})")
_DECLARED = re.compile(r"%[\w$.-]+")
_SPECIAL = re.compile(r"nvvm\.read\.ptx\.sreg\.(n?(?:tid|ctaid)\.[xyz]|laneid)")
_PREDICATE = re.compile(r"predicate = (\d)|\b(eq|ne|[su][lg][te])\b")
#: Whether each keeps the sign.
_RESIZES = dict.fromkeys(("index_cast", "extsi", "trunci", "sext", "trunc"), True)
_RESIZES |= dict.fromkeys(("index_castui", "extui", "zext"), False)
_BRANCHES = (
    r"cf\.(?<=\bcf\.)",
    r"br\b(?:(?<=\bllvm\.br)|(?<=\bllvm\.cond_br))",
    r"switch\b(?<=\bllvm\.switch)",
)
_TRANSPARENT = re.compile(r"\b(?:module|scf\.execute_region)\b")


class Values:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._branches = offsets(document.text, *_BRANCHES)
        self._results: dict[re.Match[str], Expr] = {}
        self._arguments: dict[tuple[Region | None, str], Expr] = {}
        self._loops: dict[Region, tuple[str, Expr, Guards] | None] = {}
        self._guards: dict[Region, Guards] = {}

    def of(self, name: str, use: int) -> Expr:
        if name[0] != "%":
            return const(int(name))
        definition = self._document.definition(name, use)
        if definition is None:
            return self._argument(name, use)
        value = self._results.get(definition)
        if value is None:
            value = self._results[definition] = self._defined(definition) or unknown()
        return value

    def uses(self, start: int, end: int) -> list[Value]:
        """The values that a stretch of the text names."""
        token = self._document.source.token
        found = ((use[0], use.start()) for use in USE.finditer(self._document.text, start, end))
        return [Value(name, token(at, len(name)), UNTYPED, self.of(name, at)) for name, at in found]

    def _argument(self, name: str, use: int) -> Expr:
        """A value that a region receives, or one of an op's several results."""
        innermost = region = self._document.region_at(use)
        while region:
            if value := self._arguments.get((region, name)) or self._received(region, name):
                return self._arguments.setdefault((region, name), value)
            region = region.outer
        if not self._document.mentions(name, use):
            raise self._document.fault(use, f"`{name}` is not defined")
        return self._arguments.setdefault((innermost, name), unknown())

    def _received(self, region: Region, name: str) -> Expr | None:
        start, header, function = self._document.header(region)
        if not function:
            loop = self._loop(region)
            return loop[1] if loop and loop[0] == name else None
        if "launch" not in header:
            entry = _ENTRY.match(self._document.text, region.start + 1)
            if name.partition("#")[0] in _DECLARED.findall(header + entry[0] if entry else header):
                return Expr("input", (), Symbol(start, name[1:], False))
        threads = re.search(r"threads\s*\((.*?)\)", header)
        axis = dict(zip(split_list(threads[1]), "xyz", strict=False)).get(name) if threads else None
        return special(f"tid.{axis}") if axis else None

    def _loop(self, region: Region) -> tuple[str, Expr, Guards] | None:
        """A counted loop's variable, its value and its guards."""
        if region not in self._loops:
            self._loops[region] = None
            start, header, _ = self._document.header(region)
            if ".for" not in header:
                return None
            label = _FIRST_ARGUMENT.match(self._document.text, region.start + 1)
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
            outer = () if self._document.header(region).function else self.guards(region.start - 1)
            blocks = any_between(self._branches, region.start, region.end)
            self._guards[region] = (
                *outer[-16:],
                *self._entry_guards(region),
                *[truth(unknown())] * bool(blocks or outer[16:]),
            )
        return self._guards[region]

    def _entry_guards(self, region: Region) -> Iterator[Expr]:
        start, header, function = self._document.header(region)
        if function:
            return
        if loop := self._loop(region):
            yield from loop[2]
        elif re.search(r"\}\s*(?:else|,)\s*\Z", header) and (
            then := self._document.region_at(start + header.rindex("}") - 1)
        ):
            first = list(self._entry_guards(then))
            yield negate(first[0]) if len(first) == 1 else truth(unknown())
        elif test := re.search(rf'scf\.if"?[\s(]*({VALUE})', header):
            yield truth(self.of(test[1], start + test.start(1)))
        elif not _TRANSPARENT.search(header):
            yield truth(unknown())

    def _defined(self, definition: re.Match[str]) -> Expr | None:
        """Most definitions are read in one match, without finding where the op ends."""
        name, text, at = _followed(definition[3]), self._document.text, definition.end()
        if name == "constant":
            return (number := _NUMBER.match(text, at)) and _constant(number[1])
        if name == "unrealized_conversion_cast":
            return (cast := _SAME_WIDTH.match(text, at)) and self.of(cast[1], definition.start())
        if name in ARITHMETIC and (plain := _PLAIN.match(text, at)):
            at = definition.start()
            return computed(name, self.of(plain[1], at), self.of(plain[2], at), int(plain[3] or 64))
        return self._result(name, self._document.op_of(definition)) if name else None

    def _result(self, name: str, op: Op) -> Expr | None:
        if name == "addressof":
            return self._global(op)
        if name in _IDS and (axis := re.search(r"\b[xyz]\b", op.text)):
            return special(f"{_IDS[name]}.{axis[0]}")
        if register := _SPECIAL.fullmatch(name):
            return special(register[1])
        if "vector<" in op.text:
            return None
        values = [self.of(each, op.start) for each in USE.findall(op.text)]
        old, new = _widths(op.text.rpartition(":")[2])
        match name, values:
            case "apply", _:
                return self._affine(op, values)
            case "getelementptr", [base, *_]:
                return binary("add", base, self._element_offset(op))
            case "addrspacecast", [pointer]:
                space = pointer_space(op.text[op.text.rfind("!llvm.ptr") :].rstrip(") "))
                return convert(pointer, space or Space.GENERIC)
            case "select", [condition, a, b]:
                return select(condition, a, b)
            case "cmpi" | "icmp", [a, b]:
                word = _PREDICATE.search(op.text)
                return word and compared(word[2] or _PREDICATES[int(word[1])], a, b, old)
            case _, [a] if name in _RESIZES:
                return resized(a, old, new, _RESIZES[name])
            case _, [a, b]:
                return computed(name, a, b, old)
        return None

    @cached_property
    def _globals(self) -> dict[str, re.Match[str]]:
        declared = re.finditer(r"llvm\.mlir\.global[^@\n]*(@[\w$.]+)\((.*)", self._document.text)
        return {each[1]: each for each in reversed(list(declared))}

    def _global(self, op: Op) -> Expr | None:
        symbol = re.search(r"@[\w$.]+", op.text)
        declared = symbol and self._globals.get(symbol[0])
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
        sizes = _element_sizes(op.text.rpartition("->")[2])
        if not 0 < len(parts) <= len(sizes) or 0 in sizes or not all(map(_INDEX.fullmatch, parts)):
            return unknown()
        offset = ZERO
        for part, size in zip(parts, sizes, strict=False):
            offset = binary("add", offset, binary("mul", self.of(part, op.start), const(size)))
        return offset

    def _affine(self, op: Op, values: list[Expr]) -> Expr | None:
        match = _AFFINE_MAP.search(self._document.expanded(op.text, op.start))
        tree = _affine_tree(match[2]) if match and len(match[2]) <= 1000 else None
        if not (match and tree):
            return None
        return _affine_value(tree, dict(zip(re.findall(r"\w+", match[1]), values, strict=False)))


@lru_cache(maxsize=1024)
def _followed(op: str) -> str:
    """What an op is called here, or nothing if its result is not followed."""
    op = op.strip('"')
    name = op.rpartition(".")[2]
    if _SPECIAL.fullmatch(op):
        return op
    if name in ("constant", "addressof", "unrealized_conversion_cast", *_IDS) or op == "affine.apply":
        return name
    name = _ARITH.get(name, name)
    known = name in (*ARITHMETIC, *_RESIZES, "getelementptr", "addrspacecast", "select", "cmpi", "icmp")
    return name if known and op.startswith(("arith.", "llvm.", "index.")) else ""


@lru_cache(maxsize=1024)
def _constant(text: str) -> Expr:
    return const(int({"true": "1", "false": "0"}.get(text, text), 16 if "x" in text else 10))


@lru_cache(maxsize=1024)
def _widths(types: str) -> tuple[int, int]:
    """Of the first integer type and of the last."""
    widths = [int(width or 64) for width in re.findall(r"\bi(\d{1,3})\b|\bindex\b", types)] or [64]
    return widths[0], widths[-1]


@lru_cache(maxsize=1024)
def _affine_tree(text: str) -> ast.expr | None:
    try:
        return ast.parse(text.replace("floordiv", "//").replace("mod", "%"), mode="eval").body
    except SyntaxError:
        return None


def _affine_value(node: ast.expr, names: dict[str, Expr]) -> Expr:
    match node:
        case ast.BinOp(left, operator, right) if type(operator) in _AFFINE:
            return binary(_AFFINE[type(operator)], _affine_value(left, names), _affine_value(right, names))
        case ast.UnaryOp(ast.USub(), operand):
            return binary("sub", ZERO, _affine_value(operand, names))
        case ast.Constant(int(number)):
            return const(number)
    return names.get(getattr(node, "id", "")) or unknown()


@lru_cache(maxsize=1024)
def _element_sizes(types: str) -> list[int]:
    return _sizes(types.strip() and split_list(types)[-1])


def _sizes(text: str) -> list[int]:
    """The size of a scalar or of nested arrays of one, and of each level within. 0 for any other type."""
    match = re.fullmatch(r"\s*((?:(?:!llvm\.)?array<\d{1,12} x )*)(\w+)>*\s*", text)
    lengths = [int(length) for length in re.findall(r"\d+", match[1])] if match else []
    element = scalar_bits(match[2]) // 8 if match else 0
    return [prod(lengths[level:]) * element for level in range(len(lengths) + 1)]
