from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def barrier_never_initialised(site: Site, _: Target) -> Iterator[Fault]:
    """A kernel makes a group of `nvgpu` barriers, and uses one that nothing initialises.

    `nvgpu.mbarrier.create` only reserves the memory. It is reported only where the group is handed to nothing
    else. In other languages, `run` finds this fault as `uninitialised-barrier`.

    ```mlir bad
    !bar = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
    gpu.module @kernels {
      gpu.func @f(%i: index) kernel {
        %bar = nvgpu.mbarrier.create -> !bar
        %token = nvgpu.mbarrier.arrive %bar[%i] : !bar -> !nvgpu.mbarrier.token
        gpu.return
      }
    }
    ```
    ```mlir good
    !bar = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
    gpu.module @kernels {
      gpu.func @f(%i: index) kernel {
        %bar = nvgpu.mbarrier.create -> !bar
        %one = arith.constant 1 : index
        nvgpu.mbarrier.init %bar[%i], %one : !bar
        %token = nvgpu.mbarrier.arrive %bar[%i] : !bar -> !nvgpu.mbarrier.token
        gpu.return
      }
    }
    ```
    """
    return flaws(site, "barrier-never-initialised")
