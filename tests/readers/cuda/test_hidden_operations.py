"""An operation is found however it is spelt, and what was not read is listed."""

import oracles
import pytest

import cudabuiltins
from cudabuiltins.readers.cuda.sites.views import PER_CALL

BULK = """
    __global__ void kernel(float *out) {
      __shared__ alignas(128) float tile[64];
      %s;
    }
"""
COPY = """
    __global__ void kernel(const float *in) {
      __shared__ alignas(16) float tile[64];
      unsigned to = __cvta_generic_to_shared(tile + 1);
      %s;
    }
"""
OPERANDS = '::"r"(to), "l"(in)'
PASTE = "#define CAT_(a, b) a##b\n#define CAT(a, b) CAT_(a, b)"
WRAPPER = """
    __device__ inline void load(int n) {
      asm("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(0), "l"(0L), "r"(n));
    }
    template <int N> struct Stage { __device__ void fill() { load(N); } };
"""


def errors(path, **options):
    return [each.rule for each in cudabuiltins.check(path, **options).findings if each.severity == "error"]


def bulk(prefix, tags=None):
    tags = prefix if tags is None else tags
    return BULK % f"{prefix}cp_async_bulk({tags}space_global, {tags}space_shared, out, tile, 24u)"


#: What makes each spelling possible, and a kernel with one fault.
NAMES = {
    "alias": ("namespace px = cuda::ptx;", bulk("px::")),
    "alias of an alias": ("namespace c = cuda; namespace p = c::ptx; namespace q = p;", bulk("q::")),
    "directives": ("using namespace cuda; using namespace ptx;", bulk("")),
    "declaration": ("using cuda::ptx::cp_async_bulk; namespace t = cuda::ptx;", bulk("", "t::")),
    "argument-dependent lookup": ("namespace t = cuda::ptx;", bulk("", "t::")),
    "own namespace": ("namespace mine { using namespace cuda::ptx; }", bulk("mine::")),
    "macro for the namespace": ("#define PX cuda::ptx", bulk("PX::")),
    "experimental": (
        "namespace tma = cuda::device::experimental;",
        BULK % "tma::cp_async_bulk_shared_to_global(out, tile, 24)",
    ),
    "macro for the name": ("#define COPY __pipeline_memcpy_async", COPY % "COPY(tile + 1, in, 16)"),
    "parentheses": ("", COPY % "(__pipeline_memcpy_async)(tile + 1, in, 16)"),
    "pasted": (PASTE, COPY % "CAT(__pipe, line_memcpy_async)(tile + 1, in, 16)"),
    "pasted prefix": ("#define P(x) __pipeline_##x", COPY % "P(memcpy_async)(tile + 1, in, 16)"),
    "pasted from macros": (
        f"{PASTE}\n#define A __pipeline_mem\n#define B cpy_a\n#define F CAT(CAT(A, B), sync)",
        COPY % "F(tile + 1, in, 16)",
    ),
    "spliced": ("", COPY % "__pipe\\\nline_memcpy_a\\\nsync(tile + 1, in, 16)"),
}
TEMPLATES = {
    "stringified": (
        "#define T(...) #__VA_ARGS__",
        f"asm(T(cp.async.cg.shared.global [%0], [%1], 16;) {OPERANDS})",
    ),
    "adjacent": ("", f'asm("c" "p.a" "sync.cg.shared.global [%0], [%1], 16;" {OPERANDS})'),
    "pieces": (
        '#define A "cp"\n#define B ".async.cg"',
        f'asm(A B ".shared.global [%0], [%1], 16;" {OPERANDS})',
    ),
    "escape": ("", f'__asm__ __volatile__("\\x63p.\\141sync.cg.shared.global [%0], [%1], 16;" {OPERANDS})'),
    "raw": ("", f'asm(R"(c)" R"(p.async.cg.shared.global [%0], [%1], 16;)" {OPERANDS})'),
    "keyword in a macro": (
        "#define PTX asm volatile",
        f'PTX("cp" ".async.cg.shared.global [%0], [%1], 16;" {OPERANDS})',
    ),
    "whole statement": (
        '#define PTX(op, a, b) asm volatile(#op " [%0], [%1], 16;" ::"r"(a), "l"(b))',
        "PTX(cp.async.cg.shared.global, to, in)",
    ),
}
SPELLINGS = NAMES | {name: (setting, COPY % call) for name, (setting, call) in TEMPLATES.items()}
LIBRARIES = "#include <cuda/ptx>\n#include <cuda/barrier>\n#include <cuda_pipeline.h>\n"


