// arch: sm_90
// launch: block=64
// args: in:i32[64]=iota out:i32[64]=zeros
#include <cuda/ptx>
#include "mistakes.h"

enum Mistake { none, IN_ELEMENTS, WRONG_PARITY, NO_FENCE, EARLY_EXIT };

template <Mistake mistake> __device__ void twice(const int *in, int *out) {
  using namespace cuda::ptx;
  __shared__ __align__(16) int tile[64];
  __shared__ uint64_t bar;
  if (threadIdx.x == 0) {
    mbarrier_init(&bar, 1);
    mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &bar, mistake == IN_ELEMENTS ? 64 : 256);
    cp_async_bulk(space_cluster, space_global, tile, in, 256, &bar);
  }
  __syncthreads();
  while (!mbarrier_try_wait_parity(&bar, mistake == WRONG_PARITY ? 1 : 0)) {}
  tile[threadIdx.x] *= 2;
  if (mistake != NO_FENCE) fence_proxy_async();
  __syncthreads();
  if (threadIdx.x == 0) {
    cp_async_bulk(space_global, space_shared, out, tile, 256);
    cp_async_bulk_commit_group();
    if (mistake != EARLY_EXIT) cp_async_bulk_wait_group(n32_t<0>());
  }
}

KERNEL(right, twice<none>)
KERNEL(in_elements, twice<IN_ELEMENTS>)
KERNEL(wrong_parity, twice<WRONG_PARITY>)
KERNEL(no_fence, twice<NO_FENCE>)
KERNEL(early_exit, twice<EARLY_EXIT>)
