"""Blocks that wait for each other, that race through copies, and that run side by side."""

from dataclasses import replace

import numpy as np
import oracles
import pytest

import cudabuiltins
from cudabuiltins.emulator import speculation

HEAD = """\
// arch: sm_90
#include <cstdio>
#include <cuda/atomic>
#include <cuda/ptx>
#include <cuda_pipeline.h>
using namespace cuda::ptx;
using namespace cuda;
template <thread_scope Scope = thread_scope_device> using Flag = atomic_ref<int, Scope>;
"""
KERNELS = """
    // Split-K, in which each block waits for the one after it.
    extern "C" __global__ void in_turn(int *lock, int *out) {
      const int turn = gridDim.x - 1 - blockIdx.x;
      while (__syncthreads_or(threadIdx.x == 0 && Flag<>(*lock).load(memory_order_acquire) != turn)) {}
      out[threadIdx.x] = 2 * out[threadIdx.x] + blockIdx.x % 2;
      __syncthreads();
      if (threadIdx.x == 0) Flag<>(*lock).store(turn + 1, memory_order_release);
    }
    extern "C" __global__ void all_meet(int *count, int *out) {
      if (threadIdx.x == 0) {
        atomicAdd(count, 1);
        while (*(volatile int *)count < gridDim.x + out[0]) __nanosleep(100);
      }
    }
    // Block `from` publishes a tile, and the other block reads it. Each `fault` spoils one link.
    extern "C" __global__ void bulk_then_flag(int *flag, int *out, int fault, int from) {
      __shared__ alignas(16) int tile[32];
      tile[threadIdx.x] = 5;
      fence_proxy_async();
      __syncthreads();
      if (threadIdx.x) return;
      if (blockIdx.x == from) {
        cp_async_bulk(space_global, space_shared, out, tile, 128);
        cp_async_bulk_commit_group();
        if (fault == 1) cp_async_bulk_wait_group_read(n32_t<0>());
        else cp_async_bulk_wait_group(n32_t<0>());
        if (fault == 2) Flag<thread_scope_block>(*flag).store(1, memory_order_release);
        else Flag<>(*flag).store(1, memory_order_release);
      } else {
        if (fault == 3) while (!Flag<>(*flag).load(memory_order_relaxed)) {}
        else while (!Flag<>(*flag).load(memory_order_acquire)) {}
        out[32] = out[7];
      }
    }
    // The block that counts last copies what all others have stored.
    extern "C" __global__ void last_gathers(int *count, int *out, int fault) {
      __shared__ int tile[32], is_last;
      if (threadIdx.x == 1) out[blockIdx.x] = blockIdx.x;
      if (fault != 1) __syncthreads();
      if (threadIdx.x == 0) {
        if (fault == 2) __threadfence_block(); else __threadfence();
        is_last = atomicAdd(count, 1) == gridDim.x - 1;
        if (fault != 3) __threadfence();
      }
      __syncthreads();
      if (!is_last) return;
      __pipeline_memcpy_async(tile + threadIdx.x, out + threadIdx.x, 4);
      __pipeline_commit();
      __pipeline_wait_prior(0);
      out[32 + threadIdx.x] = tile[threadIdx.x];
    }
    // Blocks from `first_bad` on read too early. With a `reach`, a block uses what an earlier one wrote.
    extern "C" __global__ void spread(const int *in, short *out, int first_bad, int reach) {
      __shared__ int tile[32];
      const int at = 31 * blockIdx.x + threadIdx.x;
      __pipeline_memcpy_async(tile + threadIdx.x, in + at, 4);
      __pipeline_commit();
      if (blockIdx.x < first_bad) __pipeline_wait_prior(0);
      if (threadIdx.x < 31) out[at] = tile[threadIdx.x] + (reach && at >= reach ? out[at - reach] : 0);
      if (threadIdx.x == 0 && blockIdx.x % 10 == 0) printf("%d\\n", blockIdx.x);
    }
    """


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocks")
    (folder / "blocks.cu").write_text(HEAD + KERNELS)
    return oracles.launchable_ptx(folder / "blocks.cu", folder)


