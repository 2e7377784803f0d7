"""What ordinary CUDA compiles to: printing, calls, tables, the math library, CUB and cooperative groups."""

import json
import math

import numpy as np
import oracles
import pytest

import cudabuiltins


@pytest.fixture(params=["nvcc", "clang-22"])
def compiler(request, monkeypatch):
    monkeypatch.setenv(
        f"CUDABUILTINS_{request.param.partition('-')[0].upper()}", str(oracles.program(request.param))
    )


def clean(path, **launch):
    oracles.toolkit()
    result = cudabuiltins.run(path, **launch)
    assert result.verdict == "clean", (result.findings, result.unanalysed)
    return result


PRINTING = r"""
    #include <cstdio>
    __constant__ char word[] = "tile";
    __global__ void kernel() {
      const int t = threadIdx.x;
      if (t < 2) printf("%d:%5.2f %-6s|%c %llu %#x %*d %hhd 100%%\n", t - 1, t + 0.125f, word, 'a' + t,
                        1ull << 40, 255, 3, t, 255);
    }
    """


def test_printf(write, compiler):
    lines = clean(write(PRINTING), grid=2, block=32).output.splitlines()
    assert lines == 2 * [
        "-1: 0.12 tile  |a 1099511627776 0xff   0 -1 100%",
        "0: 1.12 tile  |b 1099511627776 0xff   1 -1 100%",
    ]


def test_output_stays_text_and_out_of_reports(write, command):
    oracles.toolkit()
    path = write('#include <cstdio>\n__global__ void kernel() { printf("::error::[red]x\\033[2J\\n"); }')
    assert command("run", path, "--block=1").stdout.splitlines()[0] == "./::error::[red]x\ufffd[2J"
    assert (
        json.loads(command("run", path, "--block=1", "--format=json").stdout)["output"]
        == "::error::[red]x\x1b[2J\n"
    )
    assert "[red]" not in command("run", path, "--block=1", "--format=github").stdout


@pytest.mark.parametrize(
    ("printed", "wait", "rules"),
    [
        ('"%s", text', True, []),
        ('"%s", text', False, ["wait-too-lax"]),
        ('"%d", *text', False, ["wait-too-lax"]),
        ('"%s", in + 99', True, ["buffer-overrun"]),
    ],
)
def test_what_is_printed_is_a_result(write, printed, wait, rules):
    oracles.toolkit()
    path = write(f"""
        #include <cstdio>
        #include <cuda_pipeline.h>
        __global__ void kernel(const char *in) {{
          __shared__ alignas(4) char text[4];
          __pipeline_memcpy_async(text, in, 4), __pipeline_commit(), __pipeline_wait_prior({int(not wait)});
          printf({printed});
        }}
        """)
    findings = cudabuiltins.run(path, block=1, args=["in:i32[1]=0x6968"]).findings
    assert [each.rule for each in findings if each.severity != "note"] == rules


IDIOMS = {
    "a loop of atomicCAS": """
        if (t == 0) word = 0;
        __syncthreads();
        int old = word, guess;
        do { guess = old, old = atomicCAS(&word, guess, max(guess, t)); } while (old != guess);
        __syncthreads();
        out[t] = word == 63;""",
    "a look before atomicMax": """
        if (t == 0) word = 0;
        __syncthreads();
        if (t > word) atomicMax(&word, t);
        __syncthreads();
        out[t] = word == 63;""",
    "an exchange as the first write": "atomicExch(&word, 1); __syncthreads(); out[t] = word;",
    "a semaphore that undoes its try": """
        if (t == 0 && blockIdx.x == 0) while (atomicSub(in, 1) <= 0) atomicAdd(in, 1);
        if (t == 0 && blockIdx.x == 1) atomicAdd(in, 1);
        out[t] = 1;""",
    "a wait with a watchdog": """
        const long long start = clock64();
        if (blockIdx.x == 1) atomicExch(in, 1);
        for (volatile int tries = 0; !*(volatile int *)in; tries = tries + 1)
          if (clock64() - start > 2e9) __trap();
        out[t] = 1;""",
    "refills between arrive_and_wait": """
        __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
        __shared__ alignas(16) int tile[64];
        if (t == 0) init(&barrier, 64);
        __syncthreads();
        int sum = 1;
        for (int step = 0; step < 3; ++step) {
          cuda::memcpy_async(cooperative_groups::this_thread_block(), tile, in, 256, barrier);
          barrier.arrive_and_wait();
          sum += tile[63 - t];
          barrier.arrive_and_wait();
        }
        out[t] = sum;""",
}


