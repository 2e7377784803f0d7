"""Reads a kernel's parameters from a file that a compiler has preprocessed. It runs in a worker."""

import os
from contextlib import closing

from cudabuiltins.model.layouts import Layout
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.layouts import parameter_layouts
from cudabuiltins.readers.cuda.clang.typeinfo import Types
from cudabuiltins.readers.cuda.clang.walking import all_but, plan, select

_PATH = "/kernel.cu"
_VARIABLES = plan([lc.K.VAR], descend=[lc.K.NAMESPACE])
_REFERENCES = plan([lc.K.DECL_REF], descend=all_but([lc.K.DECL_REF]))
#: What GCC's library counts on, and Clang lacks.
_GCC_TYPES = ("-D_Float32=float", "-D_Float64=double", "-D__builtin_align__(n)=__attribute__((aligned(n)))")


def parameters_pointed_to(text: str, variable: str, std: str | None) -> tuple[Layout, ...] | None:
    """Those of the function whose address a variable holds. Errors elsewhere in the text do no harm."""
    language = ["-xcuda", "--cuda-host-only", "-nocudainc", "-nocudalib", f"-std={std or 'c++20'}"]
    arguments = [*language, "--target=x86_64-unknown-linux-gnu", "-ferror-limit=0", "-w", *_GCC_TYPES]
    with closing(lc.Unit(_PATH, arguments, {_PATH: os.fsencode(text)}, bodies=False)) as unit:
        pointers = (each for each in select(unit.cursor, _VARIABLES) if lc.spelling(each) == variable)
        for reference in (each for pointer in pointers for each in select(pointer, _REFERENCES)):
            if lc.referenced(reference).kind == lc.K.FUNCTION:
                return parameter_layouts(lc.referenced(reference), Types())
    return None
