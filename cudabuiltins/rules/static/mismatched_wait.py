from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.completion import missing_wait


@rule(Severity.WARNING, Stage.KERNEL)
def mismatched_wait(site: Site, _: Target) -> Iterator[Fault]:
    """A kernel's only waits are of a kind that does not cover its copy.

    Bulk and non-bulk copies have separate groups, and a bulk load completes on its mbarrier alone.
    It is reported only when all of the kernel's calls are visible.

    ```cuda bad
    __global__ void kernel(const float4 *in) {
      __shared__ float4 tile[32];
      __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x], (GLOBAL void *)in);
      asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
    }
    ```
    ```cuda good
    __global__ void kernel(const float4 *in) {
      __shared__ float4 tile[32];
      __nvvm_cp_async_cg_shared_global_16((SHARED void *)&tile[threadIdx.x], (GLOBAL void *)in);
      asm volatile("cp.async.commit_group; cp.async.wait_group 0;");
    }
    ```
    """
    missing = missing_wait(site)
    if missing and missing.has_wrong_kind:
        message = (
            f"the waits in `{site.outermost.name}` are for another kind of copy, and none covers this one"
        )
        yield Fault(message, f"complete it with {missing.needed.how}")
