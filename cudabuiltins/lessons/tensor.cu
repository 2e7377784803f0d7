// arch: sm_90
// launch: block=64
// args: map:i32[20,12]=iota|box=8,8 out:i32[64]=zeros
#include <cuda.h>
#include <cuda/ptx>

enum Mistake { none, CLIPPED_BYTES, MISALIGNED, NO_WAIT };

// It transposes the box at column 8 and row 16, of which only 4 x 4 elements lie within the tensor.
template <Mistake mistake> __device__ void corner(const CUtensorMap *map, int *out) {
  using namespace cuda::ptx;
  __shared__ __align__(128) int room[9][8];
  __shared__ uint64_t bar;
  auto box = mistake == MISALIGNED ? room + 1 : room;
  const int t = threadIdx.x, start[2] = {8, 16};
  if (t == 0) {
    mbarrier_init(&bar, 1);
    mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &bar, mistake == CLIPPED_BYTES ? 64 : 256);
    cp_async_bulk_tensor(space_cluster, space_global, box, map, start, &bar);
  }
  __syncthreads();
  while (mistake != NO_WAIT && !mbarrier_try_wait_parity(&bar, 0)) {}
  out[t] = box[t % 8][t / 8];
}

#define KERNEL(name, body) \
  extern "C" __global__ void name(const __grid_constant__ CUtensorMap map, int *out) { body(&map, out); }
KERNEL(right, corner<none>)
KERNEL(clipped_bytes, corner<CLIPPED_BYTES>)
KERNEL(misaligned, corner<MISALIGNED>)
KERNEL(no_wait, corner<NO_WAIT>)
