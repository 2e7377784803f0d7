#include <cuda/pipeline>

__global__ void stage(const char *in) {
  __shared__ __align__(16) char tile[2][1024];
  int at = 16 * threadIdx.x;
  auto pipe = cuda::make_pipeline();
  cuda::memcpy_async(&tile[0][at], &in[at], 16, pipe);
  cuda::memcpy_async(&tile[1][at], &in[at], cuda::aligned_size_t<16>(16), pipe);
  pipe.producer_commit();
  cuda::pipeline_consumer_wait_prior<0>(pipe);
}
