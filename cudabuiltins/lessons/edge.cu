#include "spaces.h"

// Each thread copies four floats, of which only the first n of all are there.
__global__ void clamped(const float *in, int n) {
  __shared__ float4 tile[64];
  int t = threadIdx.x;
  int bytes = 4 * max(0, min(4, n - 4 * t));
  __nvvm_cp_async_cg_shared_global_16(SHARED(&tile[t]), GLOBAL(&in[4 * t]), bytes);
  __nvvm_cp_async_wait_all();
}

__global__ void in_elements(const float *in, int n) {
  __shared__ float4 tile[64];
  int t = threadIdx.x;
  int floats = max(0, min(4, n - 4 * t));
  __nvvm_cp_async_cg_shared_global_16(SHARED(&tile[t]), GLOBAL(&in[4 * t]), floats);
  __nvvm_cp_async_wait_all();
}
