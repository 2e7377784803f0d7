#include <cutlass/gemm/device/gemm_with_k_reduction.h>

#include "tiles.h"

int main() {
  using layout::ColumnMajor;
  gemm::device::GemmWithKReduction<half_t, ColumnMajor, half_t, layout::RowMajor, half_t, ColumnMajor, float,
                                   arch::OpClassTensorOp, true, arch::Sm80, gemm::GemmShape<128, 128, 32>,
                                   gemm::GemmShape<64, 64, 32>, gemm::GemmShape<16, 8, 16>, Scaling, Order, 5> run;
  half_t *a = filled<half_t>(), *b = filled<half_t>(), *c = filled<half_t>(), *sums = filled<half_t>();
  return int(run({gemm::GemmUniversalMode::kGemm, {256, 256, 512}, 1, {1, 0}, a, b, c, c, sums, 0, 0, 0, 0, 0, 256, 256, 256, 256, 256}));
}
