"""Seeded chains of integer operations in each language, against what the machine would compute.

Each chain is read twice: from a constant, so that it folds, and from the thread's index.
"""

import random
import re

import modules
import oracles
import pytest

import cudabuiltins
from cudabuiltins.isa.operations import Role
from cudabuiltins.model.expr import special
from cudabuiltins.model.residues import residue
from cudabuiltins.readers.common.snippet import constant_of

CHAINS = 400
WIDTHS = (1, 8, 16, 32, 64)
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
#: LLVM's name for each operation, and that of the `arith` dialect.
ARITH = {name: f"{name}i" for name in ("add", "sub", "mul", "and", "or", "xor", "shl")}
ARITH |= {sign + name: f"{name}{sign}i" for name in ("div", "rem", "min", "max") for sign in "su"}
ARITH |= {"ashr": "shrsi", "lshr": "shrui", "zext": "extui", "sext": "extsi", "trunc": "trunci"}
BINARY = [name for name in ARITH if name not in ("zext", "sext", "trunc")]


def signed(value, bits):
    value %= 1 << bits
    return value - (1 << bits) if value >> (bits - 1) else value


def number(rng, bits):
    """A literal of some width, written with or without a sign."""
    top = 1 << bits
    value = rng.choice([1, 3, 16, top - 1, top - 16, top // 2, top // 2 - 1, rng.randrange(top)]) % top
    return rng.choice([value, signed(value, bits)])


def our_values(text, suffix, threads):
    """Each copy's `src_size` for its thread."""
    sizes = [site.operand(Role.SRC_SIZE).value.int32 for site in modules.read(text, suffix).sites]
    pairs = zip(sizes, threads, strict=True)
    return [residue(size, {special("tid.x"): thread}).exact for size, thread in pairs]


class Chain:
    """The same operations in LLVM IR and in MLIR. They start from `%v0` and end in `%size`."""

    def __init__(self, rng):
        self._rng = rng
        self.llvm, self.mlir = [], []
        self._values = [("%v0", 32)]
        for _ in range(6):
            rng.choice([self._binary, self._binary, self._binary, self._cast, self._select])()
        self._cast(64)
        self._binary("lshr", rng.choice([0, 0, 32]))
        self._cast(32)
        self.size = self._values[-1][0]

    def _define(self, bits, llvm, mlir):
        name = f"%v{len(self._values)}"
        self._values.append((name, bits))
        self.llvm.append(f"{name} = {llvm}")
        self.mlir.append(f"{name} = {mlir}")

    def _literal(self, value, bits):
        """A literal of LLVM IR, and the name of its constant in MLIR."""
        name = f"%c{len(self.mlir)}"
        written = hex(value) if value > 1 and self._rng.random() < 0.3 else value
        self.mlir.append(f"{name} = arith.constant {written} : i{bits}")
        return value, name

    def _other(self, bits):
        earlier = [name for name, width in self._values if width == bits]
        if self._rng.random() < 0.3:
            return (self._rng.choice(earlier),) * 2
        return self._literal(number(self._rng, bits), bits)

    def _binary(self, op=None, amount=None):
        a, bits = self._values[-1]
        op = op or self._rng.choice(BINARY if bits > 1 else BINARY[:6])
        if op in ("shl", "ashr", "lshr"):
            b = self._literal(self._rng.randrange(bits) if amount is None else amount, bits)
        elif op[1:] in ("div", "rem"):
            b = self._literal(self._rng.choice([3, 16, -5, (1 << bits) - 16]), bits)
        else:
            b = self._other(bits)
        llvm = f"{op} i{bits} {a}, {b[0]}"
        if op[1:] in ("min", "max"):
            llvm = f"call i{bits} @llvm.{op}.i{bits}(i{bits} {a}, i{bits} {b[0]})"
        self._define(bits, llvm, f"arith.{ARITH[op]} {a}, {b[1]} : i{bits}")

    def _cast(self, new=None):
        a, old = self._values[-1]
        new = new or self._rng.choice(WIDTHS)
        if new != old:
            op = "trunc" if new < old else self._rng.choice(["zext", "sext"])
            self._define(new, f"{op} i{old} {a} to i{new}", f"arith.{ARITH[op]} {a} : i{old} to i{new}")

    def _select(self):
        a, bits = self._values[-1]
        predicate, b, c = self._rng.choice(PREDICATES), self._other(bits), self._other(bits)
        self._define(
            1, f"icmp {predicate} i{bits} {a}, {b[0]}", f"arith.cmpi {predicate}, {a}, {b[1]} : i{bits}"
        )
        if self._rng.random() < 0.7:
            test = self._values[-1][0]
            llvm = f"select i1 {test}, i{bits} {c[0]}, i{bits} {a}"
            self._define(bits, llvm, f"arith.select {test}, {c[1]}, {a} : i{bits}")


def llvm_function(index, chain, start, last):
    body = "\n".join([f"%v0 = {start}", *chain.llvm, last.replace("SIZE", chain.size)])
    return f"define i32 @f{index}(ptr addrspace(3) %d, ptr addrspace(1) %s) {{\n{body}\n}}\n"


def mlir_function(index, chain, start):
    copy = (
        f"nvvm.cp.async.shared.global %d, %s, 16, cache = cg, {chain.size} : !llvm.ptr<3>, !llvm.ptr<1>, i32"
    )
    body = "\n".join([f"%v0 = {start}", *chain.mlir, copy, "return"])
    return f"func.func @f{index}(%d: !llvm.ptr<3>, %s: !llvm.ptr<1>) {{\n{body}\n}}\n"


@pytest.fixture(scope="module")
def chains():
    """Each chain with a thread's index, and the value that opt folds it to."""
    rng = random.Random(0)
    made = [(Chain(rng), rng.choice([0, 1, 31, rng.randrange(1024)])) for _ in range(CHAINS)]
    text = "".join(
        llvm_function(index, chain, f"add i32 0, {thread}", "ret i32 SIZE")
        for index, (chain, thread) in enumerate(made)
    )
    folded = oracles.succeed("opt-22", "-S", "-passes=instsimplify", text=text)
    values = list(map(int, re.findall(r"ret i32 (-?\d+)", folded)))
    return *zip(*made, strict=True), values


@pytest.mark.parametrize("start", ["add i32 0, {}", "call i32 @llvm.nvvm.read.ptx.sreg.tid.x()"])
def test_llvm(chains, start):
    made, threads, expected = chains
    copy = "call void @llvm.nvvm.cp.async.cg.shared.global.16.s"
    copy += "(ptr addrspace(3) %d, ptr addrspace(1) %s, i32 SIZE)"
    text = "".join(
        llvm_function(index, chain, start.format(threads[index]), f"{copy}\nret i32 0")
        for index, chain in enumerate(made)
    )
    assert our_values(text, ".ll", threads) == expected


@pytest.mark.parametrize("start", ["arith.constant {} : i32", "nvvm.read.ptx.sreg.tid.x : i32"])
@pytest.mark.parametrize("flags", [None, ["--mlir-print-op-generic"]], ids=["custom", "generic"])
def test_mlir(chains, start, flags):
    made, threads, expected = chains
    text = "".join(mlir_function(at, chain, start.format(threads[at])) for at, chain in enumerate(made))
    if flags:
        text = oracles.succeed("mlir-opt-22", *flags, text=text)
    assert our_values(text, ".mlir", threads) == expected


def quotient(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def bit_field(a, start, length, bits, is_signed):
    """The PTX ISA's definition of `bfe`, a bit at a time."""
    start, length = start & 0xFF, length & 0xFF
    fill = a >> min(start + length - 1, bits - 1) & 1 if is_signed and length else 0
    return sum(
        (a >> start + at & 1 if at < length and start + at < bits else fill) << at for at in range(bits)
    )


#: What each instruction makes of two numbers of its type, and the width.
PTX_BINARY = {
    "add": lambda a, b, _: a + b,
    "sub": lambda a, b, _: a - b,
    "mul.lo": lambda a, b, _: a * b,
    "min": lambda a, b, _: min(a, b),
    "max": lambda a, b, _: max(a, b),
    "div": lambda a, b, _: quotient(a, b),
    "rem": lambda a, b, _: a - quotient(a, b) * b,
    "and": lambda a, b, _: a & b,
    "or": lambda a, b, _: a | b,
    "xor": lambda a, b, _: a ^ b,
    "mul.hi": lambda a, b, bits: a * b >> bits,
}
PTX_TESTS = {"eq": int.__eq__, "ne": int.__ne__, "lt": int.__lt__, "ge": int.__ge__}


class PtxChain:
    """Instructions, with the bits that they leave in their last register."""

    def __init__(self, rng, thread):
        self._rng = rng
        self.lines = []
        self._name, self._bits, self.value = "start", 32, thread
        steps = [
            self._binary,
            self._binary,
            self._shift,
            self._cvt,
            self._selp,
            self._bfe,
            self._wide,
            self._not,
        ]
        for _ in range(6):
            rng.choice(steps)(rng.choice("su"))
        self._cvt(rng.choice("su"), 64)
        self._shift("u", rng.choice([0, 0, 32]))
        self._cvt("u", 32)
        self.lines.append(f"cp.async.ca.shared.global [to], [from], 16, {self._name};")

    def _read(self, sign, value=None):
        value = self.value if value is None else value
        return signed(value, self._bits) if sign == "s" else value % (1 << self._bits)

    def _write(self, opcode, operands, value, bits=None):
        bits = bits or self._bits
        name = f"%b{bits}_{len(self.lines)}"
        self.lines.append(f"{opcode} {', '.join(map(str, [name, self._name, *operands]))};")
        self._name, self._bits, self.value = name, bits, value % (1 << bits)

    def _binary(self, sign):
        op = self._rng.choice([each for each in PTX_BINARY if (each, self._bits) != ("mul.hi", 64)])
        b = number(self._rng, self._bits)
        value = PTX_BINARY[op](self._read(sign), self._read(sign, b) or 1, self._bits)
        letter = "b" if op in ("and", "or", "xor") else sign
        self._write(f"{op}.{letter}{self._bits}", [b or 1], value)

    def _not(self, sign):
        if sign == "s":
            self._write(f"abs.s{self._bits}", [], abs(self._read("s")))
        else:
            self._write(f"not.b{self._bits}", [], ~self.value)

    def _shift(self, sign, amount=None):
        is_right = amount is not None or self._rng.random() < 0.6
        amount = self._rng.choice([1, 4, 15, 16, 31, 32, 70]) if amount is None else amount
        if is_right:
            self._write(f"shr.{sign}{self._bits}", [amount], self._read(sign) >> amount)
        else:
            self._write(f"shl.b{self._bits}", [amount], self.value << amount)

    def _cvt(self, sign, bits=None):
        new, letter = bits or self._rng.choice([8, 16, 32, 64]), self._rng.choice("su")
        value = signed(self._read(sign), new) if letter == "s" else self._read(sign) % (1 << new)
        self._write(f"cvt.{letter}{new}.{sign}{self._bits}", [], value, max(new, 16))

    def _selp(self, sign):
        test = self._rng.choice(list(PTX_TESTS))
        b, other = number(self._rng, self._bits), number(self._rng, self._bits)
        self.lines.append(f"setp.{test}.{sign}{self._bits} p|q, {self._name}, {b};")
        predicate = self._rng.choice("pq")
        holds = PTX_TESTS[test](self._read(sign), self._read(sign, b)) == (predicate == "p")
        self._write(f"selp.b{self._bits}", [other, predicate], self.value if holds else other)

    def _bfe(self, sign):
        if self._bits > 16:
            start, length = self._rng.choice([0, 3, 28, 40, 200]), self._rng.choice([0, 1, 4, 8, 32, 70])
            value = bit_field(self.value, start, length, self._bits, sign == "s")
            self._write(f"bfe.{sign}{self._bits}", [start, length], value)

    def _wide(self, sign):
        if self._bits < 64:
            b, c = number(self._rng, self._bits), number(self._rng, 2 * self._bits)
            value = self._read(sign) * self._read(sign, b) + c
            self._write(f"mad.wide.{sign}{self._bits}", [b, c], value, 2 * self._bits)


@pytest.mark.parametrize("start", ["{}", "%tid.x"])
def test_ptx(start, tmp_path):
    rng = random.Random(0)
    threads = [rng.choice([0, 1, 31, rng.randrange(1024)]) for _ in range(CHAINS)]
    made = [PtxChain(rng, thread) for thread in threads]
    text = ".version 8.0\n.target sm_80\n.address_size 64\n"
    for index, chain in enumerate(made):
        text += f".entry k{index}() {{ .reg .b32 start, to; .reg .b64 from; .reg .pred p, q;\n"
        text += "".join(f".reg .b{bits} %b{bits}_<20>;" for bits in (16, 32, 64))
        text += "\n".join([f"mov.u32 start, {start.format(threads[index])};", *chain.lines, "}\n"])
    (tmp_path / "module.ptx").write_text(text)
    oracles.succeed("ptxas", "-arch=compute_80", tmp_path / "module.ptx")
    assert our_values(text, ".ptx", threads) == [signed(chain.value, 32) for chain in made]


@pytest.mark.parametrize(
    ("size", "rule"),
    [
        ("0xFFFFFFFFu >> 28", None),
        ("-1 >> 28", "negative-src-size"),
        ("-1 < 0u ? 20 : 4", None),
        ("-1 < 0 ? 20 : 4", "oversized-src-size"),
        ("-16 / 0x10000000u", None),
        ("-1 % 16u", None),
        ("min(-1, 8u)", None),
        ("max(-1, 8u)", "negative-src-size"),
        ("(unsigned char)264", None),
        ("(char)255", "negative-src-size"),
        ("-(unsigned char)1 >> 31", "negative-src-size"),
        ("0x10000 * 0x10000u + 4", None),
        ("(int)(0xFFFFFFFFFFFFFFFF >> 60)", None),
        ("(int)(0xFFFFFFFFFFFFFFFFL / 0x1000000000000000)", None),
        ("sizeof(0x80000000) * 4 == 16 ? 4 : 20", None),
        ("(true ? -1 : 0u) >> 28", None),
        ("'\\x14'", "oversized-src-size"),
        ("'\\xff'", "negative-src-size"),
    ],
)
def test_a_typed_call(size, rule):
    explanation = cudabuiltins.explain(f"__nvvm_cp_async_ca_shared_global_16(dst, src, {size})")
    assert [finding.rule for finding in explanation.findings] == ([rule] if rule else [])


def typed_expression(rng, depth):
    if depth == 0:
        return rng.choice(
            ["3", "-7", "17u", "-1u", "-5L", "9UL", "0xFFFFFFF0", "0xFFFFFFFFFFFFFFF0", "'\\377'"]
        )
    a, b = typed_expression(rng, depth - 1), typed_expression(rng, depth - 1)
    symbol = rng.choice(["+", "-", "&", "|", "<", ">=", "==", "/", "%"])
    right = f"({b} | 3)" if symbol in "/%" else b
    cast = rng.choice(["(int)", "(unsigned)", "(signed char)", "(unsigned short)", "(long long)", "~", "!"])
    forms = [f"({a} {symbol} {right})", f"({a} >> 5)", f"{cast}({a})", f"({a} < 3 ? {a} : {b})"]
    return rng.choice([forms[0], *forms])


def test_typed_constants_fold_as_in_clang(tmp_path):
    rng = random.Random(0)
    texts = [f"(long)({typed_expression(rng, 3)})" for _ in range(CHAINS)]
    asserts = (f'_Static_assert({text} == (long){constant_of(text) % 2**64}UL, "");\n' for text in texts)
    (tmp_path / "constants.c").write_text("".join(asserts))
    result = oracles.clang(tmp_path / "constants.c", "-fsyntax-only", "-w")
    assert result.returncode == 0, result.stderr[:2000]