def test_idioms(write, tmp_path):
    head = "// arch: sm_90\n#include <cooperative_groups.h>\n#include <cuda/barrier>\n"
    start = "(int *in, int *out) { const int t = threadIdx.x; __shared__ int word;"
    kernels = (
        f'extern "C" __global__ void k{at}{start} {body} }}\n' for at, body in enumerate(IDIOMS.values())
    )
    compiled = oracles.launchable_ptx(write("".join(kernels), head=head), tmp_path)
    for at, name in enumerate(IDIOMS):
        result = cudabuiltins.run(
            compiled, kernel=f"k{at}", grid=2, block=64, args="in:i32[64]=0 out:i32[64]=0"
        )
        assert (name, result.verdict, set(result.buffers["out"].tolist())) == (name, "clean", {1}), (
            result.findings
        )


def test_assert_names_its_expression(write, compiler):
    path = write("#include <cassert>\n__global__ void kernel(int n) {\nassert(threadIdx.x < n);\n}", head="")
    [finding] = cudabuiltins.run(path, block=64, args=[60]).findings
    assert (finding.rule, finding.line) == ("trap", 3)
    assert finding.message == "the assertion `threadIdx.x < n` fails (thread 60 of block 0, and 3 more)"


def test_calls(write, compiler):
    path = write("""
        struct Pair { int low; double high; };
        __device__ __noinline__ int fibonacci(int n) {
          return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        __device__ __noinline__ Pair walk(int depth, int *above) {
          int own[2] = {depth, *above};
          Pair pair = depth ? walk(depth - 1, own + depth % 2) : Pair{0, 0.5};
          return {pair.low + own[0] + own[1], pair.high * 2};
        }
        __device__ int twice(int x) { return 2 * x; }
        __device__ int square(int x) { return x * x; }
        __device__ int (*table[3])(int) = {twice, square, fibonacci};
        struct Shape { __device__ virtual int corners() const = 0; };
        struct Triangle : Shape { __device__ int corners() const override { return 3; } };
        struct Box : Shape { int n; __device__ Box(int n) : n(n) {}
        __device__ int corners() const override { return n; } };
        __device__ __noinline__ int count(const Shape &shape) { return shape.corners(); }
        __device__ int numbers[4] = {10, 20, 30, 40};
        __device__ int *third = numbers + 2;
        __global__ void kernel(int *out) {
          const int t = threadIdx.x;
          int start = 100;
          const Pair pair = walk(t % 4, &start);
          int *row = out + 4 * t;
          row[0] = table[t % 3](t % 11), row[1] = pair.low, row[2] = pair.high * 2;
          row[3] = (t % 2 ? count(Triangle()) : count(Box(t))) + *third;
        }
        """)

    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    def walk(depth, above):
        return depth + above + (walk(depth - 1, above if depth % 2 else depth) if depth else 0)

    functions = [lambda x: 2 * x, lambda x: x * x, fibonacci]
    assert clean(path, block=40, args=["out:i32[40,4]=zeros"]).buffers["out"].tolist() == [
        [functions[t % 3](t % 11), walk(t % 4, 100), 2 ** (t % 4 + 1), (3 if t % 2 else t) + 30]
        for t in range(40)
    ]


def test_endless_recursion_meets_a_limit(write):
    oracles.toolkit()
    path = write("""
        __device__ __noinline__ int down(volatile int *n) { return ++*n ? down(n) % *n : 1; }
        __global__ void kernel(int *out) { *out = down(out); }
        """)
    result = cudabuiltins.run(path, block=1, args=["out:i32[1]=1"])
    assert result.verdict == "incomplete" and "stack" in result.unanalysed[0].reason


