"""Seeded kernels, compiled by Clang: an error in their IR, PTX or MLIR must happen when the same C runs.

Each kernel has one copy, behind loops, branches and traps. It is run on the host for every thread of its
block and many values of its parameter.
"""

import random
import subprocess

import modules
import oracles
import pytest

from cudabuiltins.isa.targets import Target
from cudabuiltins.rules.engine import Verdict

KERNELS = 500
DEVICE = """\
#define SPACE(n) __attribute__((address_space(n)))
SPACE(3) char tile[256] __attribute__((aligned(16), loader_uninitialized));
#define KERNEL(name) __attribute__((nvptx_kernel)) void name(SPACE(1) char *from, int n)
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define COPY(at, size) __nvvm_cp_async_ca_shared_global_16(tile + (at), from, size)
#define STOP __builtin_trap()
"""
HOST = """\
#include <setjmp.h>
#include <stdio.h>
static jmp_buf stop;
static int THREAD, faulty;
static void COPY(int at, int size) { faulty |= at < 0 || at > 240 || at % 16 || size < 0 || size > 16; }
#define KERNEL(name) static void name(int n)
#define STOP _longjmp(stop, 1)
static void try(void (*kernel)(int)) {
  faulty = 0;
  for (int n = -300; n < 300; ++n)
    for (THREAD = 0; THREAD < 1024; THREAD += THREAD < 70 ? 1 : 53)
      if (!_setjmp(stop)) kernel(n);
  printf("%d\\n", faulty);
}
"""
HELPERS = "__attribute__((noinline)) static void require(int fine) { if (!fine) STOP; }\n"


def amount(rng, depth=2):
    if depth == 0:
        return rng.choice(["t", "t", "n", "a", "b", str(rng.choice([0, 1, 4, 8, 16, 20]))])
    x, y = amount(rng, depth - 1), amount(rng, rng.randrange(depth))
    forms = [x, f"({x} + {y})", f"({x} - {y})", f"({x} & 15)", f"({x} % 8)", f"((unsigned){x} >> 1 & 63)"]
    return rng.choice([*forms, f"({condition(rng, 0)} ? {x} : {y})", f"__builtin_popcount({x})"])


def condition(rng, depth=1):
    bound = rng.choice(["0", "4", "8", "16", "n", "a"])
    return f"(int){amount(rng, depth)} {rng.choice(['<', '<', '>=', '==', '!='])} {bound}"


def statements(rng, depth, inner):
    """Some statements, and then `inner`, perhaps nested."""
    text = ""
    for _ in range(rng.randrange(3)):
        assignment = f"{rng.choice('ab')} = {amount(rng)};"
        leave = rng.choice(["return;", "STOP;"])
        test = condition(rng)
        text += rng.choice(
            [assignment, f"if ({test}) {assignment}", f"if ({test}) {leave}", f"require({test} || n == 99);"]
        )
    if depth == 0:
        return text + inner
    body = statements(rng, depth - 1, inner)
    count = rng.choice(["4", "(n & 7)", "(t & 3)"])
    loop = f'_Pragma("nounroll") for (int i = 0; i < {count}; ++i, a += {rng.choice([1, 4])}) {{ {body} }}'
    choice = f"switch ({amount(rng, 1)}) {{ case 1: return; case 4: b = 2; default: {{ {body} }} }}"
    return text + rng.choice([body, f"if ({condition(rng)}) {{ {body} }}", loop, choice])


def kernel(rng, index):
    at, size = rng.choice([(f"16 * {amount(rng, 1)}", "16"), ("0", f"(int){amount(rng)}")])
    body = statements(rng, 2, f"COPY({at}, {size});")
    return f"KERNEL(k{index}) {{ int t = THREAD, a = 0, b = 16; {body} }}\n"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The kernels in each language, and the names of those that go wrong on the host."""
    rng, folder = random.Random(0), tmp_path_factory.mktemp("kernels")
    source = HELPERS + "".join(kernel(rng, index) for index in range(KERNELS))
    main = "int main(void) {" + "".join(f"try(k{index});" for index in range(KERNELS)) + "}"
    oracles.succeed("clang-22", "-xc", "-w", "-O1", "-o", folder / "host", "-", text=HOST + source + main)
    verdicts = subprocess.run([folder / "host"], capture_output=True, text=True, check=True).stdout.split()
    flags = ["--target=nvptx64", "-march=sm_80", "-Xclang", "-target-feature", "-Xclang", "+ptx70"]
    flags += ["-xc", "-w", "-O2", "-S", "-o", "-", "-"]
    ir = oracles.succeed("clang-22", "-emit-llvm", *flags, text=DEVICE + source)
    texts = {
        ".ll": ir,
        ".ptx": oracles.succeed("clang-22", *flags, text=DEVICE + source),
        ".mlir": oracles.succeed("mlir-translate-22", "--import-llvm", text=ir),
    }
    return texts, {f"k{index}" for index, verdict in enumerate(verdicts) if verdict == "1"}


def is_decided(site):
    """Whether a fault in the site's values must happen.

    A constant that is wrong is reported under any guard, even one that is not understood and never holds.
    """
    values = [operand.value.expr for operand in site.operands if operand.role != "src"]
    is_constant = all(atom.is_base for value in values for atom in value.atoms)
    return not is_constant or all(guard.is_understood for guard in site.guards)


@pytest.mark.parametrize("suffix", [".ll", ".ptx", ".mlir"])
def test_each_error_happens(compiled, suffix):
    texts, faulty = compiled
    reading = modules.read(texts[suffix], suffix)
    lines = {each.line for each in Verdict(reading, Target()).findings if each.severity == "error"}
    accused = {site.function.name for site in reading.sites if site.span.line in lines and is_decided(site)}
    assert accused <= faulty
    assert len(accused) >= 5
