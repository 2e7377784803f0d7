// Vector types, built-in variables and device functions.
#pragma once

#define __CB_VECTORS(name, T)                                                                       \
  struct name##1 { T x; };                                                                          \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                              \
  struct name##3 { T x, y, z; };                                                                    \
  struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                   \
  __CB_FUNCTION name##1 make_##name##1(T);                                                          \
  __CB_FUNCTION name##2 make_##name##2(T, T);                                                       \
  __CB_FUNCTION name##3 make_##name##3(T, T, T);                                                    \
  __CB_FUNCTION name##4 make_##name##4(T, T, T, T);
__CB_VECTORS(char, signed char)
__CB_VECTORS(uchar, unsigned char)
__CB_VECTORS(short, short)
__CB_VECTORS(ushort, unsigned short)
__CB_VECTORS(int, int)
__CB_VECTORS(uint, unsigned)
__CB_VECTORS(long, long)
__CB_VECTORS(ulong, unsigned long)
__CB_VECTORS(longlong, long long)
__CB_VECTORS(ulonglong, unsigned long long)
__CB_VECTORS(float, float)
__CB_VECTORS(double, double)

#define __CB_WIDE_VECTORS(name, T)                                                                  \
  struct __align__(16) name##4_16a { T x, y, z, w; };                                               \
  struct __align__(32) name##4_32a { T x, y, z, w; };
__CB_WIDE_VECTORS(long, long)
__CB_WIDE_VECTORS(ulong, unsigned long)
__CB_WIDE_VECTORS(longlong, long long)
__CB_WIDE_VECTORS(ulonglong, unsigned long long)
__CB_WIDE_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  __host__ __device__ constexpr dim3(unsigned a = 1, unsigned b = 1, unsigned c = 1) : x(a), y(b), z(c) {}
  __host__ __device__ constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  __host__ __device__ operator uint3() const;
};
extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
constexpr int warpSize = 32;

template <class __A, class __B> __host__ __device__ constexpr auto min(__A a, __B b) -> decltype(+a + +b) {
  return a < b ? a : b;
}
template <class __A, class __B> __host__ __device__ constexpr auto max(__A a, __B b) -> decltype(+a + +b) {
  return a < b ? b : a;
}
// As with nvcc, these beat another library's templates of the same name.
#define __CB_MIN_MAX(R, A, B)                                       \
  __CB_FUNCTION constexpr R min(A a, B b) { return a < b ? a : b; } \
  __CB_FUNCTION constexpr R max(A a, B b) { return a < b ? b : a; }
__CB_MIN_MAX(int, int, int) __CB_MIN_MAX(unsigned, unsigned, unsigned) __CB_MIN_MAX(long, long, long)
__CB_MIN_MAX(unsigned, int, unsigned) __CB_MIN_MAX(unsigned, unsigned, int)
__CB_MIN_MAX(unsigned long, unsigned long, unsigned long)
__CB_FUNCTION unsigned umin(unsigned, unsigned);
__CB_FUNCTION unsigned umax(unsigned, unsigned);

#define __CB_WINDOW(space, test)                                                                    \
  __CB_FUNCTION size_t __cvta_generic_to_##space(const volatile void *);                            \
  __CB_FUNCTION void *__cvta_##space##_to_generic(size_t);                                          \
  __CB_FUNCTION unsigned test(const volatile void *);
__CB_WINDOW(shared, __isShared)
__CB_WINDOW(global, __isGlobal)
__CB_WINDOW(constant, __isConstant)
__CB_WINDOW(local, __isLocal)
__CB_FUNCTION unsigned __nvvm_get_smem_pointer(void *);

// Functions by their result: a fixed type, the first argument's, the second's, or what the first points to.
#define __CB_GIVES(T, name) __CB_VARIADIC T name(__A...);
#define __CB_FIRST(name) template <class __T, class... __A> __host__ __device__ __T name(__T, __A...);
#define __CB_SECOND(name) template <class __T, class... __A> __host__ __device__ __T name(unsigned, __T, __A...);
#define __CB_TARGET(name) template <class __T, class... __A> __host__ __device__ __T name(const __T *, __A...);

