"""Says how the result of an integer instruction of PTX follows from its operands."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from cudabuiltins.isa.forms import SPACES
from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import ZERO, Expr, binary, const, convert, negate, shuffled, truth, wrap
from cudabuiltins.readers.common.integers import chosen, compared, computed, held, narrow_address, shifted
from cudabuiltins.readers.common.spaces import isspacep

_COMPARISONS = {"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge", "eq": "eq", "ne": "ne"}
_ORDERINGS = ("lt", "le", "gt", "ge")
_COMBINERS = frozenset({"and", "or", "xor"})
_ALL_ONES = const(-1)
#: Gives None for operands that the instruction does not take, or a result that is not followed.
Operation = Callable[[Sequence[Expr]], Expr | None]


class _Type(NamedTuple):
    bits: int
    signed: bool

    def number(self, value: Expr) -> Expr:
        return wrap(value, self.bits, self.signed)

    def clamped(self, number: Expr) -> Expr:
        least = -(1 << self.bits - 1) if self.signed else 0
        most = least + (1 << self.bits) - 1
        return binary("max", binary("min", number, const(most)), const(least))


_TYPES = {f"{letter}{bits}": _Type(bits, letter == "s") for letter in "bsu" for bits in (8, 16, 32, 64)}
_TYPES["pred"] = _Type(1, False)


class _Opcode(NamedTuple):
    name: str
    modifiers: tuple[str, ...]  # all but the last type
    type: _Type


@lru_cache(maxsize=4096)
def operation_of(opcode: str) -> Operation | None:
    """How an instruction's first result is computed, if that is followed."""
    name, *words = "".join(opcode.split()).split(".")
    if name == "isspacep" and words and words[0] in SPACES:
        return partial(_isspacep, SPACES[words[0]])
    if name not in _HANDLERS or not words or words[-1] not in _TYPES or "relu" in words:
        return None
    return partial(_apply, _Opcode(name, tuple(words[:-1]), _TYPES[words[-1]]))


@lru_cache(maxsize=4096)
def second_operation_of(opcode: str) -> Operation | None:
    """How the `q` of `setp p|q` is computed."""
    return operation_of(opcode.replace("setp", "setq", 1)) if opcode.startswith("setp") else None


def _isspacep(space: Space, values: Sequence[Expr]) -> Expr | None:
    return isspacep(values[0], space) if len(values) == 1 else None


def _apply(op: _Opcode, values: Sequence[Expr]) -> Expr | None:
    handler, counts = _HANDLERS[op.name]
    if len(values) not in counts:
        return None
    if op.type.bits == 1:
        values = [truth(value) for value in values]
    return handler(op, *values)


def _mov(op: _Opcode, value: Expr) -> Expr:
    return held(value, op.type.bits)


def _cvta(op: _Opcode, address: Expr) -> Expr | None:
    space = next((SPACES[word] for word in op.modifiers if word in SPACES), None)
    if space is None:
        return None
    return convert(address, space if "to" in op.modifiers else Space.GENERIC)


def _cvt(op: _Opcode, value: Expr) -> Expr | None:
    # PTX ISA, "cvt": a register that is wider than the new type gets the result extended by that type.
    if op.type.bits == 32:
        value = narrow_address(value)
    if len(op.modifiers) == 1 and op.modifiers[0] in _TYPES:
        return _TYPES[op.modifiers[0]].number(op.type.number(value))
    if len(op.modifiers) == 2 and op.modifiers[0] == "sat" and op.modifiers[1] in _TYPES:
        return _TYPES[op.modifiers[1]].clamped(op.type.number(value))
    return None


def _selp(op: _Opcode, then: Expr, otherwise: Expr, condition: Expr) -> Expr:
    return chosen(truth(condition), then, otherwise, op.type.bits)


def _setp(op: _Opcode, a: Expr, b: Expr, other: Expr | None = None) -> Expr | None:
    word = op.modifiers[0] if op.modifiers else ""
    sign = "s" if op.type.signed else "u"
    predicate = sign + word if word in _ORDERINGS else _COMPARISONS.get(word)
    if predicate is None:
        return None
    test = compared(predicate, a, b, op.type.bits)
    if op.name == "setq":
        test = negate(test)
    if other is None:
        return test
    return computed(op.modifiers[-1], test, truth(other), 1) if op.modifiers[-1] in _COMBINERS else None


