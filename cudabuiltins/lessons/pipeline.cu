// arch: sm_80
// launch: block=64
// args: in:i32[384]=iota out:i32[64]=zeros
#include <cuda_pipeline.h>
#include "mistakes.h"

enum Mistake { none, LAX_WAIT, NO_EMPTY_GROUPS, EARLY_REFILL };

template <Mistake mistake> __device__ void sum(const int *in, int *out) {
  __shared__ int tiles[3][64];
  int t = threadIdx.x, total = 0;
  auto fill = [&](int k) { __pipeline_memcpy_async(&tiles[k % 3][t], &in[64 * k + t], 4); };
  for (int k = 0; k < 2; ++k) {
    fill(k);
    __pipeline_commit();
  }
#pragma unroll 1
  for (int k = 0; k < 6; ++k) {
    bool more = k + 2 < 6;
    if (mistake == EARLY_REFILL && more) fill(k + 2);
    __pipeline_wait_prior(mistake == LAX_WAIT ? 2 : 1);
    __syncthreads();
    if (mistake != EARLY_REFILL && more) fill(k + 2);
    if (mistake != NO_EMPTY_GROUPS || more) __pipeline_commit();
    total += tiles[k % 3][63 - t];
  }
  out[t] = total;
}

KERNEL(right, sum<none>)
KERNEL(lax_wait, sum<LAX_WAIT>)
KERNEL(no_empty_groups, sum<NO_EMPTY_GROUPS>)
KERNEL(early_refill, sum<EARLY_REFILL>)
