"""PTX's constant expressions, whose integers are signed or unsigned as in ptxas."""

import random
import struct
from contextlib import suppress

import oracles
import pytest

from cudabuiltins.ptx.constants import PRECEDENCE
from cudabuiltins.ptx.terms import BadTerm, parse_term

LITERALS = ["0", "1", "3", "60", "65", "7U", "0x1F", "017", "0b101U", "WARP_SZ"]
LITERALS += ["0xFFFFFFF0", "0x7FFFFFFFFFFFFFFE", "0xFFFFFFFFFFFFFFFF", "9223372036854775809"]
PREFIXES = ["-", "-", "+", "~", "!", "(.u64)", "(.s64)"]
#: It marks the start of the values in an object file.
MARK = 0x1122334455667788


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-1 >> 60", -1),
        ("-1U >> 60", 15),
        ("~0 >> 60", 15),
        ("0xFFFFFFFFFFFFFFFF >> 60", 15),
        ("(.s64)0xFFFFFFFFFFFFFFFF >> 60", -1),
        ("( .u64 ) -1 >> 60", 15),
        ("-8 >> 1U", -4),
        ("1 << 65", 2),
        ("-7 / 2", -3),
        ("-7 % 3", 0),
        ("-1 < 0U", 0),
        ("(1U < 2U) - 2 >> 60", -1),
        ("(1 ? -1 : 0U) >> 60", -1),
    ],
)
def test_value(text, value):
    assert parse_term(text) == value


@pytest.mark.parametrize("text", ["1 / 0", "1 % 0", "(.u32)1", "(.u64", "(.u64)", "08", "1u"])
def test_what_ptxas_refuses(text):
    with pytest.raises(BadTerm):
        parse_term(text)


def expression(rng, depth):
    if depth == 0:
        return rng.choice(LITERALS)
    a, b, c = (expression(rng, depth - 1) for _ in range(3))
    symbol = rng.choice([*PRECEDENCE, ">>", "/", "-"])
    binary = f"{a} {symbol} {b}"
    return rng.choice([binary, f"({binary})", f"{rng.choice(PREFIXES)}({a})", f"({a} ? {b} : {c})"])


def test_random_expressions_fold_as_in_ptxas(tmp_path):
    rng = random.Random(0)
    ours = {}
    while len(ours) < 3000:
        text = expression(rng, 3)
        with suppress(BadTerm):  # It divides by zero.
            # The second shows the type of the first.
            ours |= {each: parse_term(each) for each in (text, f"({text}) * 0 - 1 < 0")}
    values = ",\n".join([str(MARK), *ours])
    module = f".version 8.0\n.target sm_80\n.address_size 64\n.visible .global .u64 v[] = {{{values}}};"
    result = oracles.ptxas(module, tmp_path)
    assert result.returncode == 0, result.stderr
    data = (tmp_path / "module.o").read_bytes()
    start = data.index(struct.pack("<q", MARK)) + 8
    assert ours == dict(zip(ours, struct.unpack_from(f"<{len(ours)}q", data, start), strict=True))
