"""What a missing header or a compile error keeps from being judged does not pass. All else does."""

import re

import oracles
import pytest

import cudabuiltins
from cudabuiltins.readers.cuda.clang.prelude import is_toolkit_name
from cudabuiltins.readers.cuda.clang.rare_functions import declaration_of

KERNEL = """
    %s
    __device__ inline void copy(void *to, const void *from, int bytes = 16) {
      unsigned at = __cvta_generic_to_shared(to);
      asm volatile("cp.async.cg.shared.global [%%0], [%%1], 16, %%2;" ::"r"(at), "l"(from), "r"(bytes));
    }
    template <int N> __global__ void staged(const float *in) { copy(0, in, N); asm("cp.async.wait_all;"); }
    template <class T> __global__ void typed(const T *in) { copy(nullptr, in); asm("cp.async.wait_all;"); }
    __global__ void kernel(const float *in, float *out) {
      __shared__ __align__(16) float tile[512];
      int t = threadIdx.x;
      %s
      asm volatile("cp.async.wait_all;");
    }
    %s
"""
MISSING = '#include "absent.h"\n'
SOUND = "copy(tile + 4 * t, in);"


def blocking(path, **options):
    return [gap.reason for gap in cudabuiltins.check(path, **options).unanalysed if gap.blocking]


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        ("", "load_tile(tile, in);", ""),
        ("", "load_tile<16>(tile, in);", ""),
        ("", "lib::load(tile, in);", ""),
        ("", "Loader loader(in); loader.fill(tile);", ""),
        ("", "Pipe pipe; pipe_copy(&pipe, tile, in);", ""),
        (
            "",
            SOUND,
            "template <class C> __global__ void k(float *p) { copy(p + C::kPitch, p); }\n"
            "void host(float *p) { k<Config><<<1, 32>>>(p); }",
        ),
        ("", "LOAD_TILE(tile, in);", ""),
        ("", "copy(tile + kPitch * t, in);", ""),
        ("", "int pitch = kPitch; copy(tile + pitch * t, in);", ""),
        ("", "int pitch = 4; pitch += kPadding; copy(tile + pitch * t, in);", ""),
        ("", "__shared__ element_t rows[64]; copy(rows + t, in);", ""),
        ("", "__shared__ float rows[8][kPitch]; copy(rows[t], in);", ""),
        ("", 'asm("cp.async.wait_group %0;" ::"n"(kStages));', ""),
        ("constexpr int pitch = kBase + 1;", "copy(tile + pitch * t, in);", ""),
        ("constexpr int a = kBase; constexpr int b = a + 1;", "copy(tile + b * t, in);", ""),
        ("enum { pitch = kBase };", "copy(tile + pitch * t, in);", ""),
        ("struct C { static constexpr int a = kBase; }; constexpr int b = C::a;", "copy(tile + b, in);", ""),
        ("using T = lib::element;", "copy((T *)tile + t, in);", ""),
        ("struct C { static constexpr int pitch = kBase; };", "copy(tile + C::pitch * t, in);", ""),
        ("__device__ int pitch() { return kPitch; }", "copy(tile + pitch() * t, in);", ""),
        ("", SOUND, "void host() { staged<kBytes><<<1, 32>>>(nullptr); }"),
        (
            "",
            SOUND,
            "template <class T> __global__ void k(T *p) { load_tile(p); }\n"
            "template __global__ void k(int *);",
        ),
        (
            "",
            SOUND,
            "template <int N> __global__ void k() { Row<N> r; copy(&r, 0); }\n"
            "template __global__ void k<1>();",
        ),
    ],
)
def test_device_code_that_needs_a_missing_header(write, before, body, after):
    reasons = blocking(write(KERNEL % (MISSING + before, body, after)))
    assert reasons and all("pass -I with the folder that holds `absent.h`" in each for each in reasons)


