// The libraries for asynchronous copies. The reader knows their calls by name, so the parameters are loose.
#pragma once

#define __CB_TAKES_ALL(T, name) __CB_VARIADIC T name(const __A &...);

typedef uint64_t __mbarrier_t, __mbarrier_token_t;
__CB_FUNCTION void __pipeline_memcpy_async(void *, const void *, size_t, size_t = 0);
__CB_FUNCTION void __pipeline_commit();
__CB_FUNCTION void __pipeline_wait_prior(size_t);
__CB_GIVES(void, __pipeline_arrive_on) __CB_GIVES(void, __mbarrier_init) __CB_GIVES(void, __mbarrier_inval)
__CB_GIVES(uint64_t, __mbarrier_arrive) __CB_GIVES(uint64_t, __mbarrier_arrive_and_drop)
__CB_GIVES(bool, __mbarrier_test_wait) __CB_GIVES(bool, __mbarrier_test_wait_parity)
__CB_GIVES(bool, __mbarrier_try_wait) __CB_GIVES(bool, __mbarrier_try_wait_parity)
__CB_GIVES(uint32_t, __mbarrier_token_pending_count) __CB_GIVES(uint32_t, __mbarrier_maximum_count)

#ifndef __CB_REAL_CCCL
namespace cuda {
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t; using ::ptrdiff_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t; using ::size_t;
}
enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };
enum class pipeline_role { producer, consumer };

template <size_t __alignment> struct aligned_size_t {
  static constexpr size_t align = __alignment;
  size_t value;
  __host__ __device__ constexpr explicit aligned_size_t(size_t __size) : value(__size) {}
  __host__ __device__ constexpr operator size_t() const { return value; }
};

template <thread_scope, class = void> struct barrier {
  using arrival_token = uint64_t;
  uint64_t __state;
  __CB_TAKES_ALL(arrival_token, arrive) __CB_TAKES_ALL(void, arrive_and_wait)
  __CB_TAKES_ALL(void, arrive_and_drop) __CB_TAKES_ALL(void, wait) __CB_TAKES_ALL(void, wait_parity)
  __CB_TAKES_ALL(bool, try_wait_for) __CB_TAKES_ALL(bool, try_wait_parity_for)
};
template <thread_scope __scope> __host__ __device__ void init(barrier<__scope> *, ptrdiff_t);

template <thread_scope, uint8_t __stages> struct pipeline_shared_state { uint64_t __state[2 * __stages + 1]; };
template <thread_scope> struct pipeline {
  __host__ __device__ void producer_acquire(), producer_commit(), consumer_wait(), consumer_release();
  __host__ __device__ bool quit();
};
__host__ __device__ pipeline<thread_scope_thread> make_pipeline();
template <class __Group, thread_scope __scope, uint8_t __stages, class... __A>
__host__ __device__ pipeline<__scope> make_pipeline(const __Group &, pipeline_shared_state<__scope, __stages> *, __A...);
template <uint8_t, class... __A> __host__ __device__ void pipeline_consumer_wait_prior(__A &&...);
__CB_TAKES_ALL(void, pipeline_producer_commit)
__CB_TAKES_ALL(int, memcpy_async)

namespace device {
__CB_TAKES_ALL(uint64_t, barrier_arrive_tx) __CB_TAKES_ALL(void, barrier_expect_tx)
__CB_TAKES_ALL(int, memcpy_async_tx)
template <class __Barrier> __device__ uint64_t *barrier_native_handle(__Barrier &);
namespace experimental {
template <int> __device__ void cp_async_bulk_wait_group_read();
}
}

namespace ptx {
template <class __T, __T __value> struct integral_constant {};
template <int __value> using n32_t = integral_constant<int, __value>;
}
}
#include <cudabuiltins_library_names.h>
#endif
