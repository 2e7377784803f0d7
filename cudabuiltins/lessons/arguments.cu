#include "spaces.h"

__global__ void stage(const float4 *in) {
  __shared__ float4 tile[3];
  __nvvm_cp_async_cg_shared_global_16(SHARED(&tile[0]), GLOBAL(in));
  __nvvm_cp_async_cg_shared_global_16(SHARED(&tile[1]), GLOBAL(in), 12);
  __nvvm_cp_async_cg_shared_global_16(SHARED(&tile[2]), GLOBAL(in), 12, 16);
  __nvvm_cp_async_wait_all();
}