@pytest.mark.parametrize(("modulus", "rules"), [(3, []), (4, ["trap"])])
def test_branch_by_index(write, modulus, rules):
    text = f"""
        .version 8.0
        .target sm_80
        .address_size 64
        .entry kernel(.param .u64 out) {{
          .reg .b32 t, x; .reg .b64 to;
          mov.u32 t, %tid.x; ld.param.u64 to, [out]; mad.wide.u32 to, t, 4, to; rem.u32 t, t, {modulus};
          arms: .branchtargets zero, one, two;
          brx.idx t, arms;
          zero: mov.u32 x, 10; bra end;
          one: mov.u32 x, 11; bra end;
          two: mov.u32 x, 12;
          end: st.global.u32 [to], x;
        }}
        """
    result = cudabuiltins.run(write(text, "a.ptx", head=""), block=6, args=["out:i32[6]=zeros"])
    assert [each.rule for each in result.findings] == rules
    assert rules or result.buffers["out"].tolist() == [10, 11, 12] * 2


FUNCTIONS = {
    **{
        name: getattr(math, name)
        for name in [
            "sin",
            "cos",
            "tan",
            "atan",
            "exp",
            "log",
            "log1p",
            "expm1",
            "sqrt",
            "cbrt",
            "erf",
            "erfc",
        ]
    },
    **{
        name: getattr(math, name)
        for name in ["sinh", "tanh", "asinh", "exp2", "log2", "log10", "lgamma", "floor", "ceil"]
    },
    "tgamma": math.gamma,
    "round": lambda x: math.floor(x + 0.5),
}


@pytest.mark.parametrize(("kind", "suffix", "tolerance"), [("float", "f", 2e-6), ("double", "", 1e-14)])
def test_math_library(write, kind, suffix, tolerance):
    calls = [f"{name}{suffix}(x)" for name in FUNCTIONS]
    calls += [f"pow{suffix}(x, x / 3)", f"fmod{suffix}(1000, x)", f"sin{suffix}(x * 0x1p70f)"]
    stores = "".join(f"out[{len(calls)} * threadIdx.x + {at}] = {call};" for at, call in enumerate(calls))
    path = write(
        f"__global__ void kernel({kind} *in, {kind} *out) {{ {kind} x = in[threadIdx.x]; {stores} }}"
    )
    given = (np.arange(64) * 0.375 + 0.125).astype("f4" if suffix else "f8")
    found = clean(path, block=64, args={"in": given, "out": np.zeros((64, len(calls)), given.dtype)}).buffers[
        "out"
    ]
    for x, row in zip(given.tolist(), found, strict=True):
        third = float(given.dtype.type(x / 3))
        wanted = [
            *(each(x) for each in FUNCTIONS.values()),
            x**third,
            math.fmod(1000, x),
            math.sin(x * 2**70),
        ]
        assert row == pytest.approx(wanted, rel=tolerance, abs=tolerance / 10), x


