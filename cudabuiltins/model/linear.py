"""Writes an expression as a sum of terms with integer factors."""

from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.model.expr import Expr


class Linear(NamedTuple):
    terms: dict[Expr, int]
    offset: int


@lru_cache(maxsize=8192)
def linear(expr: Expr) -> Linear:
    """The expression as a sum. It looks through `convert`, and through `wrap` to 32 bits or more."""
    terms: dict[Expr, int] = {}
    offset = 0
    pending = [(expr, 1)]
    while pending:
        part, factor = pending.pop()
        if part.op == "const":
            offset += factor * part.data
        elif part.op == "add":
            pending += [(part.args[0], factor), (part.args[1], factor)]
        elif part.op == "sub":
            pending += [(part.args[0], factor), (part.args[1], -factor)]
        elif (scale := _scale(part)) is not None:
            pending.append((part.args[0], factor * scale))
        else:
            terms[part] = terms.get(part, 0) + factor
    return Linear({term: factor for term, factor in terms.items() if factor}, offset)


def _scale(expr: Expr) -> int | None:
    """The constant by which an operation multiplies its first argument, if that is all that it does."""
    if expr.op == "convert" or (expr.op == "wrap" and expr.data[0] >= 32):
        return 1
    if expr.op == "mul":
        return expr.args[1].constant
    if expr.op == "shl" and expr.args[1].constant in range(64):
        return int(1 << expr.args[1].data)
    return None
