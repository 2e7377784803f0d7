from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.completion import missing_wait


@rule(Severity.WARNING, Stage.KERNEL)
def unawaited_copy(site: Site, _: Target) -> Iterator[Fault]:
    """Nothing in a kernel ever waits for a copy.

    `__syncthreads()` does not complete a copy, and neither does a commit.
    It is reported only when all of the kernel's calls are visible.

    ```cuda bad
    __global__ void kernel(const float4 *in) {
      __shared__ float4 tile[32];
      __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x], (GLOBAL void *)in);
      __nvvm_cp_async_commit_group();
      __syncthreads();
    }
    ```
    ```cuda good
    __global__ void kernel(const float4 *in) {
      __shared__ float4 tile[32];
      __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x], (GLOBAL void *)in);
      __nvvm_cp_async_wait_all();
      __syncthreads();
    }
    ```
    """
    missing = missing_wait(site)
    if missing and not missing.has_wrong_kind:
        yield Fault(
            f"nothing in `{site.outermost.name}` waits for this copy",
            f"complete it with {missing.needed.how}",
        )
