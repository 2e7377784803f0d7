// arch: sm_90
// launch: block=96
// args: in:i32[384]=iota out:i32[64]=zeros
#include <cuda/ptx>
#include "mistakes.h"

enum Mistake { none, NO_ACQUIRE, EARLY_RELEASE, STALE_PARITY };

template <Mistake mistake> __device__ void sum(const int *in, int *out) {
  using namespace cuda::ptx;
  __shared__ __align__(16) int tiles[2][64];
  __shared__ uint64_t full[2], empty[2];
  const int t = threadIdx.x;
  if (t < 2) {
    mbarrier_init(&full[t], 1);
    mbarrier_init(&empty[t], 64);
  }
  __syncthreads();
  if (t == 64) {  // The producer
#pragma unroll 1
    for (int k = 0; k < 6; ++k) {
      const int stage = k % 2, parity = k / 2 % 2;
      while (mistake != NO_ACQUIRE && !mbarrier_try_wait_parity(&empty[stage], parity ^ 1)) {}
      mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &full[stage], 256);
      cp_async_bulk(space_cluster, space_global, tiles[stage], in + 64 * k, 256, &full[stage]);
    }
  } else if (t < 64) {  // The consumers
    int total = 0;
#pragma unroll 1
    for (int k = 0; k < 6; ++k) {
      const int stage = k % 2, parity = mistake == STALE_PARITY ? 0 : k / 2 % 2;
      while (!mbarrier_try_wait_parity(&full[stage], parity)) {}
      if (mistake == EARLY_RELEASE) mbarrier_arrive(&empty[stage]);
      total += tiles[stage][t];
      if (mistake != EARLY_RELEASE) mbarrier_arrive(&empty[stage]);
    }
    out[t] = total;
  }
}

KERNEL(right, sum<none>)
KERNEL(no_acquire, sum<NO_ACQUIRE>)
KERNEL(early_release, sum<EARLY_RELEASE>)
KERNEL(stale_parity, sum<STALE_PARITY>)