def test_cub(write):
    path = write(
        """
        #include <cub/block/block_histogram.cuh>
        #include <cub/block/block_load.cuh>
        #include <cub/block/block_radix_sort.cuh>
        #include <cub/block/block_reduce.cuh>
        #include <cub/block/block_scan.cuh>
        #include <cub/block/block_store.cuh>
        #include <cub/warp/warp_merge_sort.cuh>
        extern "C" __global__ void kernel(const int *in, int *sorted, int *sums, long long *total,
          int *bins, int *runs) {
          using Load = cub::BlockLoad<int, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
          using Store = cub::BlockStore<int, 128, 4, cub::BLOCK_STORE_TRANSPOSE>;
          using Sort = cub::BlockRadixSort<int, 128, 4>;
          using Scan = cub::BlockScan<int, 128>;
          using Reduce = cub::BlockReduce<long long, 128, cub::BLOCK_REDUCE_RAKING>;
          using Histogram = cub::BlockHistogram<int, 128, 4, 100, cub::BLOCK_HISTO_ATOMIC>;
          using Merge = cub::WarpMergeSort<int, 4>;
          __shared__ union {
            Load::TempStorage load; Store::TempStorage store; Sort::TempStorage sort; Scan::TempStorage scan;
            Reduce::TempStorage reduce; Histogram::TempStorage histogram; Merge::TempStorage merge[4];
          } room;
          __shared__ int counts[100];
          int keys[4], scanned[4];
          Load(room.load).Load(in, keys); __syncthreads();
          Scan(room.scan).InclusiveSum(keys, scanned); __syncthreads();
          Store(room.store).Store(sums, scanned); __syncthreads();
          const long long sum = Reduce(room.reduce).Sum((long long)keys[0] << 33); __syncthreads();
          Histogram(room.histogram).Histogram(keys, counts); __syncthreads();
          Merge(room.merge[threadIdx.x / 32]).Sort(keys, cuda::std::less<int>()); __syncthreads();
          Store(room.store).Store(runs, keys); __syncthreads();
          Sort(room.sort).Sort(keys); __syncthreads();
          Store(room.store).Store(sorted, keys);
          if (threadIdx.x == 0) *total = sum;
          if (threadIdx.x < 100) bins[threadIdx.x] = counts[threadIdx.x];
        }
        """,
        head="",
    )
    args = (
        "in:i32[512]=random sorted:i32[512]=0 sums:i32[512]=0 total:i64[1]=0 bins:i32[100]=0 "
        "runs:i32[4,128]=0"
    )
    found = clean(path, kernel="kernel", block=128, args=args).buffers
    assert (found["sorted"] == np.sort(found["in"])).all() and (found["sums"] == found["in"].cumsum()).all()
    assert (found["bins"] == np.bincount(found["in"], minlength=100)).all()
    assert (found["runs"] == np.sort(found["in"].reshape(4, 128))).all()
    assert found["total"][0] == int(found["in"][::4].sum()) << 33


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_cooperative_groups(write, arch):
    path = write(
        """
        #include <cooperative_groups.h>
        #include <cooperative_groups/memcpy_async.h>
        #include <cooperative_groups/reduce.h>
        #include <cooperative_groups/scan.h>
        #include <cuda/barrier>
        #include <cuda/pipeline>
        namespace cg = cooperative_groups;
        #pragma nv_diag_suppress static_var_with_dynamic_init
        __global__ void kernel(const int *in, int *partial, int *out) {
          __shared__ alignas(16) int tile[3][128];
          __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
          __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
          const auto block = cg::this_thread_block();
          const int t = block.thread_rank();
          if (t == 0) init(&barrier, 128);
          auto pipeline = cuda::make_pipeline(block, &state);
          cg::memcpy_async(block, tile[0], in + 128 * blockIdx.x, 512);
          cg::wait(block);
          const int sum = cg::reduce(cg::tiled_partition<128>(block), tile[0][127 - t], cg::plus<int>());
          if (t == 0) partial[blockIdx.x] = sum;
          cg::this_grid().sync();
          cuda::memcpy_async(block, tile[1], partial, 4 * gridDim.x, barrier);
          barrier.arrive_and_wait();
          int *row = out + 5 * (128 * blockIdx.x + t);
          row[0] = tile[1][gridDim.x - 1 - blockIdx.x];
          const auto warp = cg::tiled_partition<32>(block);
          row[1] = cg::inclusive_scan(cg::tiled_partition<8>(warp), t);
          row[2] = cg::reduce(cg::labeled_partition(warp, t % 3), t, cg::plus<int>());
          if (t % 4 == 1) row[3] = cg::coalesced_threads().shfl(t, 2);
          for (int step = 0; step < 3; ++step) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, tile[2], in + 128 * step, 512, pipeline);
            pipeline.producer_commit();
            pipeline.consumer_wait();
            row[4] += tile[2][t ^ 64];
            pipeline.consumer_release();
          }
        }
        """,
        head="",
    )
    oracles.toolkit()
    result = cudabuiltins.run(
        path, arch=arch, grid=5, block=128, args="in:i32[5,128]=iota partial:i32[5]=0 out:i32[5,128,5]=0"
    )
    assert not result.unanalysed
    # From sm_90 on the library copies in bulk, and leaves out the proxy fence.
    assert {each.rule for each in result.findings if each.severity != "note"} <= {"missing-proxy-fence"}
    sums = result.buffers["in"].sum(axis=1)
    assert result.buffers["out"].tolist() == [
        [
            [
                sums[4 - block],
                sum(range(t // 8 * 8, t + 1)),
                sum(each for each in range(t // 32 * 32, t // 32 * 32 + 32) if each % 3 == t % 3),
                t // 32 * 32 + 9 if t % 4 == 1 else 0,
                3 * (t ^ 64) + 384,
            ]
            for t in range(128)
        ]
        for block in range(5)
    ]
