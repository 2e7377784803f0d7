"""The integer operations of LLVM IR and MLIR, whose types have no sign, as symbolic expressions."""

from cudabuiltins.model.expr import Expr, binary, truth, wrap

_SIGNLESS = frozenset({"add", "sub", "mul", "shl", "and", "or", "xor"})
_SIGNED = {"sdiv": "div", "srem": "rem", "ashr": "shr", "smin": "min", "smax": "max"}
_UNSIGNED = {"udiv": "div", "urem": "rem", "lshr": "shr", "umin": "min", "umax": "max"}
ARITHMETIC = frozenset({*_SIGNLESS, *_SIGNED, *_UNSIGNED})
_LOGIC = {"and": "both", "or": "either", "xor": "ne"}


def computed(name: str, a: Expr, b: Expr, bits: int) -> Expr | None:
    if bits == 1:
        return binary(_LOGIC[name], truth(a), truth(b)) if name in _LOGIC else None
    if name in _SIGNLESS:
        return binary(name, a, b)
    op, signed = _SIGNED.get(name) or _UNSIGNED.get(name), name in _SIGNED
    return binary(op, wrap(a, bits, signed), wrap(b, bits, signed)) if op else None


def compared(predicate: str, a: Expr, b: Expr, bits: int) -> Expr:
    signed = not predicate.startswith("u")
    return binary(predicate[-2:], wrap(a, bits, signed), wrap(b, bits, signed))


def resized(value: Expr, old: int, new: int, signed: bool) -> Expr:
    return wrap(value, old, signed) if new > old else wrap(value, new, new > 1)
