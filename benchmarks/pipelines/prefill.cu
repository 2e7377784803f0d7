#include <flashinfer/attention/default_prefill_params.cuh>
#include <flashinfer/attention/prefill.cuh>
#include <flashinfer/attention/variants.cuh>

#include "inputs.h"

int main() {
  using namespace flashinfer;
  using Params = SinglePrefillParams<half, half, half>;
  using Traits = KernelTraits<MaskMode::kNone, 64, 1, 2, 4, 4, 4, 1, PosEncodingMode::kNone, half, half, half, float, int,
                              DefaultAttention<false, false, false, false>>;
  Params params(filled(), filled(), filled(), nullptr, filled(), nullptr, nullptr, 2, 2, 128, 256, 128, 64, 128, 64, 64, -1,
                0, 0.1, 1, 1e4);
  SinglePrefillWithKVCacheKernel<Traits><<<dim3(2, 1, 2), dim3(32, 4), sizeof(Traits::SharedStorage)>>>(params);
}
