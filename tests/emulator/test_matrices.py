"""`mma`, `ldmatrix` and `stmatrix` against the PTX manual's fragment layouts, one lane at a time."""

import itertools
import re

import numpy as np
import oracles
import pytest

import cudabuiltins

THREADS, WORDS = 64, 64
#: For element i of lane 4g + t: its row and column in A, and its row in B, whose column is g.
LAYOUTS = {
    "16": (
        lambda g, t, i: (g + 8 * (i // 2 % 2), 2 * t + i % 2 + 8 * (i // 4)),
        lambda t, i: 2 * t + i % 2 + 8 * (i // 2),
    ),
    "8": (
        lambda g, t, i: (g + 8 * (i // 4 % 2), 4 * t + i % 4 + 16 * (i // 8)),
        lambda t, i: 4 * t + i % 4 + 16 * (i // 4),
    ),
    "32": (lambda g, t, i: (g + 8 * (i % 2), t + 4 * (i // 2)), lambda t, i: t + 4 * i),
    "64": (lambda g, t, i: (g, t), lambda t, i: t),
}
DTYPES = {"f16": "f2", "f32": "f4", "tf32": "f4", "f64": "f8", "s8": "i1", "u8": "u1", "s32": "i4"}


def execute(folder, body, data):
    """Each thread has the registers r0 and on, which are loaded from its row and stored back."""
    size = data.itemsize
    loads, stores = (
        "".join(form.format(bits=8 * size, n=n, at=size * n) for n in range(WORDS))
        for form in ("ld.global.b{bits} r{n}, [p+{at}];", "st.global.b{bits} [p+{at}], r{n};")
    )
    (folder / "a.ptx").write_text(
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 data) {\n"
        f".reg .b64 p; .reg .b32 t, s; .reg .b{8 * size} r<{WORDS}>; .shared .align 16 .b8 tile[1024];\n"
        f"ld.param.u64 p, [data]; mov.u32 t, %tid.x; mad.wide.u32 p, t, {size * WORDS}, p;\n"
        f"mov.u32 s, tile; mad.lo.u32 s, t, 16, s;\n{loads}\n{body}\n{stores} }}"
    )
    run = cudabuiltins.run(folder / "a.ptx", block=THREADS, args={"data": data})
    assert run.verdict == "clean", (run.findings, run.unanalysed)
    return run.buffers["data"].reshape(THREADS, WORDS)


def registers(first, count):
    return "{" + ", ".join(f"r{first + n}" for n in range(count)) + "}"


def packed(values, kind):
    bits = (
        (values.astype("f4").view("u4") >> 16).astype("u2") if kind == "bf16" else values.astype(DTYPES[kind])
    )
    return bits.view("u8" if kind == "f64" else "u4")


def product(a, b, c, kind, m, k):
    in_a, in_b = LAYOUTS[kind.lstrip("bfstu")]
    result = c.copy()
    for warp in range(0, THREADS, 32):
        left, right = np.zeros((m, k)), np.zeros((k, 8))
        for g, t in itertools.product(range(8), range(4)):
            for i, value in enumerate(a[warp + 4 * g + t]):
                left[in_a(g, t, i)] = value
            for i, value in enumerate(b[warp + 4 * g + t]):
                right[in_b(t, i), g] = value
        for g, t, i in itertools.product(range(8), range(4), range(m // 4)):
            result[warp + 4 * g + t, i] += (left[g + 8 * (i // 2)] * right[:, 2 * t + i % 2]).sum()
    return result


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("m", "k", "kind", "total"),
    [
        *((16, k, *kinds) for k in (8, 16) for kinds in (("f16", "f16"), ("f16", "f32"), ("bf16", "f32"))),
        *((m, k, kind, "s32") for m, k in ((8, 16), (16, 16), (16, 32)) for kind in ("s8", "u8")),
        *((16, k, "tf32", "f32") for k in (4, 8)),
        (8, 4, "f64", "f64"),
    ],
)
def test_a_run_of_products(tmp_path, seed, m, k, kind, total):
    """Some of the products add to an earlier one's result, and some do not."""
    rng = np.random.default_rng(seed)
    span = {"s8": (-128, 128), "u8": (0, 256)}.get(kind, (-3, 4))
    counts = [m * k // 32] * 2 + [k // 4] * 2 + [m // 4] * 4
    parts = [rng.integers(*span, (THREADS, count)).astype(float) for count in counts]
    if seed == 2 and total != "s32":
        parts[0][5, 0], parts[2][40, 0] = np.inf, np.nan
    kinds = [kind] * 4 + [total] * 4
    words = list(map(packed, parts, kinds))
    data = np.hstack([np.pad(each, ((0, 0), (0, 8 - each.shape[1]))) for each in words])
    body = ""
    for at in range(8):
        a, b = rng.integers(2), 2 + rng.integers(2)
        c = 4 + (rng.integers(4) if seed == 1 else at % 4)
        operands = ", ".join(registers(8 * n, words[n].shape[1]) for n in (c, a, b, c))
        body += f"mma.sync.aligned.m{m}n8k{k}.row.col.{total}.{kind}.{kind}.{total} {operands};\n"
        parts[c] = product(parts[a], parts[b], parts[c], kind, m, k)
    after = execute(tmp_path, body, data)
    for n in range(4, 8):
        found = after[:, 8 * n : 8 * n + words[n].shape[1]].copy().view(DTYPES[total])
        np.testing.assert_array_equal(found, parts[n])


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("loads", [False, True])
def test_moving_matrices(tmp_path, loads, count, transposed):
    """Each thread's row of the tile passes through r0 to r3, and the fragments through r4 and on."""
    data = np.random.default_rng(count).integers(0, 2**32, (THREADS, WORDS), np.uint32)
    form, row = f"sync.aligned.m8n8.x{count}{'.trans' * transposed}.shared.b16", registers(0, 4)
    move = (
        f"ldmatrix.{form} {registers(4, count)}, [s]"
        if loads
        else f"stmatrix.{form} [s], {registers(4, count)}"
    )
    body = f"st.shared.v4.b32 [s], {row}; bar.sync 0; {move}; bar.sync 0; ld.shared.v4.b32 {row}, [s];"
    halves = data.copy().view(np.uint16)
    for thread, matrix, i in itertools.product(range(THREADS), range(count), range(2)):
        g, t = divmod(thread % 32, 4)
        line, column = (2 * t + i, g) if transposed else (g, 2 * t + i)
        places = [(thread - thread % 32 + 8 * matrix + line, column), (thread, 8 + 2 * matrix + i)]
        halves[places[loads]] = halves[places[not loads]]
    np.testing.assert_array_equal(execute(tmp_path, body, data).view(np.uint16), halves)


def test_transposing_in_registers(tmp_path):
    data = np.random.default_rng(0).integers(0, 2**32, (THREADS, WORDS), np.uint32)
    halves = execute(tmp_path, "movmatrix.sync.aligned.m8n8.trans.b16 r1, r0;", data).view(np.uint16)
    for thread, i in itertools.product(range(THREADS), range(2)):
        g, t = divmod(thread % 32, 4)
        assert halves[thread, 2 + i] == halves[thread - thread % 32 + 4 * (2 * t + i) + g // 2, g % 2]


WMMA = """
    #include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(const ELEMENT *a, const ELEMENT *b, TOTAL *c) {
      const int warp = threadIdx.x / 32;
      if (warp == 1) return;
      fragment<matrix_a, M, N, K, OPERAND, LEFT_major> x;
      fragment<matrix_b, M, N, K, OPERAND, RIGHT_major> y;
      fragment<accumulator, M, N, K, TOTAL> z;
      load_matrix_sync(x, a + warp * 32 * 48, 48);
      load_matrix_sync(y, b, 48);
      load_matrix_sync(z, c + warp * 32 * 48, 48, mem_row_major);
      for (int i = 0; i < x.num_elements; ++i) x.x[i] = x.x[i] + x.x[i];
      mma_sync(z, x, y, z);
      store_matrix_sync(c + (3 + warp) * 32 * 48, z, 48, mem_col_major);
    }
"""


@pytest.mark.parametrize(
    ("shape", "kind", "total", "orders"),
    [
        ((16, 16, 16), "f16", "f32", "row col"),
        ((32, 8, 16), "f16", "f16", "col row"),
        ((8, 32, 16), "bf16", "f32", "row row"),
        ((8, 32, 16), "s8", "s32", "col col"),
        ((16, 16, 8), "tf32", "f32", "col row"),
        ((8, 8, 4), "f64", "f64", "row col"),
    ],
)
def test_wmma_from_nvcc(write, shape, kind, total, orders):
    oracles.toolkit()
    (m, n, k), (left, right) = shape, orders.split()
    types = {"f16": "half", "bf16": "__nv_bfloat16", "s8": "signed char", "s32": "int", "f64": "double"}
    words = {"M": m, "N": n, "K": k, "LEFT_major": f"{left}_major", "RIGHT_major": f"{right}_major"}
    words |= {"ELEMENT": types.get(kind, "float"), "TOTAL": types.get(total, "float")}
    words["OPERAND"] = types.get(kind, "precision::tf32")
    path = write(re.sub(r"\w+", lambda word: str(words.get(word[0], word[0])), WMMA), head="")
    a, b, c = np.random.default_rng(m).integers(-3, 4, (3, 6, 32, 48)).astype(float)
    args = {"a": packed(a, kind), "b": packed(b, kind), "c": c.astype(DTYPES[total])}
    run = cudabuiltins.run(path, arch="sm_80", block=96, args=args)
    assert run.verdict == "clean", (run.findings, run.unanalysed)
    for warp in (0, 2):
        x, y = (a[warp] if left == "row" else a[warp].T), (b[0] if right == "row" else b[0].T)
        c[3 + warp, :n, :m] = (2 * x[:m, :k] @ y[:k, :n] + c[warp, :m, :n]).T
    np.testing.assert_array_equal(run.buffers["c"].reshape(c.shape), c)


@pytest.mark.parametrize(("barrier", "rules"), [("__syncthreads();", []), ("", ["read-without-barrier"])])
def test_wmma_reads_are_judged(write, barrier, rules):
    oracles.toolkit()
    path = write(f"""
        #include <cuda_pipeline.h>
        #include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void k(const float *in, float *out) {{
          __shared__ __align__(32) float tile[256];
          __pipeline_memcpy_async(tile + 4 * threadIdx.x, in + 4 * threadIdx.x, 16);
          __pipeline_commit();
          __pipeline_wait_prior(0);
          {barrier}
          fragment<accumulator, 16, 16, 16, float> z;
          load_matrix_sync(z, tile, 16, mem_row_major);
          store_matrix_sync(out, z, 16, mem_row_major);
        }}
    """)
    run = cudabuiltins.run(path, block=64, args="in:f32[256]=iota out:f32[256]=zeros")
    assert [each.rule for each in run.findings] == rules
