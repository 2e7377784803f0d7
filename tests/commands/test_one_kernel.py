"""A kernel with no `main`: templates, structs, absent headers, and what a wrong `--arg` says."""

import ctypes
import random
import shlex

import margins
import numpy as np
import oracles
import pytest

import cudabuiltins
from cudabuiltins.toolchain.declarations import Declarations

EXTENSION = margins.FIXTURES / "programs/extension.cu"
STRUCTS = """
    struct Base { short tag; };
    struct Params : Base { union { float scale; int bits; }; long *out; bool flags[3]; };
    template <int N> __global__ void show(Params p, float2 v) {
      p.out[0] = N + p.tag + long(p.scale * v.y) + 100 * p.flags[2];
    }
"""


@pytest.fixture(autouse=True)
def _nvcc(monkeypatch):
    monkeypatch.setenv("CUDABUILTINS_NVCC", str(oracles.program("nvcc")))


def test_a_template_in_a_file_whose_headers_are_absent():
    x = np.arange(32.0)
    params = {"in": x, "out": 0 * x, "shift": {"by": (1, 2)}, "steps": [0, 5]}
    kernel = "reverse<32, double, Mode::kNegated>"
    result = cudabuiltins.run(EXTENSION, kernel=kernel, args={"p": params, "scale": np.float32([1, 1, 1, 2])})
    assert result.verdict == "clean" and np.array_equal(result.buffers["p.out"], -2 * (x[::-1] + 7))
    assert any("`torch/extension.h`" in each for each in result.assumed)


def test_a_kernel_that_needs_the_absent_header():
    with pytest.raises(cudabuiltins.Error, match=r"torch/extension.h` not found: .*extension.cu\(40\)"):
        cudabuiltins.run(EXTENSION, kernel="halve")


def test_the_command_line_that_is_offered_works(command):
    result = command("run", EXTENSION, "--kernel=reverse", "--arg=n:i32=1")
    assert (
        result.returncode == 2
        and "    const float *in\n" in result.stderr
        and "  float4 scale\n" in result.stderr
    )
    assert command(*shlex.split(result.stderr.splitlines()[-1])[1:]).returncode == 0
    lax = command("run", margins.FIXTURES / "demo/lax_wait.ptx", "--arg=oops").stderr
    assert command(*shlex.split(lax.splitlines()[-1])[1:]).returncode == 1


def test_struct_arguments(write):
    path = write(STRUCTS, head="// arch: sm_80\n")

    def shown(*args):
        return cudabuiltins.run(path, kernel="show<1000>", block=1, args=args).buffers

    with pytest.raises(cudabuiltins.Error, match=r"with the arguments:\n  show<int N>"):
        cudabuiltins.run(path, kernel="show")
    assert shown("p={out:i64[1]=0, scale=2.5, tag=-3, flags={0, 0, true}}", "v={0,4}")["p.out"] == 1107
    for wrong, words in (
        ("p={scal=1}", "did you mean `scale`"),
        ("p={out=1}", "is a number"),
        ("p={tag=70000}", "cannot hold"),
    ):
        with pytest.raises(cudabuiltins.Error, match=words):
            shown(wrong, "v={0,0}")


def test_structs_with_no_source_are_laid_out_as_in_c(write, tmp_path):
    source = write(STRUCTS + "    template __global__ void show<0>(Params, float2);", head="// arch: sm_80\n")
    path, struct = (
        oracles.launchable_ptx(source, tmp_path),
        "p={tag:i16=1, s:f32=2, out:i64[1]=0, f:u8={0,0,1}}",
    )
    for vector in ("v:f32={0,3}", (ctypes.c_float * 2)(0, 3), (np.float32(0), np.float32(3))):
        assert (
            cudabuiltins.run(path, kernel="show<0>", block=1, args=[struct, vector]).buffers["p.out"] == 107
        )
    with pytest.raises(cudabuiltins.Error, match=r"give 'v\.0' a type"):
        cudabuiltins.run(path, args=[struct, "v={0,3}"])


