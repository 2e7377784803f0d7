"""Calls into NVIDIA's libraries, read with the prelude and with the real headers."""

import re

import margins
import oracles
import pytest

import cudabuiltins
from cudabuiltins.codegen.selection import canonical

KERNEL = """
    #include <cuda_pipeline.h>
    #include <cooperative_groups.h>
    #include <cooperative_groups/memcpy_async.h>
    #include <cuda/barrier>
    #include <cuda/pipeline>
    #include <cuda/ptx>
    namespace cg = cooperative_groups;
    namespace ptx = cuda::ptx;
    __device__ void finish();
    __global__ void kernel(float *in, const void *map, int n) {
      __shared__ __align__(128) float tile[128];
      __shared__ uint64_t bar;
      __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
      auto block = cg::this_thread_block();
      auto pipe = cuda::make_pipeline();
      BODY
      finish();
    }
    """
LOAD = "ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, %s, &bar);"


@pytest.fixture(params=["prelude", "toolkit"])
def headers(request):
    return (
        [oracles.toolkit() / "include", oracles.toolkit() / "include/cccl"]
        if request.param == "toolkit"
        else []
    )


def test_faults(verify, headers):
    body = [
        ("__pipeline_memcpy_async(tile, in, 12);", "invalid-copy-size"),
        ("__pipeline_memcpy_async(tile, in, 8, 12);", "negative-src-size"),
        ("__pipeline_memcpy_async(in, tile, 16);", "swapped-operands"),
        ("__nv_memcpy_async_shared_global_8(tile, in, 12);", "oversized-src-size"),
        ("cuda::memcpy_async(tile + 1, in, cuda::aligned_size_t<16>(16), pipe);", "misaligned-address"),
        ("cuda::memcpy_async(block, tile, in, cuda::aligned_size_t<16>(24), barrier);", "invalid-bulk-size"),
        ("cg::memcpy_async(block, tile, in, 1024);", "buffer-overrun"),
        (LOAD % "tile, in, 24", "invalid-bulk-size"),
        (LOAD % "tile + 2, in, 16", "misaligned-address"),
        ("ptx::mbarrier_init(&bar, 0);", "barrier-count-out-of-range"),
        ("ptx::mbarrier_init((uint64_t *)in, 1);", "barrier-not-shared"),
        ("cuda::device::barrier_arrive_tx(barrier, 1, 1 << 20);", "transaction-count-out-of-range"),
        (
            "ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile + 4, map, {0, n}, &bar);",
            "misaligned-address",
        ),
    ]
    lines = "\n".join(f"{call} // expect-error: {rule}" for call, rule in body)
    report = verify(KERNEL.replace("BODY", lines), include=headers, arch="sm_90")
    assert [site.spelling for site in report.sites] == ["library"] * len(body)


def test_calls_that_may_fall_back_are_not_faulted(verify, headers):
    body = """
        __pipeline_memcpy_async(tile, in, 16, 16);
        __pipeline_wait_prior(n);
        cuda::memcpy_async(in, tile + 1, 3, pipe);
        cg::memcpy_async(block, tile + 1, in, 7);
        cg::memcpy_async(block, tile, 1000, in, 4);
        """
    assert len(verify(KERNEL.replace("BODY", body), include=headers, arch="sm_75").sites) == 5


def test_zero_fill_count_becomes_src_size(write):
    [site] = cudabuiltins.emit(
        write(KERNEL.replace("BODY", "__pipeline_memcpy_async(tile, in, 16, 4);"))
    ).sites
    assert site.llvm.endswith("cg.shared.global.16.s(ptr addrspace(3) %tile, ptr addrspace(1) %in, i32 12)")


def test_instructions_are_those_that_nvcc_emits(tmp_path, headers):
    path = margins.FIXTURES / "demo/library_calls.cu"
    report = margins.verify(path, include=headers)
    oracles.succeed(
        "nvcc", "-ptx", "-arch=sm_100a", "-std=c++17", "-rdc=true", "-w", "-o", tmp_path / "out.ptx", path
    )
    theirs = re.findall(
        r"\b((?:cp|mbarrier|fence)\.[\w.:]+)", re.sub(r"//.*", "", (tmp_path / "out.ptx").read_text())
    )
    assert {canonical(site.instruction) for site in report.sites} == set(map(canonical, theirs))


def test_users_own_functions_are_not_the_librarys(verify):
    report = verify("""
        namespace ptx { __device__ void mbarrier_init(int, int) {} }
        __device__ void memcpy_async(int) {}
        __device__ void __pipeline_commit() { asm("cp.async.commit_group;"); }
        __device__ void f() { ptx::mbarrier_init(0, 0); memcpy_async(1); __pipeline_commit(); }
        """)
    assert [site.spelling for site in report.sites] == ["asm"]


def test_a_toolkit_serves_where_the_prelude_does_not(verify):
    oracles.toolkit()
    verify("""
        #include <cuda/std/bit>
        #include <cuda_pipeline.h>
        __device__ void f(void *to, void *from) {
          constexpr int size = cuda::std::bit_ceil(20u);
          __pipeline_memcpy_async(to, from, size);  // expect-error: invalid-copy-size
        }
        """)
