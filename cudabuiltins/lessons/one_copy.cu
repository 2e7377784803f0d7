// arch: sm_80
// launch: block=64
// args: in:i32[64]=iota out:i32[64]=zeros
#include <cuda_pipeline.h>
#include "mistakes.h"

enum Mistake { none, NO_COMMIT, NO_WAIT, NO_BARRIER };

template <Mistake mistake> __device__ void reverse(const int *in, int *out) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  __pipeline_memcpy_async(&tile[t], &in[t], 4);
  if (mistake != NO_COMMIT) __pipeline_commit();
  if (mistake != NO_WAIT) __pipeline_wait_prior(0);
  if (mistake != NO_BARRIER) __syncthreads();
  out[t] = tile[63 - t];
}

KERNEL(right, reverse<none>)
KERNEL(no_commit, reverse<NO_COMMIT>)
KERNEL(no_wait, reverse<NO_WAIT>)
KERNEL(no_barrier, reverse<NO_BARRIER>)
