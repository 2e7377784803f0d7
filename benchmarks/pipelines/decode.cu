#include <flashinfer/attention/decode.cuh>
#include <flashinfer/attention/default_decode_params.cuh>
#include <flashinfer/attention/variants.cuh>

#include "inputs.h"

int main() {
  using namespace flashinfer;
  using Params = SingleDecodeParams<half, half, half>;
  Params params(filled(), filled(), filled(), filled(), nullptr, 400, 8, 2, QKVLayout::kNHD, 128, -1, 0, 0.1, 1, 1e4);
  params.kv_chunk_size = 400;
  // Four heads of queries share each row of keys.
  SingleDecodeWithKVCacheKernel<PosEncodingMode::kNone, 2, 1, 8, 16, 4, 2, DefaultAttention<false, false, false, false>>
      <<<dim3(1, 2), dim3(16, 4, 2), 16384>>>(params);
}
