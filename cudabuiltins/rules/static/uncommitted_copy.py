from collections.abc import Iterator

from cudabuiltins.isa.operations import Kind
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule


@rule(Severity.WARNING, Stage.KERNEL)
def uncommitted_copy(site: Site, _: Target) -> Iterator[Fault]:
    """A kernel waits for groups, but never commits one.

    `wait_group` covers only committed copies, so it returns at once.
    It is reported only when all of the kernel's calls are visible.

    ```cuda bad
    __global__ void kernel(const float4 *in) {
      __shared__ float4 tile[32];
      __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x], (GLOBAL void *)in);
      __nvvm_cp_async_wait_group(0);
    }
    ```
    ```cuda good
    __global__ void kernel(const float4 *in) {
      __shared__ float4 tile[32];
      __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x], (GLOBAL void *)in);
      __nvvm_cp_async_commit_group();
      __nvvm_cp_async_wait_group(0);
    }
    ```
    """
    in_kernel = site.outermost.operations or frozenset()
    for copy, wait, commits, name in (
        (Kind.COPY, Kind.WAIT_GROUP, {Kind.COMMIT, Kind.WAIT_ALL, Kind.COPY_ARRIVE}, "cp.async"),
        (Kind.BULK_STORE, Kind.BULK_WAIT, {Kind.BULK_COMMIT}, "cp.async.bulk"),
    ):
        if site.kind is copy and wait in in_kernel and not in_kernel & commits:
            yield Fault(
                f"nothing in `{site.outermost.name}` commits this copy, so `wait_group` does not cover it",
                f"add `{name}.commit_group` between the copy and the wait",
            )
