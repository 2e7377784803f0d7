from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Side, Site
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.conversions import builtin_call


@rule(Severity.ERROR, Stage.WRITTEN)
def host_call(site: Site, _: Target) -> Iterator[Fault]:
    """A builtin is called from code that is compiled for the host.

    That is any function without `__device__` or `__global__`, and a `__host__ __device__` function that
    the host compiler emits.

    ```cuda bad
    __host__ __device__ void drain() {
      __nvvm_cp_async_wait_all();
    }
    ```
    ```cuda good
    __host__ __device__ void drain() {
    #ifdef __CUDA_ARCH__
      __nvvm_cp_async_wait_all();
    #endif
    }
    ```
    """
    function = site.function
    if not (site.host_pass and builtin_call(site)):
        return
    if function.side is Side.HOST:
        where, cure = "__host__", f"mark `{function.name}` as `__device__`"
    elif function.emitted:
        where, cure = "__host__ __device__", "put the call under `#ifdef __CUDA_ARCH__`"
    else:
        return
    yield Fault(
        f"reference to __device__ function '{site.name}' in {where} function",
        cure,
        notes=((function.span, f"`{function.name}` is compiled for the host"),),
    )
