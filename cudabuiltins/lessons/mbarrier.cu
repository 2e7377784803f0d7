// arch: sm_80
// launch: block=64
// args: in:i32[64]=iota out:i32[64]=zeros
#include <cuda_awbarrier_primitives.h>
#include <cuda_pipeline.h>
#include "mistakes.h"

enum Mistake { none, EARLY_USE, WRONG_COUNT, UNTIED_COPY };

template <Mistake mistake> __device__ void reverse(const int *in, int *out) {
  __shared__ int tile[64];
  __shared__ __mbarrier_t bar;
  int t = threadIdx.x;
  if (t == 0) __mbarrier_init(&bar, mistake == WRONG_COUNT ? 128 : 64);
  if (mistake != EARLY_USE) __syncthreads();
  __pipeline_memcpy_async(&tile[t], &in[t], 4);
  if (mistake != UNTIED_COPY) __pipeline_arrive_on(&bar);
  auto token = __mbarrier_arrive(&bar);
  while (!__mbarrier_test_wait(&bar, token)) {}
  out[t] = tile[63 - t];
}

KERNEL(right, reverse<none>)
KERNEL(early_use, reverse<EARLY_USE>)
KERNEL(wrong_count, reverse<WRONG_COUNT>)
KERNEL(untied_copy, reverse<UNTIED_COPY>)
