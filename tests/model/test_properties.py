"""The symbolic analyses against plain evaluation, on seeded random expressions."""

import random

import oracles
import pytest

from cudabuiltins.model.cases import cases
from cudabuiltins.model.expr import FOLDS, Rewriter, binary, const, select, special, truth, wrap, wrapped
from cudabuiltins.model.ranges import Facts
from cudabuiltins.model.residues import residue
from cudabuiltins.readers.common.snippet import constant_of

X, Y = special("tid.x"), special("tid.y")
OPERATORS = ["add", "sub", "mul", "and", "or", "xor", "min", "max", "lt", "le", "eq", "ne", "both", "either"]


def expression(rng, depth):
    """An expression, and a Python function of (x, y) that computes it without any simplification."""
    if depth == 0 or rng.random() < 0.15:
        number = rng.choice([0, 1, 2, 4, 16, rng.randint(-40, 40)])
        return rng.choice([(X, lambda x, y: x), (Y, lambda x, y: y), (const(number), lambda x, y: number)])
    (a, f), (b, g), (c, h) = (expression(rng, depth - 1) for _ in range(3))
    kind = rng.random()
    if kind < 0.1:
        return select(a, b, c), lambda x, y: g(x, y) if f(x, y) else h(x, y)
    if kind < 0.2:
        width = rng.choice([8, 16, 32]), rng.random() < 0.5
        return wrap(a, *width), lambda x, y: wrapped(f(x, y), *width)
    if kind < 0.4:
        op, amount = rng.choice(["div", "rem", "shl", "shr"]), rng.randint(1, 8)
        return binary(op, a, const(amount)), lambda x, y: FOLDS[op](f(x, y), amount)
    op = rng.choice(OPERATORS)
    return binary(op, a, b), lambda x, y: FOLDS[op](f(x, y), g(x, y))


@pytest.mark.parametrize("seed", range(4))
def test_analyses_are_sound(seed):
    rng = random.Random(seed)
    for _ in range(1500):
        (expr, compute), (guard, holds) = expression(rng, 3), expression(rng, 2)
        x, y = (rng.choice([0, 1, rng.randrange(32), rng.randrange(1024)]) for _ in "xy")
        value, point = compute(x, y), {X: x, Y: y}
        assert Rewriter({X: const(x), Y: const(y)})(expr).constant == value
        assert residue(expr, point).exact == value
        low_bits = residue(expr, {X: x})
        assert (value - low_bits.value) % (1 << low_bits.bits) == 0, expr
        if holds(x, y):
            facts = Facts((truth(guard),))
            assert facts.possible, guard
            assert facts.range(expr).low <= value <= facts.range(expr).high, (expr, guard, x, y)
            assert value in [residue(case.expr, point).exact for case in cases(expr, (truth(guard),))]


def c_constant(rng, depth):
    if depth == 0:
        return rng.choice(["0", "3", "17u", "0x1F", "017", "5L", "'a'", "sizeof(short)", "0xFFFFFFFF"])
    a, b = c_constant(rng, depth - 1), c_constant(rng, depth - 1)
    forms = [
        f"({a} {rng.choice(['+', '-', '&', '|', '^', '<', '==', '&&'])} {b})",
        f"({a} / 3)",
        f"({a} % 7)",
    ]
    cast = rng.choice(["(int)", "(unsigned char)", "(short)", "(unsigned long)", "~", "!"])
    return rng.choice([*forms, f"({a} >> 2)", f"{cast}({a})", f"({a} ? {b} : 1u)"])


def test_typed_constants_fold_as_in_clang(tmp_path):
    rng = random.Random(0)
    texts = [f"(long)({c_constant(rng, 3)})" for _ in range(200)]
    path = tmp_path / "constants.c"
    path.write_text("".join(f'_Static_assert({text} == {constant_of(text)}L, "");\n' for text in texts))
    result = oracles.clang(path, "-fsyntax-only", "-w")
    assert result.returncode == 0, result.stderr[:2000]
