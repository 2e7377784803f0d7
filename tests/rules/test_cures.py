"""Each cure is applied as `--fix` applies it, and is withheld wherever it could be wrong."""

import oracles
import pytest

import cudabuiltins
from cudabuiltins.project import fixes

KERNEL = """
    #include <cuda_runtime.h>
    __device__ char *anywhere();
    __global__ void kernel(const float *in, long n) {{
      __shared__ __align__(16) float tile[64];
      __shared__ unsigned long long bar;
      SHARED void *dst = (SHARED void *)tile;
      const GLOBAL void *src = (const GLOBAL void *)in;
      {}
      __nvvm_cp_async_wait_all();
    }}
"""
MODULE = """
    func.func @f(%in: memref<64xf32>, %tile: memref<64xf32, 3>, %i: index) {{
      %t = nvgpu.device_async_copy %in[%i], %tile[%i], 4 {{{}}} : memref<64xf32> to memref<64xf32, 3>
      return
    }}
"""
COPY = "__nvvm_cp_async_cg_shared_global_16"
ASM = 'asm volatile("cp.async.cg.shared.global [%0], [%1], 16;{}" ::"l"({}), "l"(in));'
SHARED, GLOBAL = (f"__attribute__((address_space({number})))" for number in (3, 1))
INTO_OWN = f"\n      {COPY}((SHARED void *)own, src);"

CURED = [
    ("invalid-src-size-type", f"{COPY}(dst, src, n & 15);", "src, (int)(n & 15))"),
    ("wrong-address-space", f"{COPY}(tile + 4, src);", f"(({SHARED} void *)(tile + 4), src)"),
    ("wrong-address-space", f"{COPY}(dst, in);", f"(dst, (const {GLOBAL} void *)in)"),
    ("wrong-address-space", "__nvvm_mbarrier_init_shared(&bar, 1);", f"(({SHARED} long *)(&bar), 1)"),
    ("wrong-argument-type", "__nvvm_mbarrier_init(&bar, 1);", "((long *)(&bar), 1)"),
    ("discarded-qualifier", f"volatile SHARED void *v = dst; {COPY}(v, src);", f"(({SHARED} void *)v, src)"),
    ("generic-shared-address", ASM.format("", "tile"), '"l"(__cvta_generic_to_shared(tile))'),
    ("under-aligned-buffer", "__shared__ float own[8];" + INTO_OWN, "__shared__ __align__(16) float own"),
    (
        "under-aligned-buffer",
        "__shared__ __align__(8) float own[8];" + INTO_OWN,
        "__shared__ __align__(16) float own",
    ),
]
WITHHELD = [
    ("invalid-src-size-type", f"{COPY}(dst, src, 1.5);"),
    ("wrong-address-space", f"{COPY}(anywhere(), src);"),
    ("wrong-address-space", f"{COPY}(dst, tile);"),
    ("wrong-address-space", f"{COPY}((const float *)tile, src);"),
    ("wrong-address-space", f"{COPY}((GLOBAL void *)tile, src);"),
    ("wrong-address-space", f"#define LOAD(p) {COPY}(p, src)\n      LOAD(tile);"),
    ("wrong-argument-type", "__nvvm_mbarrier_init(tile, 1);"),
    ("wrong-argument-type", f"{COPY}(n, src);"),
    ("discarded-qualifier", f"{COPY}((const SHARED void *)dst, src);"),
    ("generic-shared-address", ASM.format(" st.u32 [%0+32], 0;", "tile")),
    ("generic-shared-address", ASM.format("", "p").replace("asm", "[=](float *p) { asm") + " }(tile);"),
    (
        "generic-shared-address",
        'asm volatile("{ .reg .b64 a; mov.b64 a, %0; cp.async.cg.shared.global [a], [%1], 16;'
        ' st.u32 [a], 0; }" ::"l"(tile), "l"(in));',
    ),
    (
        "wrong-argument-type",
        "auto init = [](auto *p) { __nvvm_mbarrier_init(p, 1); }; init(&bar); init(tile);",
    ),
    (
        "wrong-argument-type",
        "auto init = [](auto *p) { __nvvm_mbarrier_init(p, 1); }; init(tile); init(&bar);",
    ),
    ("under-aligned-buffer", "__shared__ float own[8], other[8];" + INTO_OWN),
    ("under-aligned-buffer", "#define BUFFER(x) __shared__ float x[8]\n      BUFFER(own);" + INTO_OWN),
]


def fixed(path):
    """The rules that were found, and those that are left after their cures."""
    report = cudabuiltins.check(path)
    changes, _ = fixes.plan(report, lambda path: None)
    after, _ = fixes.apply(changes, report, lambda: cudabuiltins.check(path))
    return [each.rule for each in report.findings], [each.rule for each in after.findings]


@pytest.mark.parametrize(("rule", "code", "cure"), CURED)
def test_cure_removes_its_finding_and_compiles(write, tmp_path, rule, code, cure):
    path = write(KERNEL.format(code))
    assert fixed(path) == ([rule], [])
    assert cure in path.read_text()
    oracles.clang_to_ptx(path, tmp_path, "sm_80")


@pytest.mark.parametrize(("rule", "code"), WITHHELD)
def test_doubtful_cure_is_withheld(write, rule, code):
    findings = cudabuiltins.check(write(KERNEL.format(code))).findings
    assert [each.fix for each in findings if each.rule == rule] == [None]


def test_buffer_of_an_open_type_or_another_file_keeps_its_alignment(write):
    write("__shared__ float far[8];\n", "far.h", head="")
    path = write(f"""
        #include "far.h"
        template <class T> __device__ void load(const GLOBAL void *src) {{
          __shared__ T own[8];
          __shared__ float plain[8];
          {COPY}((SHARED void *)own, src);
          {COPY}((SHARED void *)far, src);
          {COPY}((SHARED void *)plain, src);
        }}
        __device__ void use(const GLOBAL void *src) {{ load<float>(src); }}
    """)
    findings = cudabuiltins.check(path).findings
    assert [each.fix and each.fix.new for each in findings] == [None, None, "__shared__ __align__(16)"]


@pytest.mark.parametrize(
    ("written", "result"),
    [
        ("bypassl1", "bypassL1"),
        ("bypass_l1", "bypassL1"),
        ("bypassL2", "bypassL2"),
        ("bypassL1, bypassl1", "bypassL1, bypassl1"),
    ],
)
def test_attribute_is_respelt_only_in_capitals_and_underscores(write, written, result):
    path = write(MODULE.format(written), "a.mlir", head="")
    assert fixed(path) == (["misspelt-attribute"], ["misspelt-attribute"] * (written == result))
    assert f"{{{result}}}" in path.read_text()


def test_the_greater_of_two_alignments_is_applied(write):
    smaller = "__nvvm_cp_async_ca_shared_global_8((SHARED void *)own, src);"
    before, after = fixed(write(KERNEL.format(f"__shared__ float own[8]; {smaller}\n{INTO_OWN}")))
    assert (before, after) == (["under-aligned-buffer"] * 2, [])
