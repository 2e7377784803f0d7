"""Generated arithmetic gives the same bits in the emulator as on the host."""

import ctypes
import random

import numpy as np
import oracles
import pytest

import cudabuiltins

FUNCTIONS, ROWS = 250, 128
INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float", "double"]
#: With these, no operation is undefined in C++.
HEAD = """
#include <math.h>
#include <stdint.h>
#include <string.h>
#ifndef __CUDACC__
#define __device__
#endif
template <class T> __device__ T from(uint64_t bits) { T x; memcpy(&x, &bits, sizeof x); return x; }
template <class T> __device__ uint64_t bits(T x) {
  uint64_t b = 0; memcpy(&b, &x, sizeof x); return x == x ? b : 1; }
template <class T> __device__ T quotient(T a, T b) { return b == 0 || b == T(-1) ? a : a / b; }
template <class T> __device__ T rest(T a, T b) { return b == 0 || b == T(-1) ? a : a % b; }
template <class T> __device__ T least(T a, T b) { return a < b ? a : b; }
template <class T> __device__ T whole(double x) {
  return x >= 0 && x < 127.0 * (1ull << 8 * sizeof(T) - 8) ? T(x) : 7; }
"""
OF_INTEGERS = [
    *(f"(uint64_t)A {each} (uint64_t)B" for each in "+-*"),
    *(f"A {each} B" for each in ("&", "|", "^", "<", "==", ">=")),
    "(uint64_t)A << (B & 63)",
    "A >> (B & 8 * sizeof(T) - 1)",
    "(uint32_t)A >> 7 | (uint32_t)B << 25",
    "quotient<T>(A, B)",
    "rest<T>(A, B)",
    "quotient<T>(A, 7)",
    "least<T>(A, B)",
    "(unsigned __int128)(uint64_t)A * (uint64_t)B + (uint64_t)C >> 64",
    "(__int128)(int64_t)A * (int64_t)B - (int64_t)C >> 59",
    "A ? B : ~C",
]
OF_FLOATS = [*(f"A {each} B" for each in "+-*/"), "fma(A, B, C)", "A < B ? B : C", "-A", "fabs(A)", "sqrt(A)"]
OF_FLOATS += [f"{each}(A)" for each in ("floor", "ceil", "trunc", "rint", "round")]


def expression(rng, kind, depth):
    if depth == 0:
        return f"from<{kind}>(in[{rng.randrange(4)}])"
    if rng.random() < 0.25:
        other = rng.choice(INTEGERS + 3 * FLOATS)
        inner = expression(rng, other, depth - 1)
        return f"whole<{kind}>({inner})" if other in FLOATS and kind not in FLOATS else f"({kind}){inner}"
    form = rng.choice(OF_FLOATS if kind in FLOATS else OF_INTEGERS).replace("T", kind)
    operands = {ord(name): expression(rng, kind, depth - 1) for name in "ABC"}
    return f"({kind})({form.translate(operands)})"


def inputs(seed):
    """Random bits, small integers, floats of both widths and the edges of each."""
    rng, size = np.random.default_rng(seed), (ROWS, 4)
    reals = rng.choice([0.0, -0.0, 0.5, 2.5, 1e-40, 1e-310, np.inf, np.nan, *rng.normal(0, 99, 24)], size)
    kinds = [
        rng.integers(0, 2**64, size, np.uint64),
        rng.integers(-3, 70, size).astype(np.uint64),
        np.uint64(1) << rng.choice([7, 15, 31, 63], size).astype(np.uint64),
        reals.view(np.uint64),
        reals.astype(np.float32).view(np.uint32).astype(np.uint64),
    ]
    return np.choose(rng.integers(0, len(kinds), size), kinds)


@pytest.mark.parametrize("seed", [1, 2])
def test_bits(seed, write, tmp_path):
    rng = random.Random(seed)
    formulas = [expression(rng, rng.choice(INTEGERS + 3 * FLOATS), 3) for _ in range(FUNCTIONS)]
    body = "".join(f"out[{at}] = bits({each});\n" for at, each in enumerate(formulas))
    text = f"{HEAD}__device__ void row(const uint64_t *in, uint64_t *out) {{\n{body}}}\n"
    call = f"row(in + 4 * t, out + {FUNCTIONS} * t);"
    parameters = "(const uint64_t *in, uint64_t *out)"
    host = write(
        f'{text}extern "C" void all{parameters} {{ for (int t = 0; t < {ROWS}; ++t) {call} }}', "a.cpp", ""
    )
    oracles.succeed("g++", "-w", "-ffp-contract=off", "-shared", "-fPIC", host, "-o", tmp_path / "a.so")
    given, wanted = inputs(seed), np.zeros((ROWS, FUNCTIONS), np.uint64)
    ctypes.CDLL(tmp_path / "a.so").all(given.ctypes, wanted.ctypes)
    device = write(f"{text}__global__ void all{parameters} {{ const int t = threadIdx.x; {call} }}", head="")
    oracles.succeed("nvcc", "-w", "-ptx", "-arch=sm_80", "-fmad=false", device, "-o", tmp_path / "a.ptx")
    result = cudabuiltins.run(
        tmp_path / "a.ptx", block=ROWS, args={"in": given, "out": np.zeros_like(wanted)}
    )
    assert result.verdict == "clean", result.unanalysed
    assert [formulas[at] for at in np.unique(np.nonzero(result.buffers["out"] != wanted)[1])] == []
