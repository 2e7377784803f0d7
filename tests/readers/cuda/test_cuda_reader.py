"""Where the reader finds calls, and what it says of those that it cannot judge."""

import margins
import pytest

import cudabuiltins


def functions(report):
    return sorted(site.function for site in report.sites)


def test_comments_strings_and_dead_branches_hold_no_calls(verify):
    report = verify(r"""
        // __nvvm_cp_async_wait_all(1);
        /* __nvvm_cp_async_wait_all(1); */
        const char *text = "__nvvm_cp_async_wait_all(1)", *raw = R"x(" __nvvm_cp_async_wait_all(1))x";
        #if 0
        __device__ void off() { __nvvm_cp_async_wait_all(1); }
        #endif
        #if __has_builtin(__nvvm_cp_async_wait_all)
        __device__ void on() { __nvvm_cp_async_wait_all(); }
        #endif
        """)
    assert functions(report) == ["on"]


def test_each_instantiation_is_a_site(verify):
    report = verify("""
        template <int N> __device__ void wait() { __nvvm_cp_async_wait_group(N); }
        template <> __device__ void wait<7>() { __nvvm_cp_async_wait_all(); }
        template <class T> struct Stage { __device__ void close() { __nvvm_cp_async_commit_group(); } };
        template __device__ void wait<5>();
        __global__ void kernel() { wait<1>(); wait<2>(); wait<1>(); Stage<float>().close(); }
        """)
    assert functions(report) == ["Stage<float>::close", "wait<1>", "wait<2>", "wait<5>", "wait<7>"]


def test_pasted_names_and_nested_macros(verify):
    report = verify("""
        #define COPY(n, ...) __nvvm_cp_async_ca_shared_global_##n(__VA_ARGS__)
        #define BOTH(k) COPY(4, d, s); COPY(8, d, s, k)
        __device__ void f(SHARED void *d, GLOBAL void *s) {
          BOTH(8);
          BOTH(9);  // expect-error: oversized-src-size
          COPY(32, d, s);  // expect-error: unknown-builtin
        }
        """)
    assert len(report.sites) == 5


def test_refused_call_in_an_instantiation_keeps_its_neighbours(verify):
    report = verify("""
        template <class T> __device__ void f(T *d, GLOBAL void *s) {
          __nvvm_cp_async_ca_shared_global_4(d, s);  // expect-error: wrong-address-space
          __nvvm_cp_async_commit_group();
        }
        __device__ void g(float *d, GLOBAL void *s) { f(d, s); }
        """)
    assert functions(report) == ["f<float>"] * 2


def test_missing_headers_do_not_stop_the_reading(verify):
    report = verify("""
        #include <cuda_runtime.h>
        #include <vector>
        #include <iostream>
        #include <torch/extension.h>
        #include "nowhere.h"
        template <int N> __global__ void kernel(SHARED void *d, GLOBAL void *s) {
          helper_from_nowhere(N);  // expect-unanalysed
          __nvvm_cp_async_ca_shared_global_4(d, s, N);  // expect-error: oversized-src-size
        }
        template __global__ void kernel<5>(SHARED void *, GLOBAL void *);
        __device__ void f(SHARED void *d, GLOBAL void *s) {
          Tensor t = make_tensor();  // expect-unanalysed
          __nvvm_cp_async_wait_all(1);  // expect-error: too-many-arguments
          __nvvm_cp_async_ca_shared_global_4(d, s, NOWHERE_BYTES);  // expect-unanalysed
        }
        """)
    assert "-I" in report.unanalysed[0].reason


GUARDED = """
    __device__ void f() {
    #if __CUDA_ARCH__ >= 900
      __nvvm_cp_async_wait_all(); %s
    #endif
    }
    """


def test_call_for_another_target_is_listed(verify):
    report = verify(GUARDED % "// expect-unanalysed", arch="sm_80")
    assert "--arch sm_90" in report.unanalysed[0].reason


@pytest.mark.parametrize("arch", [(), ("sm_80", "sm_90"), "sm_100f", "sm_107a", "sm_130"])
def test_guarded_call_is_read_under_a_target_that_enables_it(verify, arch):
    assert len(verify(GUARDED % "", arch=arch).sites) == 1


def test_call_behind_a_macro_names_the_definition(verify, write):
    text = "__device__ void f() {\n#ifdef FAST\n__nvvm_cp_async_wait_all(); // expect-unanalysed\n#endif\n}"
    assert "-D FAST" in verify(text).unanalysed[0].reason
    assert len(cudabuiltins.check(write(text), define="FAST").sites) == 1


def test_uninstantiated_template(verify):
    verify("""
        template <class T, int N> __device__ void f(T d, SHARED void *e, GLOBAL void *s) {
          __nvvm_cp_async_ca_shared_global_4(d, s);  // expect-unanalysed
          __nvvm_cp_async_ca_shared_global_4(e, s, 5);  // expect-error: oversized-src-size
          __nvvm_cp_async_wait_group(N - 1);
        }
        """)


def test_header_is_reported_once(write, tmp_path):
    write("#pragma once\ninline __device__ void f() { __nvvm_cp_async_wait_all(1); }", "lib/wait.cuh")
    for name in ("a.cu", "b.cu"):
        write('#include "wait.cuh"\n__global__ void k() { f(); }', name)
    report = cudabuiltins.check(tmp_path, include=tmp_path / "lib")
    assert (report.files, len(report.sites), len(report.findings)) == (3, 1, 1)


@pytest.mark.parametrize(
    ("arch", "ptx", "short", "cure"),
    [
        ("sm_75", None, "the target is sm_75", "`--arch sm_80`"),
        ("sm_80", "6.5", "the target is PTX 6.5", "`--ptx 7.0`"),
        ("sm_70", "6.0", "the target is sm_70 with PTX 6.0", "`--arch sm_80 --ptx 7.0`"),
        ("sm_90", "7.0", "PTX 7.8 or later on sm_90", "`--ptx 7.8`"),
    ],
)
def test_gating_says_what_is_short(write, arch, ptx, short, cure):
    path = write("__device__ void f() { __nvvm_cp_async_wait_all(); }")
    [finding] = cudabuiltins.check(path, arch=arch, ptx=ptx).findings
    assert short in finding.message
    assert cure in finding.help


def test_finding_lists_the_targets_that_it_holds_for(write):
    path = write("__device__ void f() { __nvvm_cp_async_wait_all(); }")
    [finding] = cudabuiltins.check(path, arch=["sm_70", "sm_75", "sm_86"]).findings
    assert finding.targets == ("sm_70", "sm_75")
    assert cudabuiltins.check(path).needs == cudabuiltins.Needs("sm_80", "7.0")


def test_realistic_pipeline():
    report = margins.verify(margins.FIXTURES / "demo/pipeline.cu")
    assert functions(report) == [
        *("pipeline::commit", "pipeline::copy<16>", "pipeline::copy<8>"),
        *("pipeline::wait<1>", "pipeline::wait<2>"),
        *["row_sums<__half, 4>"] * 2,
        *["row_sums<float, 3>"] * 2,
    ]


@pytest.mark.parametrize("kind", ["std::array<int, 2>", "std::tuple<int>", "std::optional<int>"])
def test_a_standard_header_that_only_another_brings_in(verify, kind):
    verify(f"""
        #include <functional>
        template <int N> __device__ void f(SHARED void *dst, GLOBAL void *src, {kind} unused = {{}}) {{
          __nvvm_cp_async_ca_shared_global_4(dst, src, N);  // expect-error: oversized-src-size
        }}
        template __device__ void f<5>(SHARED void *, GLOBAL void *, {kind});
    """)
