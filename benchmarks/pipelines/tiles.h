// What the CUTLASS kernels here share: four warps, and tiles of 64 by 64 by 32 halves.
#include <cutlass/cutlass.h>
#include <cutlass/arch/mma.h>
#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/threadblock/threadblock_swizzle.h>

#include "inputs.h"

using namespace cutlass;
using Order = gemm::threadblock::GemmIdentityThreadblockSwizzle<>;
using Scaling = epilogue::thread::LinearCombination<half_t, 8, float, float>;
#define TILES \
  arch::OpClassTensorOp, arch::Sm80, gemm::GemmShape<64, 64, 32>, gemm::GemmShape<32, 32, 32>, gemm::GemmShape<16, 8, 16>
