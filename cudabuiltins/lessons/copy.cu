#include "spaces.h"

__global__ void stage(const float4 *in, float4 *out) {
  __shared__ float4 tile[64];
  int t = threadIdx.x;
  __nvvm_cp_async_cg_shared_global_16(SHARED(&tile[t]), GLOBAL(&in[t]));
  __nvvm_cp_async_commit_group();
  __nvvm_cp_async_wait_group(0);
  out[t] = tile[t];
}
