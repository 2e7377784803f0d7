// Warp-level matrix operations.
#pragma once
#include <cudabuiltins_floats.h>

namespace nvcuda {
namespace wmma {
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };
template <class __Use, int __m, int __n, int __k, class __T, class __Layout = void> struct fragment {
  static const int num_elements = 8;
  float x[num_elements];
};
__CB_VARIADIC void fill_fragment(__A &&...);
__CB_VARIADIC void load_matrix_sync(__A &&...);
__CB_VARIADIC void store_matrix_sync(__A &&...);
__CB_VARIADIC void mma_sync(__A &&...);
__CB_GIVES(float, __float_to_tf32)
}
}