def test_lanes_that_store_one_sum_do_not_race(write):
    source = """
        // args: in:f32[64]=random out:f32[1]=0
        __global__ void norm(const float *in, float *out) {
          __shared__ float sums[2];
          float sum = in[threadIdx.x] * in[threadIdx.x];
          for (int apart = APART; apart; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
          sums[SLOT] = sum;
          __syncthreads();
          *out = sums[0];
        }
    """
    path = write(source, head="")
    cases = (("threadIdx.x/32", 16), ("0", 16), ("threadIdx.x/32", 8))
    results = (cudabuiltins.run(path, block=64, define=[f"SLOT={a}", f"APART={b}"]) for a, b in cases)
    assert [each.verdict for each in results] == ["clean", "faulty", "faulty"]


DECLARATIONS = [
    "int a = f(1, {2});",
    "void f() { const char *s = \"}\"; char c = '{'; }",
    "template <class T = decltype(0)> T g(T x) noexcept(true) { if (x) { return 1'000; } }",
    "A::A() : b{1}, c(2) { }",
    "auto l = [](int) { return 0; };",
    "enum class E { a, b };",
    "struct __attribute__((aligned(16))) S { int x; } s;",
    'MODULE(name, m) { m.def(R"x(")})x"); }',
    "using F = std::function<void(int)>;",
]


def test_declarations_are_found_whole():
    rng = random.Random(0)
    for _ in range(200):
        chosen = rng.choices(DECLARATIONS, k=6)
        opening = rng.choice(["namespace a::b {", 'extern "C" {', "inline namespace v {"])
        text = '# 1 "a.cu"\n' + "\n".join([*chosen[:2], opening, *chosen[2:4], "}", *chosen[4:]]) + "\n"
        declarations = Declarations(text)
        found = [
            text[each.start : each.end]
            for line in (1, 2, 4, 5, 7, 8)
            for each in declarations.at("a.cu", line)
        ]
        assert found == chosen


SCALE = "__global__ void scale(const float *x, float *y, float by, int n) { y[threadIdx.x] = by * x[n]; }"


def test_arguments_with_the_parameters_names_go_by_name(write):
    args = {"n": 3, "y": np.zeros(32, "f"), "by": 2.0, "x": np.arange(32, dtype="f")}
    assert cudabuiltins.run(write(SCALE, "k.cu"), block=32, args=args).buffers["y"][0] == 6


def test_doubles_are_refused_for_floats(write):
    with pytest.raises(cudabuiltins.Error, match="holds float64"):
        cudabuiltins.run(write(SCALE, "k.cu"), args={"x": np.zeros(8), "y": np.zeros(8), "by": 1.0, "n": 0})


def test_a_specialisation_that_needs_an_absent_header_is_not_passed_over(write):
    source = """
        #include <absent.h>
        template <class T> __device__ T act(T x) { return x; }
        template <> __device__ float act<float>(float x) { return x * FROM_THE_HEADER; }
        __global__ void k(float *y) { y[threadIdx.x] = act(y[threadIdx.x]); }
    """
    result = cudabuiltins.run(write(source, "k.cu"), arch="sm_80", block=32, args={"y": np.zeros(32, "f")})
    assert result.verdict == "incomplete" and "absent_header" in result.unanalysed[0].reason


@pytest.mark.parametrize(
    ("members", "verdict"),
    [("double a; int b;", "clean"), ("char a; double b;", "clean"), ("int a, b, c;", "faulty")],
)
def test_padding_may_be_copied_unwritten_but_a_member_may_not(write, members, verdict):
    source = f"""
        struct S {{ {members} }};
        __global__ void k(S *out) {{
          __shared__ S s[32];
          s[threadIdx.x].a = 1, s[threadIdx.x].b = 2;
          __syncthreads();
          out[threadIdx.x] = s[31 - threadIdx.x];
        }}
    """
    result = cudabuiltins.run(write(source, "k.cu"), arch="sm_80", block=32, args=["out:u8[512]=0"])
    assert result.verdict == verdict
