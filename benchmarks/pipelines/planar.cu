#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/default_gemm_planar_complex_universal.h>

#include "tiles.h"

int main() {
  using layout::RowMajor;
  constexpr auto kAsIs = ComplexTransform::kNone;
  using Kernel = gemm::kernel::DefaultGemmPlanarComplexUniversal<
      half_t, RowMajor, kAsIs, 8, half_t, layout::ColumnMajor, kAsIs, 8, half_t, RowMajor, float, TILES,
      epilogue::thread::LinearCombinationPlanarComplex<half_t, 8, float, float>, Order, 3, arch::OpMultiplyAdd>::GemmKernel;
  half_t *a = filled<half_t>(), *b = filled<half_t>(), *c = filled<half_t>(), *d = filled<half_t>();
  gemm::device::GemmUniversalAdapter<Kernel> run;
  return int(run({gemm::GemmUniversalMode::kGemm, {128, 128, 384}, 1, {}, a, b, b, a, c, d, c, d, 384, 384, 384, 384, 128, 128, 128, 128}));
}
