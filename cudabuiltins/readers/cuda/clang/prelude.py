"""Our own declarations, which stand in for the CUDA and C headers so that a parse needs no toolkit."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache

from cudabuiltins.isa.builtins import BUILTINS
from cudabuiltins.readers.cuda.clang import libclang, library_stubs
from cudabuiltins.readers.cuda.clang.rare_functions import declaration_of

INCLUDE = os.path.join(os.path.dirname(os.path.realpath(__file__)), "include")
RESOURCES = os.path.join(libclang.NATIVE, "resource")
LIBCXX = os.path.join(libclang.NATIVE, "libcxx")

#: Each of our headers, with the real ones that it answers for.
_STAND_INS = {
    "cudabuiltins_prelude.h": """
        cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h driver_types.h
        vector_types.h vector_functions.h builtin_types.h cudaTypedefs.h assert.h math.h cmath cassert
        cuda_device_runtime_api.h
        """,
    "cudabuiltins_floats.h": """
        cuda_fp16.h cuda_fp16.hpp cuda_bf16.h cuda_bf16.hpp cuda_fp8.h cuda_fp4.h cuComplex.h math_constants.h
        """,
    "cudabuiltins_streams.h": "iostream ostream istream sstream fstream iomanip",
    "cudabuiltins_wmma.h": "mma.h",
    "cudabuiltins_groups.h": "cooperative_groups.h cooperative_groups/reduce.h",
    "cudabuiltins_async.h": """
        cuda_pipeline.h cuda_pipeline_primitives.h cuda_awbarrier.h cuda_awbarrier_primitives.h
        cuda/pipeline cuda/barrier cuda/ptx cuda/memory
        """,
    "cudabuiltins_group_copies.h": "cooperative_groups/memcpy_async.h",
}
#: libc++ wraps these, so ours come after it in the search path. The prelude holds their contents.
_C_HEADERS = "stdio.h stdlib.h string.h ctype.h errno.h time.h wchar.h fenv.h inttypes.h unistd.h sys/types.h"
_STANDARD_IN_CUDA = "array cassert cfloat climits cmath cstddef cstdint limits tuple type_traits utility"
_CUDA_STD = "namespace cuda { namespace std { using namespace ::std; } }"

#: The names that only the implementation may use, and those that the prelude's macros put together.
_RESERVED = re.compile(
    r"__\w+|(?:make_)?(?:u?(?:char|short|int|long|longlong)|float|double|half|bfloat16)\d\w*"
)
_C_TYPES = {"bool": "_Bool", "int64_t": "long long"}
PRELUDE_HEADER = os.path.join(INCLUDE, "cudabuiltins_prelude.h")
#: Written anew for each parse, by `declared_names`.
NAMES_HEADER = os.path.join(INCLUDE, "cudabuiltins_names.h")
_OUR_FOLDERS = tuple(os.path.join(os.path.realpath(folder), "") for folder in (INCLUDE, libclang.NATIVE))


def _stand_ins() -> dict[str, bytes]:
    files = {name: f"#include <{ours}>" for ours, names in _STAND_INS.items() for name in names.split()}
    files |= {f"libc/{name}": "" for name in _C_HEADERS.split()}
    files |= {f"cuda/std/{name}": f"#include <{name}>\n{_CUDA_STD}" for name in _STANDARD_IN_CUDA.split()}
    files |= {f"cccl/{name}": text for name, text in files.items() if name.startswith("cuda/")}
    files["cudabuiltins_library_names.h"] = "\n".join(library_stubs.declarations())
    files["bits/types/mbstate_t.h"] = ""
    return {os.path.join(INCLUDE, name): f"{text}\n".encode() for name, text in files.items()}


#: The headers that exist only in memory, by path.
STAND_IN_FILES = _stand_ins()


@cache
def is_provided(header: str) -> bool:
    """Whether the prelude, libc++ or Clang has a header of this name."""
    folders = (INCLUDE, os.path.join(INCLUDE, "libc"), LIBCXX, os.path.join(RESOURCES, "include"))
    paths = (os.path.join(folder, header) for folder in folders)
    return any(path in STAND_IN_FILES or os.path.isfile(path) for path in paths)


def is_ours(real_path: str) -> bool:
    """Whether a file is the prelude's, libc++'s or Clang's."""
    return real_path.startswith(_OUR_FOLDERS)


def is_toolkit_name(name: str) -> bool:
    """Whether a name is the compiler's or the toolkit's, so that it leads to no wrapper of the user's."""
    return bool(name in _prelude_words() or _RESERVED.fullmatch(name) or declaration_of(name))


@cache
def _prelude_words() -> set[str]:
    words = set()
    for name in ("prelude", "libc", "device", "runtime", "floats"):
        with open(os.path.join(INCLUDE, f"cudabuiltins_{name}.h"), encoding="utf-8") as header:
            words.update(re.findall(r"\w+", re.sub("//.*", "", header.read())))
    return words | {f"{word}f" for word in words}


def declared_names(plain_c: bool, unknown_builtins: Iterable[str], unknown_functions: Iterable[str]) -> bytes:
    """The text of `NAMES_HEADER`: the builtins, and the names that an earlier parse found undeclared."""
    lines = ["#pragma clang system_header"]
    if plain_c:  # C drops a refused call too, and a static declaration hides a builtin.
        for builtin in BUILTINS.values():
            lines.append(f"static {_C_TYPES.get(builtin.returns, builtin.returns)} {builtin.name}(__CB_ANY);")
    else:
        lines += _builtin_shadows(unknown_builtins)
        for name in unknown_functions:
            lines.append(declaration_of(name) or f"__CB_VARIADIC __cb_anything {name}(__A &&...);")
    return "\n".join(lines).encode()


def _builtin_shadows(unknown: Iterable[str]) -> Iterator[str]:
    """Declare the builtins as ordinary functions that accept any arguments, on either side.

    A call that Clang refuses would cost a template instantiation its whole body. The using-declarations
    keep Clang from declaring the real builtins, while `__has_builtin` still knows them.
    """
    for name in (*BUILTINS, *unknown):
        builtin = BUILTINS.get(name)
        start = f"__host__ __device__ {builtin.returns if builtin else 'int'} {name}"
        exact = ""
        if builtin and builtin.params:
            types = ", ".join("..." if param.optional else param.c_type for param in builtin.params)
            exact = f"{start}({types});"
        yield f"namespace __cb_builtins {{ {exact} {start}(...); }} using __cb_builtins::{name};"
