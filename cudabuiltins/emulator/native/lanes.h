/* What Python cannot spell: bit counts, reinterpreted floats, 128-bit products and vector types. */
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GLIBC__) && __has_attribute(target_clones)
#define FOR_EACH_CPU __attribute__((target_clones("avx512f", "fma", "default")))
#else
#define FOR_EACH_CPU
#endif

static inline int first_lane(uint32_t lanes) { return __builtin_ctz(lanes); }
static inline int count_ones(uint64_t bits) { return __builtin_popcountll(bits); }
static inline int count_leading_zeros(uint64_t bits) { return bits ? __builtin_clzll(bits) : 64; }
static inline uint64_t high_product(uint64_t a, uint64_t b) { return (unsigned __int128)a * b >> 64; }

static inline float as_single(uint32_t bits) { float x; memcpy(&x, &bits, 4); return x; }
static inline double as_double(uint64_t bits) { double x; memcpy(&x, &bits, 8); return x; }
static inline uint64_t double_bits(double x) { uint64_t bits; memcpy(&bits, &x, 8); return bits; }

/* A GPU has one NaN for every result of 32 bits. */
static inline uint32_t single_bits(float x) {
  uint32_t bits;
  memcpy(&bits, &x, 4);
  return x == x ? bits : 0x7FFFFFFF;
}

/* The `.f16` in the low bits. It has no branch and no subnormal operand, so that it vectorises well. */
static inline float half_value(uint32_t bits) {
  uint32_t size = bits & 0x7FFF, wide = (size << 13) + (size >= 0x7C00 ? 224u << 23 : 112u << 23);
  float subnormal = (int32_t)size * 0x1p-24f;
  uint32_t small;
  memcpy(&small, &subnormal, 4);
  return as_single((bits & 0x8000) << 16 | (small & -(size < 0x400)) | (wide & -(size >= 0x400)));
}

FOR_EACH_CPU static void widen_halves(float *restrict out, const uint64_t *restrict pairs, int is_brain) {
  uint32_t halves[64];
  for (int lane = 0; lane < 32; lane++) {
    uint64_t both = (pairs[lane] & 0xFFFF) | (pairs[lane] & 0xFFFF0000) << 16;
    memcpy(halves + 2 * lane, &both, 8);
  }
  if (is_brain)
    for (int at = 0; at < 64; at++) out[at] = as_single(halves[at] << 16);
  else
    for (int at = 0; at < 64; at++) out[at] = half_value(halves[at]);
}

FOR_EACH_CPU static void fuse_singles(uint64_t *out, const uint64_t *a, const uint64_t *b, const uint64_t *c) {
  uint32_t sums[32];
  for (int lane = 0; lane < 32; lane++)
    sums[lane] = single_bits(__builtin_fmaf(as_single(a[lane]), as_single(b[lane]), as_single(c[lane])));
  for (int lane = 0; lane < 32; lane++) out[lane] = sums[lane];
}

/* c += a b, all by rows. The sizes m and n are multiples of 8. */
FOR_EACH_CPU static void multiply_tiles(double *c, const double *a, const double *b, int m, int n, int k) {
  typedef double Four __attribute__((vector_size(32), aligned(8)));
  for (int top = 0; top < m; top += 4)
    for (int left = 0; left < n; left += 8) {
      Four low[4] = {0}, high[4] = {0}; /* Wider vectors would not stay in AVX2's registers. */
      for (int step = 0; step < k; step++) {
        const Four *line = (const Four *)(b + step * n + left);
#pragma GCC unroll 4
        for (int row = 0; row < 4; row++) {
          low[row] += a[(top + row) * k + step] * line[0];
          high[row] += a[(top + row) * k + step] * line[1];
        }
      }
#pragma GCC unroll 4
      for (int row = 0; row < 4; row++) {
        Four *sums = (Four *)(c + (top + row) * n + left);
        sums[0] += low[row];
        sums[1] += high[row];
      }
    }
}
