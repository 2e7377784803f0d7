#include <cutlass/gemm/device/gemm.h>

#include "tiles.h"

int main() {
  using layout::RowMajor;
  gemm::device::Gemm<half_t, RowMajor, half_t, layout::ColumnMajor, half_t, RowMajor, float, TILES, Scaling, Order, 4> run;
  half_t *a = filled<half_t>(), *b = filled<half_t>(), *c = filled<half_t>();
  return int(run({{256, 256, 512}, {a, 512}, {b, 512}, {c, 256}, {c, 256}, {1, 0}}));
}
