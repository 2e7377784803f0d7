from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def fractional_copy_size(site: Site, _: Target) -> Iterator[Fault]:
    """A copy's elements make no whole number of bytes.

    MLIR rounds the size down, so the last element is not copied.

    ```mlir bad
    func.func @f(%in: memref<64xi4>, %tile: memref<64xi4, 3>, %i: index) {
      %t = nvgpu.device_async_copy %in[%i], %tile[%i], 9 : memref<64xi4> to memref<64xi4, 3>
      return
    }
    ```
    ```mlir good
    func.func @f(%in: memref<64xi4>, %tile: memref<64xi4, 3>, %i: index) {
      %t = nvgpu.device_async_copy %in[%i], %tile[%i], 8 : memref<64xi4> to memref<64xi4, 3>
      return
    }
    ```
    """
    return flaws(site, "fractional-copy-size")
