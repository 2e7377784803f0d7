"""A kernel is judged although its launch does not compile, or it leaves early on an older chip."""

import pytest

import cudabuiltins

COPY = """
    __device__ inline void copy(void *to, const void *from) {
      unsigned at = __cvta_generic_to_shared(to);
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;" ::"r"(at), "l"(from));
    }
"""
TEMPLATE = """
    template <class T, int PITCH> __global__ void kernel(const T *in) {
      __shared__ __align__(16) T tile[512];
      copy(tile + PITCH * threadIdx.x, in);
    }
    template <int PITCH> void launch(float *in) { kernel<float, PITCH><<<1, 32>>>(in); }
"""
TORCH = "#include <torch/extension.h>\n" + COPY


def verdict(path, **options):
    report = cudabuiltins.check(path, **options)
    return [each.rule for each in report.findings], [each.blocking for each in report.unanalysed]


@pytest.mark.parametrize(
    "launch",
    [
        "kernel<float, %d><<<1, 32>>>(x.data_ptr<float>());",
        "kernel<float, %d>\n<<<x.size(0), 32, 0, at::cuda::getCurrentCUDAStream()>>>(\nx.data_ptr<float>());",
        "launch<%d>(x.data_ptr<float>());",
    ],
)
def test_a_launch_whose_arguments_need_torch(write, launch):
    for pitch, rules in ((3, ["misaligned-address"]), (4, [])):
        path = write(f"{TORCH}{TEMPLATE} void f(torch::Tensor x) {{ {launch % pitch} }}")
        assert verdict(path) == (rules, [])


def test_a_launch_for_a_type_that_torch_chooses_is_listed(write):
    launch = 'AT_DISPATCH(x.type(), "f", [&] { kernel<scalar_t, 3><<<1, 32>>>(x.data_ptr<scalar_t>()); });'
    assert verdict(write(f"{TORCH}{TEMPLATE} void f(torch::Tensor x) {{ {launch} }}")) == ([], [False])


def test_a_template_is_listed_until_a_file_instantiates_it(write):
    header = write(COPY + TEMPLATE, "kernel.cuh", head="")
    assert verdict(header) == ([], [False])
    source = write('#include "kernel.cuh"\ntemplate void launch<4>(float *);')
    assert verdict([header, source]) == ([], [])


@pytest.mark.parametrize("later", ["out[t] = 0;", "*(out + t) = t;", "out[0] += t;"])
def test_an_index_beside_an_unknown_type_keeps_its_value(write, later):
    body = f"__shared__ __align__(16) float s[512]; int t = threadIdx.x; copy(s + 3 * t, in); {later}"
    path = write(f"{TORCH} __global__ void kernel(float *in, at::Half *out) {{ {body} }}")
    assert verdict(path) == (["misaligned-address"], [])


@pytest.mark.parametrize("head", ["", "template <int N>"])
@pytest.mark.parametrize(
    "body",
    [
        "\n#if __CUDA_ARCH__ < 900\nreturn;\n#endif\n%s",
        "\n#if __CUDA_ARCH__ <= 890\n__trap();\n#endif\n%s",
        "\n#if (__CUDA_ARCH__) < 1000\nassert(false);\n#endif\n%s",
        "if constexpr (kArch >= 900) { %s }",
        "NV_IF_TARGET(NV_PROVIDES_SM_90, (%s))",
    ],
)
def test_a_kernel_that_works_only_on_a_later_chip(write, head, body):
    work = body % "copy(s + 3 * threadIdx.x, in);"
    path = write(f"""
        #include <nv/target>
        constexpr int kArch = __CUDA_ARCH__;
        {COPY}
        {head} __global__ void kernel(float *in) {{ __shared__ __align__(16) float s[512]; {work} }}
        void f(float *in) {{ kernel{"<1>" if head else ""}<<<1, 32>>>(in); }}
    """)
    assert verdict(path) == (["misaligned-address"], [])
    assert verdict(path, arch="sm_80")[0] == []