@pytest.mark.parametrize("name", ["kernel.cu", "kernel.cuh"])
@pytest.mark.parametrize(
    "call",
    [
        "fetch(p)",
        "lib::fetch<4>(p)",
        "Loader l; l.fetch(p)",
        "*p = 2 * fetch(p)",
        "\n#pragma unroll\nfetch(p)",
    ],
)
def test_a_file_with_no_operation_in_sight(write, command, name, call):
    write(f"{MISSING}__global__ void __launch_bounds__(64) kernel(float *p) {{ {call}; }}", name)
    result = command("check", name)
    assert result.returncode == 3
    assert "absent.h" in result.stdout and "No problems" not in result.stdout


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        (
            "#include <torch/extension.h>",
            SOUND,
            "void f(torch::Tensor x) { kernel<<<1, 32>>>(x.data_ptr<float>(), 0); }",
        ),
        (
            "#include <torch/extension.h>",
            SOUND,
            'void f(at::Tensor x) { AT_DISPATCH(x.type(), "f", [&] { typed<scalar_t><<<1, 32>>>(x); }); }\n'
            'PYBIND11_MODULE(NAME, m) { m.def("f", &f); }',
        ),
        (MISSING, f"{SOUND} out[t] = erfinvf(tile[t]) + __vadd4(t, t) + atomicAdd_block(out, 1.f);", ""),
        (MISSING, f"{SOUND} out[t] = std::numeric_limits<float>::lowest();", ""),
        (MISSING, f"{SOUND} at::Half h = tile[t]; out[t] = __half2float(h) + static_cast<float>(h);", ""),
        ("#include <cuComplex.h>", f"{SOUND} out[t] = cuCabsf(cuConjf(make_cuComplex(1, 2)));", ""),
        ("", f"for (int i = 0; i < 2; i++) {{\n#if __CUDA_ARCH__ < 900\n#error old\n#endif\n{SOUND} }}", ""),
        ("", "\n#pragma unroll\nint at = 4 * t; copy(tile + at, in);", ""),
        (
            "namespace lib { template <class A, class B> __device__ int min(const A &, const B &); }",
            "using namespace lib; copy(tile + 4 * min(t, 8), in);",
            "",
        ),
        (
            "#include <iostream>\ntemplate <int N> struct Box {};\n"
            "template <int N> std::ostream &operator<<(std::ostream &, const Box<N> &);",
            SOUND,
            "template <int N> void f() { std::cout << Box<N>{} << 1; staged<N><<<1, 1>>>(0); }\n"
            "template void f<16>();",
        ),
        (
            "",
            SOUND,
            "template <int N> __global__ void k(int *p) { new (p) int(N); copy(p, p, N); }\n"
            "template __global__ void k<4>(int *);",
        ),
        (
            "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;",
            f"cg::invoke_one(cg::coalesced_threads(), [&] {{ {SOUND} }});",
            "",
        ),
        (MISSING, f"{SOUND} using Sum = cub::BlockReduce<float, 32>; out[t] = Sum().Sum(tile[t]);", ""),
        (MISSING, "copy(tile + 4 * __umul24(t, 1), in);", ""),
        (MISSING, f"{SOUND} out[t] = tile[t] * kScale;", ""),
        (MISSING, f"{SOUND}\n#ifdef EXTRA\nload_tile(tile, in);\n#endif", ""),
        ("#include <cub/cub.cuh>", f"{SOUND} out[t] = cub::ShuffleDown<32>(1, 1, 31, ~0u);", ""),
        (
            "#include <cooperative_groups.h>",
            "copy(tile + 4 * cooperative_groups::this_grid().cluster_rank(), in);",
            "",
        ),
        (
            '#define UNUSED asm("cp.async.commit_group;")',
            '\n#if OFF\nasm("cp.async.commit_group;");\n#endif',
            "",
        ),
    ],
)
def test_what_device_code_does_not_need_is_no_reason(write, before, body, after):
    assert blocking(write(KERNEL % (before, body, after))) == []


def test_an_error_beside_an_operation_does_not_hide_its_fault(write):
    path = write(KERNEL % (MISSING, "copy(tile + t, in); out[t] = tile[t] * kScale;", ""))
    assert [each.rule for each in cudabuiltins.check(path).findings] == ["misaligned-address"]


