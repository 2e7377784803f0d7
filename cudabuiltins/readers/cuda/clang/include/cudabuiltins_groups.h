// Cooperative groups.
#pragma once

namespace cooperative_groups {
struct thread_group {
  __device__ void sync() const;
  __device__ unsigned size() const;
  __device__ unsigned num_threads() const;
  __device__ unsigned thread_rank() const;
};
struct thread_block : thread_group {
  static __device__ dim3 group_index(), thread_index(), group_dim(), dim_threads();
};
struct grid_group : thread_group {
  static __device__ unsigned block_rank(), num_blocks();
};
struct cluster_group : grid_group {
  static __device__ dim3 dim_blocks(), block_index();
  template <class __T> static __device__ __T *map_shared_rank(__T *, int);
};
struct coalesced_group : thread_group {
  __device__ unsigned meta_group_rank() const, meta_group_size() const, ballot(int) const;
  __device__ int any(int) const, all(int) const;
  template <class __T> __device__ __T shfl(__T, int) const;
  template <class __T> __device__ __T shfl_up(__T, int) const;
  template <class __T> __device__ __T shfl_down(__T, int) const;
  template <class __T> __device__ __T shfl_xor(__T, int) const;
};
template <unsigned __size, class __Parent = void> struct thread_block_tile : coalesced_group {};
template <class __T> struct plus {};
template <class __T> struct less {};
template <class __T> struct greater {};

__device__ thread_block this_thread_block();
__device__ grid_group this_grid();
__device__ cluster_group this_cluster();
__device__ coalesced_group coalesced_threads();
__device__ thread_block_tile<1> this_thread();
__device__ thread_group tiled_partition(const thread_group &, unsigned);
template <unsigned __size> __device__ thread_block_tile<__size> tiled_partition(const thread_group &);
__device__ void sync(const thread_group &);
template <class __F, class... __A> __device__ void invoke_one(const thread_group &, __F &&, __A &&...);
template <class __T, class __Op> __device__ __T reduce(const thread_group &, __T, __Op);
}
