from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def invalid_tensor_map(site: Site, _: Target) -> Iterator[Fault]:
    """A TMA op's descriptor is invalid, or does not fit its buffer or its coordinates.

    The box is static, in shared memory and at most 256 long in each dimension. Its rows are a multiple of 16
    bytes, and as wide as the swizzle. The buffer has its shape and element type.

    ```mlir bad
    !map = !nvgpu.tensormap.descriptor<tensor = memref<8x32xf32, 3>, swizzle = swizzle_64b,
                                       l2promo = none, oob = zero, interleave = none>
    func.func @f(%map: !map, %tile: memref<8x32xf32, 3>, %i: index) {
      nvgpu.tma.async.store %tile to %map[%i, %i] : memref<8x32xf32, 3> -> !map
      return
    }
    ```
    ```mlir good
    !map = !nvgpu.tensormap.descriptor<tensor = memref<8x32xf32, 3>, swizzle = swizzle_128b,
                                       l2promo = none, oob = zero, interleave = none>
    func.func @f(%map: !map, %tile: memref<8x32xf32, 3>, %i: index) {
      nvgpu.tma.async.store %tile to %map[%i, %i] : memref<8x32xf32, 3> -> !map
      return
    }
    ```
    """
    return flaws(site, "invalid-tensor-map")
