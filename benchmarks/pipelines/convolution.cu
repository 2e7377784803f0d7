#include <cutlass/conv/conv2d_problem_size.h>
#include <cutlass/conv/conv3d_problem_size.h>
#include <cutlass/conv/device/implicit_gemm_convolution.h>
#include <cutlass/conv/kernel/default_conv2d_fprop.h>

#include "tiles.h"

int main() {
  using Layout = layout::TensorNHWC;
  using Kernel = conv::kernel::DefaultConv2dFprop<half_t, Layout, half_t, Layout, half_t, Layout, float, TILES, Scaling,
                                                  Order, 3, arch::OpMultiplyAdd>::Kernel;
  Tensor4DCoord image{1, 16, 16, 64}, filter{64, 3, 3, 64};
  conv::Conv2dProblemSize size(image, filter, {1, 1, 1, 1}, {1, 1}, {1, 1}, image);
  TensorRef<half_t, Layout> in(filled<half_t>(), Layout::packed(image)), out(filled<half_t>(), Layout::packed(image));
  conv::device::ImplicitGemmConvolution<Kernel> run;
  return int(run({size, in, {filled<half_t>(), Layout::packed(filter)}, out, out, {1, 0}}));
}