def _not(op: _Opcode, value: Expr) -> Expr | None:
    return computed("sub", _ALL_ONES, value, op.type.bits)


def _cnot(op: _Opcode, value: Expr) -> Expr:
    return compared("eq", value, ZERO, op.type.bits)


def _neg(op: _Opcode, value: Expr) -> Expr | None:
    return computed("sub", ZERO, value, op.type.bits)


def _abs(op: _Opcode, value: Expr) -> Expr:
    number = op.type.number(value)
    return held(binary("max", number, binary("sub", ZERO, number)), op.type.bits)


def _signless(op: _Opcode, a: Expr, b: Expr) -> Expr | None:
    if "sat" in op.modifiers:
        return op.type.clamped(binary(op.name, op.type.number(a), op.type.number(b)))
    return computed(op.name, a, b, op.type.bits)


def _ordered(op: _Opcode, a: Expr, b: Expr) -> Expr | None:
    return computed(("s" if op.type.signed else "u") + op.name, a, b, op.type.bits)


def _multiply(op: _Opcode, a: Expr, b: Expr, addend: Expr | None = None) -> Expr | None:
    if "sat" in op.modifiers:
        return None
    bits = 2 * op.type.bits if "wide" in op.modifiers else op.type.bits
    product: Expr | None
    if "wide" in op.modifiers or "hi" in op.modifiers:
        whole = binary("mul", op.type.number(a), op.type.number(b))
        product = held(binary("shr", whole, const(bits)) if "hi" in op.modifiers else whole, bits)
    else:
        product = computed("mul", a, b, bits)
    return computed("add", product, addend, bits) if product and addend else product


def _shift(op: _Opcode, value: Expr, amount: Expr) -> Expr:
    # PTX ISA, "shl" and "shr": the amount is a .u32, and is clamped to the width.
    bits = op.type.bits
    amount = wrap(amount, 32, False)
    if op.name == "shr" and op.type.signed:
        return shifted("ashr", value, binary("min", amount, const(bits - 1)), bits)
    if amount.op == "const" and amount.data >= bits:
        return ZERO
    return shifted("shl" if op.name == "shl" else "lshr", value, binary("min", amount, const(bits)), bits)


def _bfe(op: _Opcode, value: Expr, start: Expr, length: Expr) -> Expr | None:
    # PTX ISA, "bfe": only the low 8 bits of both numbers count, and the field ends with the register.
    if start.op != "const" or length.op != "const":
        return None
    first, count = start.data & 0xFF, length.data & 0xFF
    if count == 0:
        return ZERO
    rest = _shift(op._replace(name="shr"), value, const(first))
    if count >= op.type.bits:
        return rest
    if not op.type.signed:
        return binary("and", rest, const((1 << count) - 1))
    return wrap(rest, count, True) if count > 1 else binary("sub", ZERO, binary("and", rest, const(1)))


def _shfl(op: _Opcode, value: Expr, *_: Expr) -> Expr:
    return shuffled(value)


#: Each instruction's handler, and how many operands it may read.
_HANDLERS: dict[str, tuple[Callable[..., Expr | None], tuple[int, ...]]] = {
    "mov": (_mov, (1,)),
    "cvta": (_cvta, (1,)),
    "cvt": (_cvt, (1,)),
    "selp": (_selp, (3,)),
    "setp": (_setp, (2, 3)),
    "setq": (_setp, (2, 3)),
    "not": (_not, (1,)),
    "cnot": (_cnot, (1,)),
    "neg": (_neg, (1,)),
    "abs": (_abs, (1,)),
    **dict.fromkeys(("add", "sub", "and", "or", "xor"), (_signless, (2,))),
    **dict.fromkeys(("div", "rem", "min", "max"), (_ordered, (2,))),
    "mul": (_multiply, (2,)),
    "mad": (_multiply, (3,)),
    "shl": (_shift, (2,)),
    "shr": (_shift, (2,)),
    "bfe": (_bfe, (3,)),
    "shfl": (_shfl, (3, 4)),
}