@pytest.mark.parametrize(
    "body", ["copy(tile + 4 * u, in);", "copy(tile, in, 16, 1);", "int k = ; copy(tile + k, in);"]
)
def test_a_compile_error_that_costs_an_operation(write, command, body):
    result = command("check", write(KERNEL % ("", body, "")), "--format=concise")
    assert result.returncode == 3 and "mend that" in result.stdout


def test_a_header_that_compiles_only_within_its_includer(write):
    text = '__device__ void f() { copy(0, 0, kPitch); asm("cp.async.wait_group %0;" ::"n"(kPitch)); }'
    header = write(text, "fill.inl")
    folder = write(KERNEL % ("constexpr int kPitch = 4;", "", '#include "fill.inl"')).parent
    assert blocking(header) and not blocking(folder)


def test_a_header_that_could_be_one_of_two_is_not_guessed(write):
    write("constexpr int kPitch = 4;", "legacy/include/config.h")
    write("constexpr int kPitch = 5;", "v2/include/config.h")
    write("", "v2/include/only_here.h")
    for first in ("", '#include "only_here.h"\n'):
        path = write(
            KERNEL % (f'{first}#include "config.h"', "copy(tile + kPitch * t, in);", ""), "src/kernel.cu"
        )
        report = cudabuiltins.check(path.parents[1])
        [reason] = [gap.reason for gap in report.unanalysed if gap.blocking]
        assert not report.findings and "legacy/include/config.h or " in reason
    write("constexpr int kPitch = 5;", "legacy/include/config.h")
    assert [each.rule for each in cudabuiltins.check(path.parents[1]).findings] == ["misaligned-address"]


def test_an_unguessed_header_blocks_where_it_decides_a_branch(write, command, tmp_path):
    write("#define PAD 4", "legacy/include/config.h")
    write("#define PAD 5", "v2/include/config.h")
    default = '#include "config.h"\n#ifndef %s\n#define %s 8\n#endif'
    write(KERNEL % (default % ("PAD", "PAD"), "copy(tile + PAD * t, in);", ""), "src/kernel.cu")
    assert command("check", tmp_path).returncode == 3
    write(KERNEL % (default % ("OWN", "OWN"), "copy(tile + OWN * t, in);", ""), "src/kernel.cu")
    assert command("check", tmp_path).returncode == 0
    write("#define OWN 5", "v2/include/config.h")
    assert command("check", tmp_path).returncode == 3


def test_a_dropped_assignment_is_blamed_on_its_own_error(write):
    before = MISSING + "void host() { unrelated(); }"
    [reason] = blocking(write(KERNEL % (before, "t += kPadding; copy(tile + 4 * t, in);", "")))
    assert "'kPadding'" in reason


def test_nesting_past_the_limit_is_refused(write, command):
    result = command("check", write(KERNEL % ("", f"copy(tile, in, {'(' * 5000}32{')' * 5000});", "")))
    assert result.returncode == 2 and "deeper than the limit" in result.stderr


def test_every_device_function_of_the_toolkit_is_known(write):
    source = write("#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#include <cuComplex.h>\n", head="")
    text = re.sub(r"(?m)^#.*", "", oracles.succeed("nvcc", "-E", "-arch=sm_90", source))
    text = re.sub(r"__attribute__\s*\(\((?!device)(?:[^()]|\([^()]*\))*\)\)", "", text)
    names = set(re.findall(r"\(\(device\)\)[\w\s*]*?\b(\w+)\s*\(", text))
    public = {name for name in names if not name.startswith(("_", "cuda"))}
    public -= {"all", "any", "ballot"}  # No chip that has asynchronous copies can run these.
    assert len(public) > 200 and [name for name in public if not is_toolkit_name(name)] == []
    rare = sorted(filter(declaration_of, names))
    calls = "".join(f"{name}(out, 1);" for name in rare if name.startswith("atomic"))
    calls += "".join(f"{name}(1.f);" for name in rare if not name.startswith("atomic"))
    assert blocking(write(KERNEL % ("#include <cuda_bf16.h>\n" + MISSING, calls + SOUND, ""))) == []
