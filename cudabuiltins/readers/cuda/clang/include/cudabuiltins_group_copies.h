// The asynchronous copies of cooperative groups.
#pragma once
#include <cudabuiltins_async.h>
#include <cudabuiltins_groups.h>

namespace cooperative_groups {
__CB_TAKES_ALL(void, memcpy_async)
template <class __Group> __device__ void wait(const __Group &);
template <unsigned, class __Group> __device__ void wait_prior(const __Group &);
}
