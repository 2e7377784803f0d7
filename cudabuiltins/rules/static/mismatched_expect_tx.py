from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def mismatched_expect_tx(site: Site, _: Target) -> Iterator[Fault]:
    """An `nvgpu` barrier is told to expect another number of bytes than its TMA loads bring.

    A load always counts its whole box, even at a tensor's edge. With too few bytes the phase completes early,
    and with too many it never does. It is reported only where each load stands beside its `expect_tx`, and
    the group is handed to nothing else.

    ```mlir bad
    !bar = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
    !map = !nvgpu.tensormap.descriptor<tensor = memref<8x32xf32, 3>, swizzle = none,
                                       l2promo = none, oob = zero, interleave = none>
    func.func @f(%map: !map, %tile: memref<8x32xf32, 3>, %i: index) {
      %bytes = arith.constant 256 : index
      %bar = nvgpu.mbarrier.create -> !bar
      nvgpu.mbarrier.arrive.expect_tx %bar[%i], %bytes : !bar
      nvgpu.tma.async.load %map[%i, %i], %bar[%i] to %tile : !map, !bar -> memref<8x32xf32, 3>
      return
    }
    ```
    ```mlir good
    !bar = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
    !map = !nvgpu.tensormap.descriptor<tensor = memref<8x32xf32, 3>, swizzle = none,
                                       l2promo = none, oob = zero, interleave = none>
    func.func @f(%map: !map, %tile: memref<8x32xf32, 3>, %i: index) {
      %bytes = arith.constant 1024 : index
      %bar = nvgpu.mbarrier.create -> !bar
      nvgpu.mbarrier.arrive.expect_tx %bar[%i], %bytes : !bar
      nvgpu.tma.async.load %map[%i, %i], %bar[%i] to %tile : !map, !bar -> memref<8x32xf32, 3>
      return
    }
    ```
    """
    return flaws(site, "mismatched-expect-tx")
