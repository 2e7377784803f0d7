"""Writes a condition out, for the languages whose branches have no text of their own."""

from cudabuiltins.model.expr import Expr

_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "rem": "%",
    "shl": "<<",
    "shr": ">>",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
    "both": "&&",
    "either": "||",
}
_LARGEST = 24
_NOT_FOLLOWED = "?"


def described(condition: Expr) -> str:
    if condition.size > _LARGEST or all(atom.op in ("unknown", "opaque") for atom in condition.atoms):
        return "if a condition holds that is computed as it runs"
    return f"if ({_written(condition)})"


def _written(expr: Expr) -> str:
    match expr.op:
        case "const":
            return str(expr.data)
        case "special":
            return f"%{expr.data}"
        case "input" | "param" | "capture" | "object":
            return str(expr.data.name)
        case "wrap" | "convert":
            return _written(expr.args[0])
        case "min" | "max":
            return f"{expr.op}({', '.join(map(_written, expr.args))})"
        case "select":
            return "{} ? {} : {}".format(*map(_operand, expr.args))
    return (
        f" {_OPERATORS[expr.op]} ".join(map(_operand, expr.args)) if expr.op in _OPERATORS else _NOT_FOLLOWED
    )


def _operand(expr: Expr) -> str:
    text = _written(expr)
    return f"({text})" if " " in text else text
