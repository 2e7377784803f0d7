"""Says how the result of an integer op of `arith`, `index` or `llvm` follows from its operands."""

import re
from functools import lru_cache

from cudabuiltins.model.expr import ONE, ZERO, Expr, const, special, wrapped
from cudabuiltins.readers.common.integers import (
    ARITHMETIC,
    chosen,
    compared,
    computed,
    held,
    narrow_address,
    resized,
)
from cudabuiltins.readers.mlir.tokens import USE

#: LLVM's name for each operation that has another in `arith` or `index`.
_RENAMED = {f"{name}i": name for name in ("add", "sub", "mul", "shl", "and", "or", "xor")}
_RENAMED |= {"cmpi": "icmp", "cmp": "icmp", "trunci": "trunc", "extsi": "sext", "extui": "zext"}
_RENAMED |= {"index_cast": "sext", "casts": "sext", "index_castui": "zext", "castu": "zext"}
_RENAMED |= {"shrsi": "ashr", "shrs": "ashr", "shrui": "lshr", "shru": "lshr"}
_RENAMED |= {
    f"{name}{sign}{suffix}": f"{sign}{name}"
    for name in ("div", "rem", "min", "max")
    for sign in "su"
    for suffix in ("", "i")
}
_OPERATIONS = frozenset({*ARITHMETIC, "icmp", "select", "sext", "zext", "trunc", "ptrtoint", "inttoptr"})
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_PREDICATE = re.compile(r"predicate = (\d)|\b(eq|ne|[su][lg][te])\b")
_IDS = {"thread_id": "tid", "block_id": "ctaid", "block_dim": "ntid", "grid_dim": "nctaid"}
_SPECIAL = re.compile(r"nvvm\.read\.ptx\.sreg\.(n?(?:tid|ctaid)\.[xyz]|laneid)")
#: What follows the name of a constant op: its number, and the type of that.
LITERAL = re.compile(
    r"[\s(]*(?:\)\s*<?\{value = )?(-?(?:0x[0-9a-fA-F]{1,32}|\d{1,39})|true|false)(?![\w.])"
    r"(?:\s*:\s*([su]?)i([1-9]\d{0,2})\b)?"
)


def operation_of(op: str) -> str | None:
    """LLVM's name for an integer op."""
    name = op.rpartition(".")[2]
    name = _RENAMED.get(name, name)
    return name if name in _OPERATIONS and op.startswith(("arith.", "llvm.", "index.")) else None


def is_special(op: str) -> bool:
    return op.rpartition(".")[2] in _IDS or _SPECIAL.fullmatch(op) is not None


def special_value(op: str, text: str) -> Expr | None:
    """The result of an op that reads an index or a size of the launch."""
    if register := _SPECIAL.fullmatch(op):
        return special(register[1])
    axis = re.search(r"\b[xyz]\b", text)
    return special(f"{_IDS[op.rpartition('.')[2]]}.{axis[0]}") if axis else None


@lru_cache(maxsize=1024)
def literal(number: str, sign: str | None, width: str | None) -> Expr:
    """The value of the groups of `LITERAL`."""
    if number in ("true", "false"):
        return ONE if number == "true" else ZERO
    bits = int(width or 64)
    return const(wrapped(int(number, 16 if "x" in number else 10), bits, signed=sign != "u" and bits > 1))


def result(operation: str, text: str, values: list[Expr]) -> Expr | None:
    """The result of an integer op, given the text after its name."""
    if "vector<" in text or "tensor<" in text:
        return None
    first, last = _widths(text.rpartition(":")[2])
    match operation, values:
        case "select", [condition, a, b]:
            return chosen(condition, a, b, last)
        case "icmp", [a, b]:
            predicate = _predicate(text)
            return compared(predicate, a, b, first) if predicate else None
        case "sext" | "zext" | "trunc", [a]:
            return resized(a, first, last, signed=operation == "sext")
        case "inttoptr", [a] if first == 32:
            return narrow_address(a)
        case "ptrtoint" | "inttoptr", [a]:
            return held(a, last)
        case _, [a, b] if operation in ARITHMETIC:
            return computed(operation, a, b, first)
    return None


def _predicate(text: str) -> str | None:
    """The predicate of a comparison, which the generic syntax gives as a number."""
    word = _PREDICATE.search(USE.sub("", text))
    if word is None:
        return None
    return word[2] or _PREDICATES[int(word[1])]


@lru_cache(maxsize=1024)
def _widths(types: str) -> tuple[int, int]:
    """The widths of the first type and of the last. An index and a pointer have 64 bits."""
    found = re.findall(r"!llvm\.ptr(?:<[^>]*>)?|\bindex\b|\b[su]?i([1-9]\d{0,2})\b", types)
    widths = [int(width or 64) for width in found] or [64]
    return widths[0], widths[-1]
