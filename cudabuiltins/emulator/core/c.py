"""The C types and functions of the compiled modules. `c.pyi` describes them to mypy, and `array` too."""

from cython import (
    NULL,
    address,
    bint,
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    inline,
    no_gc,
    p_void,
    pointer,
    sizeof,
    struct,
    trashcan,
)
from cython import float as single
from cython import pointer as ref
from cython.cimports.lanes import (
    as_double,
    as_single,
    count_leading_zeros,
    count_ones,
    double_bits,
    first_lane,
    fuse_singles,
    half_value,
    high_product,
    multiply_tiles,
    single_bits,
    widen_halves,
)
from cython.cimports.libc.math import (
    ceil,
    copysign,
    cos,
    exp2,
    fabs,
    floor,
    fma,
    isfinite,
    isnan,
    ldexp,
    log2,
    nextafter,
    rint,
    signbit,
    sin,
    sqrt,
    tanh,
    trunc,
)
from cython.cimports.libc.stdint import int32_t as i32
from cython.cimports.libc.stdint import int64_t as i64
from cython.cimports.libc.stdint import uint8_t as u8
from cython.cimports.libc.stdint import uint16_t as u16
from cython.cimports.libc.stdint import uint32_t as u32
from cython.cimports.libc.stdint import uint64_t as u64
from cython.cimports.libc.stdlib import calloc, free, malloc
from cython.cimports.libc.string import memcmp, memcpy, memset
