"""A call of every function in the library catalog. Those of `cuda::ptx` come from its headers' own list."""

import re

import oracles

from cudabuiltins.isa import library

HEAD = """\
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/ptx>
#include <cuda_awbarrier_primitives.h>
#include <cuda_pipeline.h>
namespace cg = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;
using Wide = cuda::barrier<cuda::thread_scope_device>;
using Pipe = cuda::pipeline<cuda::thread_scope_block>;
using Own = cuda::pipeline<cuda::thread_scope_thread>;
"""
_KERNEL = """\
extern "C" __global__ void f{at}(
    char *global, const CUtensorMap *map, Pipe &pipe, Own &own, Wide &wide, int n) {{
  __shared__ __align__(128) char shared[4096];
  __shared__ uint64_t word;
  __shared__ Barrier bar;
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cg::this_thread_block();
  {call};
}}
"""


def _copies():
    for kind in ("char", "short", "int", "double", "float4", "void"):
        pointers = f"({kind} *)shared, (const {kind} *)global"
        yield from (
            f"cuda::memcpy_async(block, {pointers}, n, {partner})" for partner in ("bar", "pipe", "wide")
        )
        yield f"cuda::memcpy_async({pointers}, n, own)"
        yield f"cg::memcpy_async(block, {pointers}, n)"
    for size in (f"cuda::aligned_size_t<{alignment}>(n)" for alignment in (2, 4, 8, 16, 128)):
        yield f"cuda::memcpy_async(block, shared, global, {size}, bar)"
        yield f"cg::memcpy_async(block, shared, global, {size})"
    yield "cuda::memcpy_async(block, (int *)global, (int *)shared, n, bar)"
    yield "cg::memcpy_async(block, (int *)shared, n, (int *)global, n)"
    yield from (f"__pipeline_memcpy_async(shared, global, {rest})" for rest in ("4", "8, 2", "16", "n"))


#: What sm_80 has.
OLDER = [
    *_copies(),
    *(
        "__pipeline_commit()",
        "__pipeline_wait_prior(2)",
        "__pipeline_wait_prior(n)",
        "__pipeline_arrive_on(&word)",
    ),
    *("__mbarrier_init(&word, n)", "__mbarrier_inval(&word)", "__mbarrier_arrive(&word)"),
    *("__mbarrier_arrive_and_drop(&word)", "*global = __mbarrier_test_wait(&word, n)"),
    *("*global = __mbarrier_test_wait_parity(&word, n & 1)", "*global = __mbarrier_token_pending_count(n)"),
    *("cg::wait(block)", "cg::wait_prior<2>(block)", "init(&bar, n)", "cuda::make_pipeline(block, &state)"),
    *("cuda::pipeline_consumer_wait_prior<3>(own)", "cuda::pipeline_producer_commit(own, bar)"),
    *(
        f"{each}.{name}()"
        for each in ("pipe", "own")
        for name in ("producer_acquire", "producer_commit", "consumer_wait", "consumer_release")
    ),
    *("(void)bar.arrive()", "(void)bar.arrive(n)", "bar.arrive_and_wait()", "bar.arrive_and_drop()"),
    *("bar.wait(uint64_t(n))", "bar.wait_parity(n & 1)", "wide.arrive_and_wait()"),
]
_X = library.EXPERIMENTAL
NEWER = [
    *(
        "*global = __mbarrier_try_wait(&word, n, 100)",
        "*global = __mbarrier_try_wait_parity(&word, n & 1, 100)",
    ),
    "cuda::device::memcpy_async_tx(shared, global, cuda::aligned_size_t<16>(n), bar)",
    *("(void)cuda::device::barrier_arrive_tx(bar, 1, n)", "cuda::device::barrier_expect_tx(bar, n)"),
    *(
        f"{_X}cp_async_bulk_global_to_shared(shared, global, n, bar)",
        f"{_X}cp_async_bulk_shared_to_global(global, shared, n)",
    ),
    *(
        f"{_X}cp_async_bulk_commit_group()",
        f"{_X}cp_async_bulk_wait_group_read<1>()",
        f"{_X}fence_proxy_async_shared_cta()",
    ),
    *(
        f"{_X}cp_async_bulk_tensor_{rank}d_global_to_shared(shared, map, {'n, ' * rank}bar)"
        for rank in range(1, 6)
    ),
    *(
        f"{_X}cp_async_bulk_tensor_{rank}d_shared_to_global(map, {'n, ' * rank}shared)"
        for rank in range(1, 6)
    ),
]


def kernels(calls):
    return HEAD + "".join(_KERNEL.format(at=at, call=call) for at, call in enumerate(calls))


def _tag(kind, comment):
    """A tag of some type. For a family of tags, one that the overload's comment allows."""
    if kind.startswith("n32_t"):
        return "n32_t<128>()" if "tensormap" in comment else "n32_t<1>()"
    if "<" not in kind:
        return kind.removesuffix("_t")
    family = re.match(r"\w+(?=_t<)", kind)[0]
    tags = {tag.qualifier: tag.name for tag in library.TAGS if tag.enumeration == family}
    listed = " ".join(re.findall(r"= \{(.*?)\}", comment.replace("//", ""), re.DOTALL))
    allowed = [tags[word] for word in re.findall(r"\.([\w:]+)", listed) if word in tags]
    return allowed[0 if family == "space" else -1]


def ptx_functions():
    """Each overload's name, and a device function with its parameters that calls it."""
    folder = oracles.toolkit() / "include/cccl/cuda/__ptx/instructions/generated"
    comments = [
        each
        for path in sorted(folder.glob("*.h"))
        for each in re.findall(r"(?s)/\*(.*?)\*/", path.read_text())
    ]
    for comment in comments:
        found = re.search(r"(?s)__device__ (\w+) (\w+)\((.*)\);", comment)
        if not (found and library.PTX + found[2] in library.operation_names()):
            continue
        params, arguments = [], []
        for param in filter(None, (" ".join(each.split()) for each in found[3].split(","))):
            if tag := re.match(r"cuda::ptx::(\S+)", param):
                arguments.append(f"cuda::ptx::{_tag(tag[1], comment)}")
            else:
                params.append(re.sub(r"\bB(32|64)\b", r"uint\1_t", param).replace("Type", "uint32_t"))
                arguments.append(re.search(r"(\w+)(?:\)\[\d\])?$", param)[1])
        call = f"cuda::ptx::{found[2]}({', '.join(arguments)})"
        yield (
            library.PTX + found[2],
            f"{found[1]} NAME({', '.join(params)}) {{ {'return' * (found[1] != 'void')} {call}; }}",
        )