def run(kernels, name, grid, *numbers, block=32, **options):
    args = ["flag:i32[1]=0", "out:i32[64]=0", *numbers]
    return cudabuiltins.run(kernels, kernel=name, grid=grid, block=block, args=args, **options)


@pytest.mark.parametrize("seed", range(9))
def test_blocks_take_turns(kernels, seed):
    result = run(kernels, "in_turn", 6, block=64, seed=seed)
    assert (result.verdict, result.buffers["out"].tolist()) == ("clean", [0b101010] * 64)


@pytest.mark.parametrize(
    ("grid", "block", "missing", "message"),
    [(200, 32, 0, None), (4, 32, 1, "no running thread changes"), (400, 1024, 0, "the other 16 blocks")],
)
def test_grid_barrier(kernels, grid, block, missing, message):
    args = ["count:i32[1]=0", f"out:i32[1]={missing}"]
    findings = cudabuiltins.run(kernels, kernel="all_meet", grid=grid, block=block, args=args).findings
    assert [(each.rule, message in each.message) for each in findings] == [("deadlock", True)] * bool(message)


@pytest.mark.parametrize("writer", [0, 1])
@pytest.mark.parametrize(
    ("fault", "rules"),
    [(0, []), (1, ["wait-too-lax"]), (2, ["read-without-barrier"]), (3, ["read-without-barrier"])],
)
def test_a_bulk_store_is_published(kernels, writer, fault, rules):
    result = run(kernels, "bulk_then_flag", 2, fault, writer)
    assert ([each.rule for each in result.findings], result.buffers["out"][32]) == (rules, 5)


@pytest.mark.parametrize("fault", range(4))
def test_stores_are_published_to_a_copy(kernels, fault):
    result = run(kernels, "last_gathers", 32, fault)
    assert [each.rule for each in result.findings] == ["source-changed"] * bool(fault)
    assert (result.buffers["flag"][0], result.buffers["out"][32:].tolist()) == (32, list(range(32)))


@pytest.mark.parametrize(
    ("grid", "first_bad", "reach", "jobs", "is_taken"),
    [
        (60, 99, 0, 2, True),
        (60, 50, 0, 2, True),
        (120, 10, 0, 4, True),
        (59, 99, 0, 2, True),
        (61, 99, 0, 2, False),
        (60, 50, 700, 2, False),
    ],
)
def test_results_do_not_depend_on_jobs(kernels, monkeypatch, grid, first_bad, reach, jobs, is_taken):
    """With an odd number of blocks in a share, two processes write halves of one word."""
    taken, take_in = [], speculation.Speculation.take_in
    monkeypatch.setattr(speculation, "PATIENCE", 0)
    monkeypatch.setattr(
        speculation.Speculation, "take_in", lambda self: taken.append(take_in(self)) or taken[-1]
    )
    args = ["in:i32[4000]=iota", "out:i16[4000]=-1", first_bad, reach]
    alone, spread = (
        cudabuiltins.run(kernels, kernel="spread", grid=grid, block=32, args=args, jobs=count)
        for count in (1, jobs)
    )
    assert taken == [is_taken]
    assert replace(alone, buffers={}) == replace(spread, buffers={})
    assert np.array_equal(alone.buffers["out"], spread.buffers["out"])
    assert (alone.verdict == "faulty") == (first_bad < grid)


def test_a_fault_that_stops_another_process_is_found(kernels, monkeypatch):
    monkeypatch.setattr(speculation, "PATIENCE", 0)
    args = ["in:i32[1800]=iota", "out:i16[4000]=0", 99, 0]
    [finding] = cudabuiltins.run(kernels, kernel="spread", grid=60, block=32, args=args, jobs=2).findings
    assert (finding.rule, "of block 58" in finding.message) == ("buffer-overrun", True)