@pytest.mark.parametrize("layout", ["one file", "setting in a header", "both in headers"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_an_operation_is_found(write, name, layout):
    setting, kernel = SPELLINGS[name]
    write(f"{LIBRARIES}{setting}\n", "names.h", head="")
    head = f"{LIBRARIES}{setting}\n" if layout == "one file" else '#include "names.h"\n'
    path = write(head + kernel, "kernel.cuh" if layout == "both in headers" else "kernel.cu", head="")
    assert errors(path, arch="sm_90") in (["invalid-bulk-size"], ["misaligned-address"])


@pytest.mark.parametrize("name", sorted(SPELLINGS.keys() - {"spliced"}))
def test_an_operation_for_a_later_target_is_found_or_listed(write, name):
    setting, kernel = SPELLINGS[name]
    *start, call, end, _ = kernel.split("\n")
    path = write("\n".join([LIBRARIES, setting, *start, "#if __CUDA_ARCH__ >= 900", call, "#endif", end]))
    assert errors(path) in (["invalid-bulk-size"], ["misaligned-address"])
    [gap] = cudabuiltins.check(path, arch="sm_80").unanalysed
    assert "--arch sm_90" in gap.reason and not gap.blocking


def test_an_option_may_supply_a_piece(write):
    path = write(COPY % f'asm(OP ".shared.global [%0], [%1], 16;" {OPERANDS})')
    assert errors(path, define='OP="cp.async.cg"') == ["misaligned-address"]


def test_the_real_library_is_seen_through_a_declaration(write):
    folder = oracles.toolkit() / "include"
    setting, kernel = NAMES["declaration"]
    path = write(f"#include <cuda/ptx>\n{setting}\n{kernel}")
    assert errors(path, arch="sm_90", include=[folder, folder / "cccl"]) == ["invalid-bulk-size"]


def test_other_assembled_templates_are_no_gaps(verify):
    verify("""
        #define LOAD(kind, to, from) asm("ld.global" kind ".b32 %0, [%1];" : "=r"(to) : "l"(from))
        #define UNUSED(text) asm(text)
        __global__ void kernel(int *p) {
          int x;
        #ifdef STREAM
          LOAD(".cs", x, p);
        #endif
          LOAD(".ca", x, p);
        }
        """)


@pytest.mark.parametrize(
    "code",
    [
        "__global__ void kernel() {\n#if __CUDA_ARCH__ >= 900\nload(5);\n#endif\n}",
        "__global__ void kernel() {\n#if __CUDA_ARCH__ >= 900\nStage<5>().fill();\n#endif\n}",
        "#if __CUDA_ARCH__ >= 900\n__global__ void kernel() { load(5); }\n#endif",
        "template <class T> __global__ void kernel() {\n"
        "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\nT t; t.fill();\n#endif\n}\n"
        "template __global__ void kernel<Stage<5>>();",
    ],
    ids=["a wrapper", "a template", "a whole kernel", "a dependent call"],
)
def test_a_body_for_another_target_is_read_or_listed(write, code):
    write(WRAPPER, "lib/load.h")
    path = write(f'#include "../lib/load.h"\n{code}\n', "src/kernel.cu")
    assert errors(path) == ["oversized-src-size"] and not cudabuiltins.check(path).unanalysed
    [gap] = cudabuiltins.check(path, arch="sm_80").unanalysed
    assert "pass --arch sm_90" in gap.reason and not gap.blocking
    assert not cudabuiltins.check(path, arch=["sm_80", "sm_90a"]).unanalysed


def test_a_call_that_a_macro_switches_off_is_listed(write):
    path = write(WRAPPER + "__device__ void f() {\n#ifdef FAST\nload(5);\n#endif\n#if 0\nload(5);\n#endif\n}")
    [gap] = cudabuiltins.check(path).unanalysed
    assert "`load`" in gap.reason and "pass -D FAST" in gap.reason


@pytest.mark.parametrize(("copies", "is_listed"), [(PER_CALL // 2, False), (PER_CALL, True)])
def test_values_that_a_cap_drops_are_listed(write, command, copies, is_listed):
    path = write(f"""{WRAPPER}
        template <int N> __device__ void rows(int n) {{
          if constexpr (N == 1) load(n); else {{ rows<N / 2>(n); rows<N / 2>(n); }}
        }}
        __device__ void all(int n, int last) {{ rows<{copies}>(n); load(last); }}
        __device__ void kernel() {{ all(4, 5); }}
        """)
    result = command("check", path, "--format=concise")
    assert result.returncode == (3 if is_listed else 1)
    assert ("without its callers' values" in result.stdout) == is_listed


@pytest.mark.parametrize(
    ("statement", "arch"),
    [
        ('asm volatile("wgmma.fence.sync.aligned;");', "sm_90a"),
        ('asm volatile("tcgen05.fence::before_thread_sync;");', "sm_100a"),
        ('asm volatile("tensormap.replace.tile.rank.global.b1024.b32 [%0], 1;" ::"l"(p));', "sm_90a"),
        ("cuda::ptx::tcgen05_fence_before_thread_sync();", "sm_100a"),
        ('asm volatile("// wgmma.fence\\ncp.async.wait_all;");', "sm_80"),
        ('\n#if 0\nasm("wgmma.fence.sync.aligned;");\n#endif\nasm("cp.async.wait_all;");', "sm_80"),
    ],
)
def test_tensor_core_instructions_count_toward_the_lowest_target(write, statement, arch):
    write(f"#include <cuda/ptx>\n__device__ inline void step(void *p) {{ {statement} }}", "step.h")
    path = write('#include "step.h"\n__global__ void kernel(void *p) { step(p); }')
    assert cudabuiltins.check(path).needs.arch == arch


@pytest.mark.parametrize("mark", ["cub/version.cuh", "thrust/version.h", "cuda/std/version"])
def test_a_header_beside_a_vendored_library_is_the_projects_own(write, mark):
    folder = write("", f"include/{mark}").parents[mark.count("/")]
    write(WRAPPER, "include/mine/load.h")
    path = write("#include <mine/load.h>\n__device__ void f() { load(5); }", "src/kernel.cu")
    assert errors(path) == errors(path, include=folder) == ["oversized-src-size"]


def test_a_wrapper_named_like_a_library_function_leaves_no_gap_once_its_branch_is_read(write):
    source = """
        namespace ptx {}
        __device__ void mbarrier_wait_all() { asm volatile("cp.async.bulk.wait_group 0;"); }
        __global__ void kernel() {
        #if __CUDA_ARCH__ >= 900
          mbarrier_wait_all();
        #endif
        }
    """
    assert not cudabuiltins.check(write(source)).unanalysed
    assert cudabuiltins.check(write(source), arch="sm_80").unanalysed
