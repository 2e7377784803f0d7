"""Declares, on demand, the toolkit's device functions that the prelude leaves out.

nvcc has about a thousand, and declaring them all would slow every parse down. Their names come in families.
"""

import re

_ROUNDING = "(?:_r[nzud])?"
#: The words for types in the names of conversions, such as `__half2int_rz`.
_TYPES = {
    "bfloat162": "__nv_bfloat162",
    "bfloat16": "__nv_bfloat16",
    "half2": "__half2",
    "half": "__half",
    "highlow": "__half2",
    "double": "double",
    "float2": "float2",
    "float": "float",
    "ull": "unsigned long long",
    "ll": "long long",
    "uint": "unsigned",
    "(?:hi|lo)?int": "int",
    "ushort": "unsigned short",
    "short": "short",
    "uchar": "unsigned char",
    "char": "signed char",
}
_MATH = (
    r"a(?:cos|sin|tan)h|exp10|logb|scalbl?n|frexp|fdim|rhypot|r?norm(?:[34]d)?|rcbrt|(?:sin|cos)pi|modf|remainder"
    r"|remquo|[jy][01n]|cyl_bessel_i[01]|erfc?inv|erfcx|[lt]gamma|normcdf(?:inv)?|nextafter|nan|fdivide"
)
_HALF_MATH = r"h2?(?:trunc|ceil|floor|rint|sqrt|rcp|log|log2|log10|tanh|tanh_approx|exp2|exp10|cos|sin)"
#: Each family with the prelude's macro that declares it. The first that matches counts.
_FAMILIES = {
    **{
        rf"(?:__\w+|double|float|u?int|u?ll)(?:2|_as_){word}{_ROUNDING}": f"__CB_GIVES({name}, %s)"
        for word, name in _TYPES.items()
    },
    rf"(?:{_MATH})f|__(?:\w+f|f(?:add|sub|mul|maf|rcp|sqrt|div)\w*)": "__CB_GIVES(float, %s)",
    rf"{_MATH}|d(?:add|sub|mul)|__(?:d(?:add|sub|mul|div|rcp|sqrt)|fma)_r\w": "__CB_GIVES(double, %s)",
    r"atomic\w+_(?:block|system)|__ldlu": "__CB_TARGET(%s)",
    r"(?:tex|surf)(?:[123]D|Cubemap)\w*": (
        "template <class __T = float, class... __A> __device__ __T %s(__A...);"
    ),
    r"__hb\w+2|__h(?:eq|ne|[lg][et])u|syncthreads_(?:and|or)": "__CB_GIVES(bool, %s)",
    rf"{_HALF_MATH}|__h\w+|u?llm(?:in|ax)|ll?abs": "__CB_FIRST(%s)",
    r"ll?rintf?|__mul64hi": "__CB_GIVES(long long, %s)",
    r"ilogbf?|syncthreads_count|__(?:mul24|rhadd|dp2a_\w+)": "__CB_GIVES(int, %s)",
    r"sincos(?:pif?)?": "__CB_GIVES(void, %s)",
    r"__cluster(?:Dim|RelativeBlockIdx|GridDimInClusters|Idx)": "__CB_GIVES(dim3, %s)",
    r"__cluster_map_shared_rank|__cvta_grid_constant_to_generic": "__CB_GIVES(void *, %s)",
    r"__cvta_generic_to_\w+": "__CB_GIVES(size_t, %s)",
    r"__cluster_map_shared_multicast": "__CB_GIVES(uint2, %s)",
    r"__nv_bswap64": "__CB_GIVES(unsigned long long, %s)",
    r"__nv_bswap16|__nv_cvt_\w+_to_(?:fp[68]|e8m0|ue5m3)x2": "__CB_GIVES(unsigned short, %s)",
    r"__nv_cvt_\w+_to_(?:fp[468]|fp4x2|e8m0|ue5m3)": "__CB_GIVES(unsigned char, %s)",
    r"__(?:cluster\w+|nv_cvt_\w+|v\w+|u?sad|umul24|ur?hadd|fns|pm\d|reduce_\w+|\w+_sync|is[A-Z]\w+)"
    r"|__(?:funnelshift_[lr]c|threadfence_cluster|barrier_sync_count|prof_trigger|nv_bswap\d+)": (
        "__CB_GIVES(unsigned, %s)"
    ),
}


def declaration_of(name: str) -> str | None:
    """A declaration of one of the toolkit's functions, or None if it has none of that name."""
    return next((text % name for family, text in _FAMILIES.items() if re.fullmatch(family, name)), None)
