from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.WARNING, Stage.WRITTEN)
def misspelt_attribute(site: Site, _: Target) -> Iterator[Fault]:
    """An op has an attribute whose name is nearly one that it knows.

    MLIR keeps it and ignores it: `bypassl1` gives a `.ca` copy, and `num_groups` a wait for everything.

    ```mlir bad
    func.func @f(%in: memref<64xf32>, %tile: memref<64xf32, 3>, %i: index) {
      %t = nvgpu.device_async_copy %in[%i], %tile[%i], 4 {bypassl1} : memref<64xf32> to memref<64xf32, 3>
      return
    }
    ```
    ```mlir good
    func.func @f(%in: memref<64xf32>, %tile: memref<64xf32, 3>, %i: index) {
      %t = nvgpu.device_async_copy %in[%i], %tile[%i], 4 {bypassL1} : memref<64xf32> to memref<64xf32, 3>
      return
    }
    ```
    """
    return flaws(site, "misspelt-attribute")
