// What a CUDA compiler provides before the first line of a file, reduced to what analysis needs:
// the names exist, and types have their true size and alignment. Nothing here is ever run.
#pragma once
#pragma clang system_header

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)

#ifndef __cplusplus
// The parameter list that accepts any arguments.
#if __STDC_VERSION__ >= 202311L
#define __CB_ANY ...
#else
#define __CB_ANY
#endif
#include <cudabuiltins_libc.h>
#else

#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#define CUDA_VERSION 13000
#define CUDART_VERSION 13000

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#ifdef __CB_LOOSE_SHARED
// Clang refuses a shared variable whose class has a constructor, such as a barrier. nvcc only warns.
#define __shared__ __attribute__((annotate("shared")))
#else
#define __shared__ __attribute__((shared))
#endif
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __grid_constant__
// libclang does not show an attribute's arguments. It does show each instantiation of `__cb_bound`, and the
// text of an annotation, whose number ties that to its kernel.
constexpr long __cb_first(long __threads, long = 0, long = 0) { return __threads; }
template <int __number, long __threads> constexpr int __cb_bound() { return 0; }
#define __CB_TEXT(number) #number
#define __CB_BOUND(number, ...)                                                                     \
  __attribute__((annotate("bound " __CB_TEXT(number), __cb_bound<number, __cb_first(__VA_ARGS__)>())))
#define __launch_bounds__(...) __CB_BOUND(__COUNTER__, __VA_ARGS__)
#define __block_size__(...)
#define __cluster_dims__(...)
#define __maxnreg__(...)
#define CUDARTAPI
#define CUDAAPI
#define CUDART_CB

// Functions are templates, so that a file's own definition of the same name wins without a clash.
#define __CB_FUNCTION template <class = void> __host__ __device__
#define __CB_VARIADIC template <class... __A> __host__ __device__

// The result of a function whose type does not matter here.
struct __cb_anything {
  template <class __T> __host__ __device__ operator __T() const;
};

// nvcc brings in <initializer_list> for every file. libc++'s would bring in its whole configuration.
#define _LIBCPP_INITIALIZER_LIST
namespace std {
template <class __T> class initializer_list {
  const __T *__first = nullptr;
  size_t __count = 0;

public:
  typedef __T value_type;
  typedef const __T &reference, &const_reference, *iterator, *const_iterator;
  typedef size_t size_type;
  constexpr size_t size() const noexcept { return __count; }
  constexpr const __T *begin() const noexcept { return __first; }
  constexpr const __T *end() const noexcept { return __first + __count; }
};
}

#include <cudabuiltins_libc.h>
#include <cudabuiltins_device.h>
#include <cudabuiltins_runtime.h>
#ifdef __CB_REAL_CCCL
#include <utility>  // It counts on the toolkit's headers to have brought this.
#endif
#endif
