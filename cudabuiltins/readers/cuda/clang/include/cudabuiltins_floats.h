// The narrow floating-point types. They convert to and from `float`, which supplies their arithmetic.
#pragma once

#define __CB_NARROW(name, Bits)                                                                     \
  struct name##_raw { Bits x; };                                                                    \
  struct name {                                                                                     \
    Bits __x;                                                                                       \
    name() = default;                                                                               \
    template <class __T> __host__ __device__ constexpr name(const __T &) : __x() {}                 \
    __host__ __device__ operator float() const;                                                     \
    __host__ __device__ operator name##_raw() const;                                                \
    __CB_ASSIGNMENTS(name)                                                                          \
  };
#define __CB_ASSIGNMENTS(name)                                                                      \
  __host__ __device__ name &operator+=(const name &);                                               \
  __host__ __device__ name &operator-=(const name &);                                               \
  __host__ __device__ name &operator*=(const name &);                                               \
  __host__ __device__ name &operator/=(const name &);
#define __CB_PAIR(name, Half)                                                                       \
  struct __align__(4) name##_raw { unsigned short x, y; };                                          \
  struct __align__(4) name {                                                                        \
    Half x, y;                                                                                      \
    name() = default;                                                                               \
    __host__ __device__ name(const Half &, const Half &);                                           \
    __host__ __device__ name(const name##_raw &);                                                   \
    __CB_ASSIGNMENTS(name)                                                                          \
  };                                                                                                \
  __host__ __device__ name operator+(const name &, const name &);                                   \
  __host__ __device__ name operator-(const name &, const name &);                                   \
  __host__ __device__ name operator*(const name &, const name &);                                   \
  __host__ __device__ name operator/(const name &, const name &);

__CB_NARROW(__half, unsigned short)
__CB_NARROW(__nv_bfloat16, unsigned short)
__CB_PAIR(__half2, __half)
__CB_PAIR(__nv_bfloat162, __nv_bfloat16)
typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

#define __CB_EIGHT_BITS(format)                                                                     \
  __CB_NARROW(__nv_fp8_##format, unsigned char)                                                     \
  __CB_NARROW(__nv_fp8x2_##format, unsigned short)                                                  \
  __CB_NARROW(__nv_fp8x4_##format, unsigned)
__CB_EIGHT_BITS(e4m3) __CB_EIGHT_BITS(e5m2) __CB_EIGHT_BITS(e8m0)
__CB_NARROW(__nv_fp4_e2m1, unsigned char)
__CB_NARROW(__nv_fp4x2_e2m1, unsigned char)
__CB_NARROW(__nv_fp4x4_e2m1, unsigned short)
typedef unsigned char __nv_fp8_storage_t, __nv_fp4_storage_t, __nv_fp4x2_storage_t;
typedef unsigned short __nv_fp8x2_storage_t, __nv_fp4x4_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

#define __CB_CONVERSIONS(word, pair, One, Two)                                                      \
  __CB_GIVES(One, __float2##word) __CB_GIVES(One, __float2##word##_rn) __CB_GIVES(One, __int2##word##_rn) \
  __CB_GIVES(float, __##word##2float) __CB_GIVES(float2, __##pair##2float2)                         \
  __CB_GIVES(Two, __float2##pair##_rn) __CB_GIVES(Two, __floats2##pair##_rn)                        \
  __CB_GIVES(Two, __float22##pair##_rn) __CB_GIVES(Two, __halves2##pair)                            \
  __CB_GIVES(Two, __##word##2##pair) __CB_GIVES(Two, make_##pair)                                   \
  __CB_GIVES(One, __low2##word) __CB_GIVES(One, __high2##word)                                      \
  __CB_GIVES(Two, __low2##pair) __CB_GIVES(Two, __high2##pair)                                      \
  __CB_GIVES(One, __float2##word##_rz) __CB_GIVES(One, __uint2##word##_rn)                          \
  __CB_GIVES(int, __##word##2int_rn)                                                                \
  __CB_GIVES(One, __ushort_as_##word) __CB_GIVES(unsigned short, __##word##_as_ushort)
__CB_CONVERSIONS(half, half2, __half, __half2)
__CB_CONVERSIONS(bfloat16, bfloat162, __nv_bfloat16, __nv_bfloat162)
__CB_GIVES(float, __low2float) __CB_GIVES(float, __high2float)
__CB_FIRST(__hadd) __CB_FIRST(__hsub) __CB_FIRST(__hmul) __CB_FIRST(__hdiv) __CB_FIRST(__hfma)
__CB_FIRST(__hneg) __CB_FIRST(__habs) __CB_FIRST(__hmin) __CB_FIRST(__hmax) __CB_FIRST(hexp)
__CB_FIRST(__hadd2) __CB_FIRST(__hsub2) __CB_FIRST(__hmul2) __CB_FIRST(__h2div) __CB_FIRST(__hfma2)
__CB_FIRST(__hneg2) __CB_FIRST(__habs2) __CB_FIRST(__hmin2) __CB_FIRST(__hmax2) __CB_FIRST(h2exp)
__CB_FIRST(__hfma_relu) __CB_FIRST(__hmin_nan) __CB_FIRST(__hmax_nan) __CB_FIRST(hrsqrt)
__CB_FIRST(__hfma2_relu) __CB_FIRST(__hmin2_nan) __CB_FIRST(__hmax2_nan) __CB_FIRST(h2rsqrt)
__CB_GIVES(__nv_fp8x2_storage_t, __nv_cvt_float2_to_fp8x2)
__CB_GIVES(bool, __heq) __CB_GIVES(bool, __hne) __CB_GIVES(bool, __hlt) __CB_GIVES(bool, __hle)
__CB_GIVES(bool, __hgt) __CB_GIVES(bool, __hge) __CB_GIVES(bool, __hisnan)

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;
__CB_GIVES(float, cuCrealf) __CB_GIVES(float, cuCimagf) __CB_GIVES(cuComplex, make_cuFloatComplex)
__CB_GIVES(double, cuCreal) __CB_GIVES(double, cuCimag) __CB_GIVES(cuDoubleComplex, make_cuDoubleComplex)
__CB_GIVES(float, cuCabsf) __CB_GIVES(double, cuCabs) __CB_GIVES(cuComplex, make_cuComplex)
__CB_GIVES(cuComplex, cuComplexDoubleToFloat) __CB_GIVES(cuDoubleComplex, cuComplexFloatToDouble)
__CB_FIRST(cuCaddf) __CB_FIRST(cuCsubf) __CB_FIRST(cuCmulf) __CB_FIRST(cuCdivf) __CB_FIRST(cuCfmaf)
__CB_FIRST(cuCadd) __CB_FIRST(cuCsub) __CB_FIRST(cuCmul) __CB_FIRST(cuCdiv) __CB_FIRST(cuCfma)
__CB_FIRST(cuConjf) __CB_FIRST(cuConj)

#define CUDART_INF_F INFINITY
#define CUDART_NAN_F NAN
#define CUDART_PI_F 3.141592654f
