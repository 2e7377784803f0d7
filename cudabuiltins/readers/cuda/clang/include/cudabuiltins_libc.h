// The C library, as far as kernels and the bundled libc++ use it.
#pragma once

// An assertion says what its author counts on, with or without NDEBUG.
#define assert(...) ((__VA_ARGS__) ? (void)0 : __builtin_trap())
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 0x7fffffff
#define EOF (-1)
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF INFINITY
#define M_PI 3.14159265358979323846
#define M_LN2 0.69314718055994530942
#define M_LOG2E 1.4426950408889634074
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t, time_t, clock_t;
typedef struct __cb_file FILE;
typedef struct { int __state; } mbstate_t;
typedef struct { int quot, rem; } div_t;
typedef struct { long quot, rem; } ldiv_t;
typedef struct { long long quot, rem; } lldiv_t;
extern FILE *stdin, *stdout, *stderr;

#ifdef __cplusplus
#pragma clang force_cuda_host_device begin
extern "C" {
#endif
int printf(const char *, ...);
int fprintf(FILE *, const char *, ...);
int snprintf(char *, size_t, const char *, ...);
FILE *fopen(const char *, const char *);
int fclose(FILE *);
int remove(const char *);
void *malloc(size_t);
void free(void *);
void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t);
int strcmp(const char *, const char *);
size_t strlen(const char *);
int atoi(const char *);
int rand(void);
char *getenv(const char *);
ldiv_t ldiv(long, long);
lldiv_t lldiv(long long, long long);
__attribute__((noreturn)) void abort(void);
__attribute__((noreturn)) void exit(int);
#ifdef __cplusplus
}
#pragma clang force_cuda_host_device end

#define __CB_MATH_FUNCTIONS(X)                                                                      \
  X(acos) X(asin) X(atan) X(atan2) X(cbrt) X(ceil) X(copysign) X(cos) X(cosh) X(erf) X(exp) X(exp2) \
  X(expm1) X(fabs) X(floor) X(fma) X(fmax) X(fmin) X(fmod) X(hypot) X(ldexp) X(log) X(log10)        \
  X(log1p) X(log2) X(nearbyint) X(pow) X(rint) X(round) X(rsqrt) X(sin) X(sinh) X(sqrt) X(tan)      \
  X(tanh) X(trunc) X(erfc) X(llround) X(lround)
#define __CB_MATH(name)                                                                             \
  template <class __T, class... __A> __host__ __device__ __T name(__T, __A...);                     \
  __CB_VARIADIC float name##f(__A...);
__CB_MATH_FUNCTIONS(__CB_MATH)
template <class __T, class... __A> __host__ __device__ __T abs(__T, __A...);
__CB_VARIADIC bool isnan(__A...);
__CB_VARIADIC bool isinf(__A...);
__CB_VARIADIC bool isfinite(__A...);
__CB_VARIADIC bool signbit(__A...);
__CB_VARIADIC int fpclassify(__A...);

namespace std {
inline namespace __1 {
#define __CB_MATH_IN_STD(name) using ::name; using ::name##f;
__CB_MATH_FUNCTIONS(__CB_MATH_IN_STD)
using ::abs; using ::isnan; using ::isinf; using ::isfinite; using ::signbit; using ::fpclassify;
using ::size_t; using ::ptrdiff_t;
}
}

__device__ void *operator new(size_t);
__device__ void *operator new[](size_t);
__CB_FUNCTION void *operator new(size_t, void *) noexcept;
__device__ void operator delete(void *) noexcept;
__device__ void operator delete[](void *) noexcept;
#endif
