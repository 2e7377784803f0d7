from libc.stdint cimport uint32_t, uint64_t

cdef extern from "lanes.h":
    int first_lane(uint32_t lanes)
    int count_ones(uint64_t bits)
    int count_leading_zeros(uint64_t bits)
    uint64_t high_product(uint64_t a, uint64_t b)
    float as_single(uint32_t bits)
    double as_double(uint64_t bits)
    uint64_t double_bits(double x)
    uint32_t single_bits(float x)
    void fuse_singles(uint64_t *out, const uint64_t *a, const uint64_t *b, const uint64_t *c)
    void multiply_tiles(double *c, const double *a, const double *b, int m, int n, int k)
    float half_value(uint32_t bits)
    void widen_halves(float *out, const uint64_t *pairs, bint is_brain)
