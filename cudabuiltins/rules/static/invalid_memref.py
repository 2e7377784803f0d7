from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def invalid_memref(site: Site, _: Target) -> Iterator[Fault]:
    """The memrefs of an `nvgpu.device_async_copy` do not allow it.

    Both need a unit stride in the last dimension, the same scalar element type, and one index a dimension.

    ```mlir bad
    func.func @f(%in: memref<64xf16>, %tile: memref<64xf32, 3>, %i: index) {
      %t = nvgpu.device_async_copy %in[%i], %tile[%i], 4 : memref<64xf16> to memref<64xf32, 3>
      return
    }
    ```
    ```mlir good
    func.func @f(%in: memref<64xf32>, %tile: memref<64xf32, 3>, %i: index) {
      %t = nvgpu.device_async_copy %in[%i], %tile[%i], 4 : memref<64xf32> to memref<64xf32, 3>
      return
    }
    ```
    """
    return flaws(site, "invalid-memref")