__CB_GIVES(void, __nv_memcpy_async_shared_global_4) __CB_GIVES(void, __nv_memcpy_async_shared_global_8)
__CB_GIVES(void, __nv_memcpy_async_shared_global_16)
__CB_GIVES(void, __syncwarp) __CB_GIVES(void, __threadfence) __CB_GIVES(void, __threadfence_block)
__CB_GIVES(void, __threadfence_system) __CB_GIVES(void, __nanosleep) __CB_GIVES(void, __brkpt)
__CB_GIVES(void, __stcg) __CB_GIVES(void, __stcs) __CB_GIVES(void, __stwb) __CB_GIVES(void, __stwt)
__CB_GIVES(void, cudaGridDependencySynchronize) __CB_GIVES(void, cudaTriggerProgrammaticLaunchCompletion)
__CB_GIVES(void, __trap) __CB_GIVES(long long, clock64) __CB_GIVES(long, clock)
__CB_GIVES(int, __syncthreads_and) __CB_GIVES(int, __syncthreads_or) __CB_GIVES(int, __syncthreads_count)
__CB_GIVES(int, __all_sync) __CB_GIVES(int, __any_sync) __CB_GIVES(unsigned, __ballot_sync)
__CB_GIVES(unsigned, __activemask) __CB_GIVES(unsigned, __match_any_sync)
__CB_GIVES(int, __popc) __CB_GIVES(int, __popcll) __CB_GIVES(int, __clz) __CB_GIVES(int, __clzll)
__CB_GIVES(int, __ffs) __CB_GIVES(int, __ffsll) __CB_GIVES(int, __dp4a) __CB_GIVES(int, __mulhi)
__CB_GIVES(unsigned long long, __brevll) __CB_GIVES(unsigned, __isGridConstant)
__CB_GIVES(unsigned, __isClusterShared) __CB_GIVES(unsigned, __isCtaShared)
__CB_GIVES(void, __assert_fail) __CB_GIVES(void, __assertfail)
__CB_GIVES(unsigned, __brev) __CB_GIVES(unsigned, __byte_perm) __CB_GIVES(unsigned, __umulhi)
__CB_GIVES(unsigned, __funnelshift_l) __CB_GIVES(unsigned, __funnelshift_r)
__CB_GIVES(unsigned long long, __umul64hi)
__CB_GIVES(int, __float_as_int) __CB_GIVES(unsigned, __float_as_uint) __CB_GIVES(int, __float2int_rn)
__CB_GIVES(int, __float2int_rd) __CB_GIVES(int, __float2int_ru)
__CB_GIVES(int, __float2int_rz) __CB_GIVES(float, __int_as_float) __CB_GIVES(float, __uint_as_float)
__CB_GIVES(float, __int2float_rn) __CB_GIVES(float, __uint2float_rn) __CB_GIVES(float, __saturatef)
__CB_GIVES(float, __expf) __CB_GIVES(float, __logf) __CB_GIVES(float, __log2f) __CB_GIVES(float, __powf)
__CB_GIVES(float, __sinf) __CB_GIVES(float, __cosf) __CB_GIVES(void, __sincosf) __CB_GIVES(void, sincosf)
__CB_GIVES(float, __fdividef) __CB_GIVES(float, __frcp_rn) __CB_GIVES(float, __frsqrt_rn)
__CB_GIVES(float, __fadd_rn) __CB_GIVES(float, __fsub_rn) __CB_GIVES(float, __fmul_rn)
__CB_GIVES(float, __fdiv_rn) __CB_GIVES(float, __fmaf_rn) __CB_GIVES(float, __fsqrt_rn)
__CB_GIVES(double, __longlong_as_double) __CB_GIVES(long long, __double_as_longlong)
__CB_SECOND(__shfl_sync) __CB_SECOND(__shfl_up_sync) __CB_SECOND(__shfl_down_sync)
__CB_SECOND(__shfl_xor_sync) __CB_SECOND(__reduce_add_sync) __CB_SECOND(__reduce_min_sync)
__CB_SECOND(__reduce_max_sync) __CB_SECOND(__reduce_and_sync) __CB_SECOND(__reduce_or_sync)
__CB_TARGET(__ldg) __CB_TARGET(__ldca) __CB_TARGET(__ldcg) __CB_TARGET(__ldcs) __CB_TARGET(__ldcv)
__CB_TARGET(atomicAdd) __CB_TARGET(atomicSub) __CB_TARGET(atomicMin) __CB_TARGET(atomicMax)
__CB_TARGET(atomicAnd) __CB_TARGET(atomicOr) __CB_TARGET(atomicXor) __CB_TARGET(atomicExch)
__CB_TARGET(atomicCAS) __CB_TARGET(atomicInc) __CB_TARGET(atomicDec)
